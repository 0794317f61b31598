/** An API server that does whatever the test says, for faults that the real one cannot be made to show. */
import { writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Test } from 'tap';
import { ApiClient } from '../../src/kube/client.js';
import { listenOnLoopback, scratch } from './processes.js';

export interface Call {
  url: URL;
  body: string;
  request: IncomingMessage;
  response: ServerResponse;
}

export async function fakeApi(
  t: Test,
  answer: (call: Call) => void,
): Promise<{ client: ApiClient; calls: Call[] }> {
  const calls: Call[] = [];
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      const call = { url: new URL(request.url ?? '', 'http://127.0.0.1'), body, request, response };
      calls.push(call);
      answer(call);
    });
  });
  const port = await listenOnLoopback(server);
  t.teardown(() => server.close().closeAllConnections());
  const connection = {
    server: `http://127.0.0.1:${port}`,
    namespace: 'default',
    credentials: () => Promise.resolve({}),
  };
  return { client: new ApiClient(connection), calls };
}

/** A kubeconfig file whose current context, `a`, is a server that asks for no credentials. */
export function kubeconfigFor(server: string): string {
  const file = join(scratch(), 'config');
  const [clusters, contexts] = [
    [{ name: 'a', cluster: { server } }],
    [{ name: 'a', context: { cluster: 'a' } }],
  ];
  writeFileSync(file, JSON.stringify({ clusters, contexts, 'current-context': 'a' }));
  return file;
}
