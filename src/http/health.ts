import { Readable } from 'node:stream';
import type { FastifyInstance } from 'fastify';
import type { ClusterState } from '../state/cluster-state.js';

export const NOT_SYNCED = 'kube-apportion is still reading the cluster';

/** The routes that change nothing, and so may be open to the whole cluster. */
export function addHealthRoutes(
  app: FastifyInstance,
  state: ClusterState,
  metrics: { contentType: string; render(): AsyncIterable<string> },
): void {
  app.get('/healthz', () => 'ok\n');
  // A replica whose watches have fallen behind still places pods, so it stays ready.
  app.get('/readyz', (_, reply) =>
    state.sync === 'loading' ? reply.code(503).send(`${NOT_SYNCED}\n`) : 'ok\n',
  );
  app.get('/metrics', (_, reply) => reply.type(metrics.contentType).send(Readable.from(metrics.render())));
}
