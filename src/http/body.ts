/** Has Fastify read request bodies, within limits on each body and on all those in flight together. */
import type { IncomingMessage } from 'node:http';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { FastifyInstance } from 'fastify';
import { messageOf } from '../kube/errors.js';
import { checkJsonLimits, type JsonLimits } from './json-limits.js';
import { RequestError } from './request-error.js';

/** Makes the body of every request a Buffer. `whence` says where the limit comes from. */
export function acceptBodies(app: FastifyInstance, maxBytes: number, whence: string): void {
  const uploads = new Map<IncomingMessage, number>();
  let bytesInFlight = 0;
  const count = (upload: IncomingMessage, more: number): void => {
    const bytes = uploads.get(upload);
    if (bytes === undefined) return;
    // Fastify is about to refuse it, so no other need be refused on its account.
    if (bytes + more > maxBytes) return forget(upload);
    uploads.set(upload, bytes + more);
    if ((bytesInFlight += more) <= 2 * maxBytes) return;
    // Real requests are small, so they are the last to be refused.
    const [largest] = [...uploads].reduce((a, b) => (b[1] > a[1] ? b : a));
    largest.emit('error', new RequestError(503, 'too many large requests are in flight'));
  };
  const forget = (upload: IncomingMessage): void => {
    bytesInFlight -= uploads.get(upload) ?? 0;
    uploads.delete(upload);
  };
  app.addHook('preParsing', ({ headers, raw, is404 }, reply, _payload, done) => {
    // Every body is JSON, whatever curl calls it. Without a type, that of an unknown route is not read.
    headers['content-type'] = is404 ? undefined : 'application/json';
    uploads.set(raw, 0);
    raw.on('data', (chunk: Buffer) => count(raw, chunk.length));
    for (const event of ['end', 'error']) raw.on(event, () => forget(raw));
    reply.raw.on('close', () => forget(raw));
    done();
  });
  app.addHook('onError', (_request, reply, error, done) => {
    // Fastify would close the connection, and a client that is still sending would get a reset, not the reason.
    if (reply.hasHeader('connection') && reply.raw.shouldKeepAlive) reply.header('connection', 'keep-alive');
    if (error.code === 'FST_ERR_CTP_BODY_TOO_LARGE')
      error.message = `the body is larger than ${maxBytes / 2 ** 20} MiB (${whence})`;
    done();
  });
  app.addContentTypeParser('application/json', { parseAs: 'buffer', bodyLimit: maxBytes }, (_, body, done) =>
    done(null, body),
  );
}

/** `expected` says what to send. */
export function parseBody(body: Buffer, limits: JsonLimits, expected: string): unknown {
  const text = legacyHookDecode(body);
  if (!/\S/.test(text)) throw new RequestError(400, `the body is empty: send ${expected}`);
  checkJsonLimits(text, limits);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new RequestError(400, `the body is not valid JSON: ${messageOf(error)}`);
  }
}
