import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import { setFlagsFromString } from 'node:v8';
import type { FastifyInstance } from 'fastify';
import { destination, pino } from 'pino';
import { addRoutes } from '../extender/routes.js';
import { SeatAllocator } from '../extender/seat-allocator.js';
import { addProbes } from '../http/probes.js';
import { buildServer } from '../http/server.js';
import { followTls, readTls } from '../http/tls.js';
import { ApiClient } from '../kube/client.js';
import { messageOf, SetupError } from '../kube/errors.js';
import { Metrics } from '../metrics/metrics.js';
import { type ClusterOptions, followCluster } from '../operator/follow-cluster.js';
import { ClusterState } from '../state/cluster-state.js';
import { connect, hostInUrl } from './connect.js';
import { curlHints } from './curl-hints.js';
import { loadFiles } from './load.js';
import type { SourceOptions } from './options.js';
import { shutdownSignal } from './shutdown.js';

export interface ServeOptions extends SourceOptions, ClusterOptions {
  host: string;
  port: number;
  metricsHost: string;
  metricsPort?: number;
  tlsCertFile?: string;
  tlsKeyFile?: string;
  tlsClientCaFile?: string;
  nodeWindow: number;
  maxBodyMib: number;
  logLevel: string;
}

// The scheduler has given up on any request that is older.
const DRAIN_MS = 5000;

async function listen(app: FastifyInstance, host: string, port: number): Promise<string> {
  try {
    await app.listen({ host, port });
  } catch (error) {
    throw new SetupError(
      `cannot listen on ${host} port ${port}: choose another host or port (${messageOf(error)})`,
    );
  }
  const scheme = app.server instanceof TlsServer ? 'https' : 'http';
  return `${scheme}://${hostInUrl(host)}:${(app.server.address() as AddressInfo).port}`;
}

async function drain(app: FastifyInstance): Promise<void> {
  const deadline = setTimeout(() => app.server.closeAllConnections(), DRAIN_MS);
  await app.close();
  clearTimeout(deadline);
}

export async function serve(options: ServeOptions): Promise<void> {
  // Replaced records leave holes all over the heap. By default V8 grows it rather than closing them.
  setFlagsFromString('--optimize-for-size');
  setFlagsFromString('--heap-growing-percent=25');
  const { from, metricsPort, tlsCertFile: cert, tlsKeyFile: key, tlsClientCaFile: clientCa } = options;
  const state = from ? await loadFiles(from) : new ClusterState();
  const signal = shutdownSignal();
  const stopped = once(signal, 'abort');
  const log = pino(
    { level: options.logLevel, base: null, formatters: { level: (level) => ({ level }) } },
    destination(2),
  );
  const metrics = new Metrics(state);
  const client =
    !from && new ApiClient(await connect(options), (request, code) => metrics.observeApiCall(request, code));
  const tlsFiles = cert && key && clientCa ? { cert, key, clientCa } : undefined;
  const tls = tlsFiles && (await readTls(tlsFiles));

  const app = buildServer(log, tls);
  const probes = buildServer(log);
  for (const server of [app, probes]) addProbes(server, state, metrics);
  addRoutes(app, {
    state,
    allocator: new SeatAllocator(state),
    log,
    nodeWindow: options.nodeWindow,
    maxBodyBytes: options.maxBodyMib * 2 ** 20,
    observe: (verb, outcome, seconds) => metrics.observeRequest(verb, outcome, seconds),
  });

  try {
    const url = await listen(app, options.host, options.port);
    const metricsUrl =
      metricsPort === undefined ? undefined : await listen(probes, options.metricsHost, metricsPort);
    log.info({ url, metricsUrl }, 'listening');
    if (from) console.log(curlHints(state, url));
    await Promise.all([
      stopped,
      client && followCluster({ state, client, log, metrics, signal }, options),
      tls && app.server instanceof TlsServer && followTls(app.server, tlsFiles, tls, log, signal),
    ]);
  } finally {
    await Promise.all([app, probes].map(drain));
  }
  log.info('stopped');
}
