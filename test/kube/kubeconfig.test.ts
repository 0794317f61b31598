import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import t from 'tap';
import { ApiClient } from '../../src/kube/client.js';
import { systemClock } from '../../src/kube/clock.js';
import { loadConnection } from '../../src/kube/kubeconfig.js';
import { fakeApi } from '../support/fake-api.js';
import { listenOnLoopback, scratch } from '../support/processes.js';

const load = (sources) => loadConnection({ env: {}, ...sources }, systemClock);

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
  t.equal((await load({ searched })).server, 'https://127.0.0.1:1');
  t.equal((await load({ searched, context: 'b' })).server, 'https://127.0.0.1:3');
  await t.rejects(load({ searched, context: 'c' }), { message: 'no context "c"' });
  await t.rejects(load({ searched: [] }), { message: 'no cluster configured' });
  await t.rejects(load({ searched, file: searched[0] }), { message: 'cannot read kubeconfig' });
});

t.test('a kubeconfig is YAML as kubectl reads it, and a broken link in it is named', async (t) => {
  const file = join(scratch(), 'config');
  const loadText = (context, current = 'a') => {
    const lines = [
      'clusters: [{name: a, cluster: {server: "https://127.0.0.1:1", insecure-skip-tls-verify: yes}}]',
      'users: [{name: old, user: &old {as: bob}}, {name: a, user: {<<: *old, token: x, token: z}}]',
      `contexts: [{name: a, context: ${context}}]`,
      `current-context: ${current}`,
    ];
    writeFileSync(file, lines.join('\n'));
    return load({ file, searched: [] });
  };
  await t.resolveMatch(
    loadText('{cluster: a, user: a}').then((connection) => connection.credentials()),
    { rejectUnauthorized: false, headers: { Authorization: 'Bearer z', 'Impersonate-User': ['bob'] } },
  );
  await t.rejects(loadText('{cluster: a}', 'gone'), { message: 'no context "gone": pass one of a' });
  await t.rejects(loadText('{cluster: a}', ''), { message: 'no current-context: pass one of a' });
  await t.rejects(loadText('{cluster: gone}'), { message: 'no server for cluster "gone"' });
  await t.rejects(loadText('{cluster'), { message: /^cannot read kubeconfig .*: line \d/ });
});

t.test("in a pod, the service account's token is read afresh", async (t) => {
  const serviceAccountDir = scratch();
  for (const [name, content] of Object.entries({ 'ca.crt': 'ca', namespace: 'system' }))
    writeFileSync(join(serviceAccountDir, name), content);
  const connection = await load({
    searched: [],
    // No request is sent.
    inCluster: { server: 'https://api.cluster.test', serviceAccountDir },
    env: { HTTPS_PROXY: 'http://127.0.0.1:1' },
  });
  t.equal(connection.proxy, undefined, 'a proxy that was injected into the pod is not used');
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
      await load({ searched: [kubeconfig(scratch(), 'a', cluster, { token: 't' })] }),
    );
    for (let i = 0; i < 3; i++) await configured.json({ path: '/version' });
  }
  t.equal(new Set(calls.map(({ request }) => request.socket)).size, 2);
  t.equal(tunnels, 1);
});
