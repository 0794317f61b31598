/** An API server that does whatever the test says, for faults that the real one cannot be made to show. */
import { writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createTlsServer, type ServerOptions } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Test } from 'tap';
import { ApiClient } from '../../src/kube/client.js';
import type { Json } from './objects.js';
import { listenOnLoopback, scratch } from './processes.js';

export interface Call {
  url: URL;
  body: string;
  request: IncomingMessage;
  response: ServerResponse;
}

/** With `tls` it serves HTTPS, which the returned client does not trust. */
export async function fakeApi(
  t: Test,
  answer: (call: Call) => void,
  tls?: ServerOptions,
): Promise<{ client: ApiClient; calls: Call[] }> {
  const calls: Call[] = [];
  const server = tls ? createTlsServer(tls) : createServer();
  // Node.js would close an unused connection after 5 s, which is much sooner than the API server does.
  server.keepAliveTimeout = 0;
  server.on('request', (request: IncomingMessage, response: ServerResponse) => {
    void text(request).then((body) => {
      const call = { url: new URL(request.url ?? '', 'http://127.0.0.1'), body, request, response };
      calls.push(call);
      answer(call);
    });
  });
  const port = await listenOnLoopback(server);
  t.teardown(() => server.close().closeAllConnections());
  const connection = {
    server: `${tls ? 'https' : 'http'}://127.0.0.1:${port}`,
    namespace: 'default',
    credentials: () => Promise.resolve({}),
  };
  return { client: new ApiClient(connection), calls };
}

/** A kubeconfig file, in a folder of its own, whose current context is `a`. */
export function kubeconfigFor(server: string, user: Json = {}, cluster: Json = {}): string {
  const file = join(scratch(), 'config');
  const config = {
    clusters: [{ name: 'a', cluster: { server, ...cluster } }],
    users: [{ name: 'a', user }],
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    'current-context': 'a',
  };
  writeFileSync(file, JSON.stringify(config));
  return file;
}
