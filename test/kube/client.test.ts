import { Agent } from 'node:http';
import t from 'tap';
import { ApiClient } from '../../src/kube/client.js';
import { fakeApi } from '../support/fake-api.js';
import { until } from '../support/until.js';

t.test('an unused connection is closed before the server closes it, and a busy one is kept', async (t) => {
  const { client: plain, calls } = await fakeApi(t, ({ url, response }) => {
    if (url.pathname !== '/slow') response.end('{}');
  });
  const client = new ApiClient({ ...plain.connection, credentials: async () => ({ agent: new Agent() }) });
  await client.json({ path: '/first' });
  const slow = client.json({ path: '/slow' });
  await until('the slow request', () => calls.length === 2);
  await client.json({ path: '/last' });
  const [first, busy, unused] = calls.map(({ request }) => request.socket);
  t.ok(busy === first, 'a connection is used again');

  // The API server waits 90 s.
  await until('the client to hang up', () => unused.readableEnded, 60_000);
  calls[1].response.end('"late"');
  t.equal(await slow, 'late');
});
