import { Readable } from 'node:stream';
import type { FastifyInstance } from 'fastify';

export const NOT_SYNCED = 'kube-apportion is still reading the cluster';

/** The routes that change nothing, and so may be open to the whole cluster. */
export function addHealthRoutes(
  app: FastifyInstance,
  whyUnready: () => string | undefined,
  metrics: { contentType: string; render(): AsyncIterable<string> },
): void {
  app.get('/healthz', () => 'ok\n');
  app.get('/readyz', (_, reply) => {
    const why = whyUnready();
    return why ? reply.code(503).send(`${why}\n`) : 'ok\n';
  });
  app.get('/metrics', (_, reply) => reply.type(metrics.contentType).send(Readable.from(metrics.render())));
}
