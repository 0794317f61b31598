import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import t from 'tap';
import { ApiClient } from '../../src/kube/client.js';
import { ApiError } from '../../src/kube/errors.js';
import { EventRecorder } from '../../src/kube/events.js';
import { loadConnection } from '../../src/kube/kubeconfig.js';
import { parseQuantity } from '../../src/kube/quantity.js';
import { WorkQueue } from '../../src/kube/work-queue.js';
import { fakeApi } from '../support/fake-api.js';
import { silent } from '../support/fake-cluster.js';
import { listenOnLoopback, scratch } from '../support/processes.js';
import { until } from '../support/until.js';

t.test('quantities in all their spellings', async (t) => {
  const amounts = {
    '1': 1,
    '+1.5Ki': 1536,
    '1Mi': 2 ** 20,
    '2Ei': 2 ** 61,
    '1k': 1e3,
    '1M': 1e6,
    '1E': 1e18,
    '1E3': 1e3,
    '12e-1': 2,
    '.5G': 5e8,
    '5.': 5,
    '1500m': 2,
  };
  for (const [text, amount] of Object.entries(amounts)) t.equal(parseQuantity(text), amount, text);
  t.same(
    ['0.07', 0.1, '250m', '1500u', '1n'].map((cpu) => parseQuantity(cpu, 3)),
    [70, 100, 250, 2, 1],
  );
  for (const text of ['', 'Mi', '1K', '1 Gi', '1ki', '0x10', '1e'])
    t.ok(Number.isNaN(parseQuantity(text)), text);
});

function queueOf(t, job, options = {}) {
  const stop = new AbortController();
  t.teardown(() => stop.abort());
  return new WorkQueue(
    { name: 'test', log: silent, signal: stop.signal, perSecond: Infinity, concurrency: 1, ...options },
    job,
  );
}

t.test('a key runs once for many adds, and again if it is added while it runs', async (t) => {
  const runs = [];
  const queue = queueOf(t, async (key) => void (runs.push(key) === 1 && queue.add(key)));
  for (const key of ['a', 'b', 'a', 'a']) queue.add(key);
  queue.add('late', 3_600_000);
  queue.add('late', 200);
  await until('the last key', () => runs.includes('late'));
  t.same(runs, ['a', 'b', 'a', 'late']);
});

t.test('Retry-After holds back the whole queue, and the rate is limited', async (t) => {
  const starts = [];
  const queue = queueOf(t, () => {
    if (starts.push(Date.now()) === 1) throw new ApiError(429, 'slow down', 600);
  });
  for (const key of ['a', 'b']) queue.add(key);
  await until('the retry', () => starts.length === 3);
  t.ok(starts[1] - starts[0] >= 600);

  const [began, limited] = [Date.now(), []];
  const slow = queueOf(t, () => void limited.push(Date.now()), { perSecond: 10 });
  for (let i = 0; i < 16; i++) slow.add(`${i}`);
  await until('every job', () => limited.length === 16);
  t.ok(limited[15] - began >= 500);
});

t.test('a repeated event is sent once', async (t) => {
  const { client, calls } = await fakeApi(t, ({ response }) => response.end('{}'));
  const recorder = new EventRecorder(client, { log: silent, signal: new AbortController().signal });
  for (const message of ['first', 'first', 'second']) {
    recorder.record({ about: { namespace: 'shop', uid: 'u' }, type: 'Normal', reason: 'R', message });
    await until(message, () => calls.some(({ body }) => body.includes(message)));
  }
  t.equal(calls.length, 2);
});

function kubeconfig(folder, name, cluster, user) {
  const file = join(folder, `${Math.random()}`);
  const config = {
    clusters: [{ name, cluster }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  };
  writeFileSync(file, `\uFEFF${JSON.stringify(config)}`);
  return file;
}

t.test('kubeconfigs merge as for kubectl, and faults are named', async (t) => {
  const folder = scratch();
  const files = [
    ['a', 1],
    ['a', 2],
    ['b', 3],
  ].map(([name, port]) => kubeconfig(folder, name, { server: `https://127.0.0.1:${port}/` }, {}));
  const searched = [join(folder, 'absent'), ...files];
  t.equal((await loadConnection({ searched })).server, 'https://127.0.0.1:1');
  t.equal((await loadConnection({ searched, context: 'b' })).server, 'https://127.0.0.1:3');
  await t.rejects(loadConnection({ searched, context: 'c' }), { message: 'no context "c"' });
  await t.rejects(loadConnection({ searched: [] }), { message: 'no cluster configured' });
  await t.rejects(loadConnection({ searched, file: searched[0] }), { message: 'cannot read kubeconfig' });
});

t.test("in a pod, the service account's token is read afresh", async (t) => {
  const serviceAccountDir = scratch();
  for (const [name, content] of Object.entries({ 'ca.crt': 'ca', namespace: 'system' }))
    writeFileSync(join(serviceAccountDir, name), content);
  const connection = await loadConnection({
    searched: [],
    inCluster: { server: 'https://127.0.0.1:1', serviceAccountDir },
  });
  t.equal(connection.namespace, 'system');
  for (const token of ['old', 'new']) {
    writeFileSync(join(serviceAccountDir, 'token'), `${token}\n`);
    const { headers, ca } = await connection.credentials();
    t.same([headers.Authorization, `${ca}`], [`Bearer ${token}`, 'ca']);
  }
});

t.test('requests share one connection, also through proxy-url', async (t) => {
  const { client, calls } = await fakeApi(t, ({ response }) => response.end('{}'));
  const { server } = client.connection;
  let tunnels = 0;
  const proxy = createServer().on('connect', (_request, socket) => {
    tunnels++;
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket
      .unref()
      .pipe(connect(Number(new URL(server).port), '127.0.0.1').unref())
      .pipe(socket);
  });
  const proxyUrl = `http://127.0.0.1:${await listenOnLoopback(proxy.unref())}`;
  for (const cluster of [{ server }, { server, 'proxy-url': proxyUrl }]) {
    const configured = new ApiClient(
      await loadConnection({ searched: [kubeconfig(scratch(), 'a', cluster, { token: 't' })] }),
    );
    for (let i = 0; i < 3; i++) await configured.json({ path: '/version' });
  }
  t.equal(new Set(calls.map(({ request }) => request.socket)).size, 2);
  t.equal(tunnels, 1);
});
