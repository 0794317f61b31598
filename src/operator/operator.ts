/** What `serve` starts and stops: the two ports and, with a cluster, the watches and the controllers. */
import { once } from 'node:events';
import { Server as TlsServer } from 'node:tls';
import { addRoutes } from '../extender/routes.js';
import { addProbes } from '../http/probes.js';
import { buildServer, drain, listen } from '../http/server.js';
import { followTls, readTls } from '../http/tls.js';
import { ApiClient } from '../kube/client.js';
import type { Connection } from '../kube/kubeconfig.js';
import type { Runtime } from '../kube/runtime.js';
import { Metrics } from '../metrics/metrics.js';
import type { ClusterState } from '../state/cluster-state.js';
import { type ClusterOptions, followCluster } from './follow-cluster.js';

export interface OperatorOptions extends ClusterOptions {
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
  onListening: (url: string) => void;
}

/** Resolves when the signal has aborted and everything has stopped. */
export async function runOperator(parts: Parts, options: OperatorOptions): Promise<void> {
  const { state, connection, clock, log, signal } = parts;
  const { metricsPort, tlsCertFile: cert, tlsKeyFile: key, tlsClientCaFile: clientCa } = options;
  const metrics = new Metrics(state);
  const client =
    connection && new ApiClient(connection, (request, code) => metrics.observeApiCall(request, code));
  const tlsFiles = cert && key && clientCa ? { cert, key, clientCa } : undefined;
  const tls = tlsFiles && (await readTls(tlsFiles));

  const app = buildServer(log, tls);
  const probes = buildServer(log);
  for (const server of [app, probes]) addProbes(server, state, metrics);
  addRoutes(app, {
    ...parts,
    nodeWindow: options.nodeWindow,
    maxBodyBytes: options.maxBodyMib * 2 ** 20,
    observe: (verb, outcome, seconds) => metrics.observeRequest(verb, outcome, seconds),
  });

  try {
    const url = await listen(app, options.host, options.port);
    const metricsUrl =
      metricsPort === undefined ? undefined : await listen(probes, options.metricsHost, metricsPort);
    log.info({ url, metricsUrl }, 'listening');
    parts.onListening(url);
    await Promise.all([
      signal.aborted || once(signal, 'abort'),
      client && followCluster({ ...parts, client, metrics }, options),
      tls && app.server instanceof TlsServer && followTls(app.server, tlsFiles, tls, parts),
    ]);
  } finally {
    await Promise.all([drain(app, clock), drain(probes, clock)]);
  }
  log.info('stopped');
}
