/** What `serve` starts and stops: the ports and, with a cluster, the watches and the controllers. */
import { once } from 'node:events';
import { addRoutes } from '../extender/routes.js';
import { addHealthRoutes } from '../http/health.js';
import { buildServer, drain, listen, useTls } from '../http/server.js';
import { followTls, readTls } from '../http/tls.js';
import { ApiClient } from '../kube/client.js';
import type { Connection } from '../kube/kubeconfig.js';
import type { Runtime } from '../kube/runtime.js';
import { Metrics } from '../metrics/metrics.js';
import type { ClusterState } from '../state/cluster-state.js';
import { logFaults } from './fault-log.js';
import { type ClusterOptions, electionFor, followCluster, hasLeader, placersOf } from './follow-cluster.js';
import { buildWebhookServer, type WebhookOptions } from './webhook-server.js';

export interface OperatorOptions extends ClusterOptions, WebhookOptions {
  host: string;
  port: number;
  metricsHost: string;
  metricsPort?: number;
  tlsCertFile?: string;
  tlsKeyFile?: string;
  tlsClientCaFile?: string;
  nodeWindow: number;
  maxBodyMib: number;
}

interface Parts extends Runtime {
  state: ClusterState;
  /** Undefined when the state came from files. */
  connection: Connection | undefined;
  /** Where our own pods run. Undefined outside a cluster. */
  ownNamespace: string | undefined;
  onListening: (url: string) => void;
}

/** Resolves when the signal has aborted and everything has stopped. */
export async function runOperator(parts: Parts, options: OperatorOptions): Promise<void> {
  const { state, connection, clock, log, signal } = parts;
  const { metricsPort, webhookPort, tlsCertFile: cert, tlsKeyFile: key, tlsClientCaFile: clientCa } = options;
  const { nodeWindow, maxBodyMib } = options;
  const metrics = new Metrics(state, clock);
  logFaults(parts, metrics);
  const client =
    connection && new ApiClient(connection, (request, code) => metrics.observeApiCall(request, code));
  const cluster = client && { client, namespace: options.leaseNamespace ?? client.connection.namespace };
  const election = cluster && options.leaderElect && electionFor({ ...parts, ...cluster }, options);
  const tlsFiles = cert && key && clientCa ? { cert, key, clientCa } : undefined;
  const tls = tlsFiles && (await readTls(tlsFiles));

  const app = buildServer(log, tls);
  const health = buildServer(log);
  for (const server of [app, health]) addHealthRoutes(server, state, metrics);
  const shared = { ...parts, ...placersOf(options), metrics, observe: metrics.observeRequest.bind(metrics) };
  if (options.extender) addRoutes(app, { ...shared, nodeWindow, maxBodyBytes: maxBodyMib * 2 ** 20 });
  const webhook = shared.hasWebhook
    ? await buildWebhookServer(
        { ...shared, cluster, hasLeader: () => hasLeader(state, election, options) },
        options,
      )
    : undefined;

  try {
    const url = await listen(app, options.host, options.port);
    const metricsUrl =
      metricsPort === undefined ? undefined : await listen(health, options.metricsHost, metricsPort);
    const webhookUrl = webhook && (await listen(webhook.app, options.webhookHost, webhookPort ?? 0));
    log.info({ url, metricsUrl, webhookUrl }, 'listening');
    parts.onListening(url);
    await Promise.all([
      signal.aborted || once(signal, 'abort'),
      client && followCluster({ ...parts, client, metrics, election }, options),
      tls && followTls(tlsFiles, tls, (next) => useTls(app, next), parts),
      webhook?.keepCertificate(),
    ]);
  } finally {
    await Promise.all([drain(app, clock), drain(health, clock), webhook && drain(webhook.app, clock)]);
  }
  log.info('stopped');
}
