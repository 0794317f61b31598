/** Has Fastify read request bodies, within limits on each body and on all those in flight together. */
import type { IncomingMessage } from 'node:http';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { FastifyInstance } from 'fastify';
import { messageOf } from '../kube/errors.js';
import { checkJsonLimits } from './json-limits.js';
import { RequestError } from './request-error.js';

/** Makes the body of every request a Buffer. */
export function acceptBodies(app: FastifyInstance, maxBytes: number): void {
  const bytesInFlight = new Map<IncomingMessage, number>();
  const count = (upload: IncomingMessage, more: number): void => {
    const bytes = bytesInFlight.get(upload);
    if (bytes === undefined) return;
    const uploads = [...bytesInFlight.set(upload, bytes + more)];
    if (uploads.reduce((sum, [, size]) => sum + size, 0) <= 2 * maxBytes) return;
    // The scheduler's requests are small, so they are the last to be refused.
    const [largest] = uploads.reduce((a, b) => (b[1] > a[1] ? b : a));
    largest.emit('error', new RequestError(503, 'too many large requests are in flight'));
  };
  app.addHook('preParsing', ({ headers, raw }, reply, _payload, done) => {
    // Every body is JSON, whatever curl calls it.
    headers['content-type'] = 'application/json';
    bytesInFlight.set(raw, 0);
    const forget = (): boolean => bytesInFlight.delete(raw);
    raw.on('data', (chunk: Buffer) => count(raw, chunk.length));
    raw.on('end', forget).on('error', forget);
    reply.raw.on('close', forget);
    done();
  });
  app.addHook('onError', (_request, reply, error, done) => {
    // Were the connection closed, a client that is still sending would see a reset in place of the reason.
    reply.removeHeader('connection');
    if (error.code === 'FST_ERR_CTP_BODY_TOO_LARGE')
      error.message = `the body is larger than ${maxBytes / 2 ** 20} MiB (--max-body-mib)`;
    done();
  });
  app.addContentTypeParser('application/json', { parseAs: 'buffer', bodyLimit: maxBytes }, (_, body, done) =>
    done(null, body),
  );
}

export function parseBody(body: Buffer, maxBytes: number): unknown {
  const text = legacyHookDecode(body);
  if (!/\S/.test(text)) throw new RequestError(400, 'the body is empty: send JSON with Pod and NodeNames');
  checkJsonLimits(text, maxBytes);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new RequestError(400, `the body is not valid JSON: ${messageOf(error)}`);
  }
}
