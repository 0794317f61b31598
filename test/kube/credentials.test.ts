/** What reaches the server for each kind of kubeconfig. The expectations are what kubectl 1.34 sends. */
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import t from 'tap';
import { ApiClient } from '../../src/kube/client.js';
import { loadConnection } from '../../src/kube/kubeconfig.js';
import { fakeApi, kubeconfigFor } from '../support/fake-api.js';
import { FakeClock } from '../support/fake-clock.js';
import { cli, listenOnLoopback, scratch, succeed } from '../support/processes.js';

const NAME = 'api.cluster.test';
const V1 = 'client.authentication.k8s.io/v1';
const EMPTY_LIST = '{"metadata":{"resourceVersion":"1"},"items":[]}';

const certificates = scratch();
async function certify(name, issuer?, ...more) {
  const [certFile, keyFile] = ['crt', 'key'].map((ending) => join(certificates, `${name}.${ending}`));
  await succeed('openssl', [
    ...'req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256'.split(' '),
    ...['-subj', `/CN=${name}`, '-out', certFile, '-keyout', keyFile, ...more],
    ...(issuer ? ['-CA', issuer.certFile, '-CAkey', issuer.keyFile] : []),
  ]);
  return { certFile, keyFile, cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8') };
}
const root = await certify('root');
const [intermediate, sibling] = [await certify('intermediate', root), await certify('sibling', root)];
const leaf = await certify('leaf', intermediate, '-addext', `subjectAltName=IP:127.0.0.1,DNS:${NAME}`);
const TLS = {
  cert: leaf.cert + intermediate.cert,
  key: leaf.key,
  requestCert: true,
  rejectUnauthorized: false,
};
const TRUSTING = { 'certificate-authority': root.certFile };
const tokenFile = join(scratch(), 'token');
writeFileSync(tokenFile, 'stored');

/** A server that answers with `status`, and what it was sent. */
async function startServer(t, tls = TLS) {
  const api = { status: 200, url: '', seen: [] };
  const answer = ({ request, response }) => {
    const subject = request.socket.getPeerCertificate?.().subject?.CN;
    api.seen.push({ ...request.headersDistinct, subject });
    response.writeHead(api.status).end(EMPTY_LIST);
  };
  api.url = (await fakeApi(t, answer, tls)).client.connection.server;
  return api;
}

const tokensSeen = ({ seen }) => seen.map(({ authorization }) => authorization?.join());
const get = (client) => client.json({ path: '/version' });
const clientFor = async (file, env = {}, clock = new FakeClock()) =>
  new ApiClient(await loadConnection({ file, searched: [], env: { PATH: process.env.PATH, ...env } }, clock));

/** A kubeconfig with a plugin beside it, which notes each run and puts the run's number for `RUN` in its status. */
function withPlugin(url, { status = { token: 'token-RUN' }, exec = {}, user = {}, cluster = {} } = {}) {
  const value = JSON.stringify({ apiVersion: V1, kind: 'ExecCredential', status });
  const settings = { apiVersion: V1, command: './bin/login', args: null, env: [{ name: 'REPLY', value }] };
  const file = kubeconfigFor(url, { exec: { ...settings, ...exec }, ...user }, { ...TRUSTING, ...cluster });
  const plugin = join(dirname(file), 'bin/login');
  mkdirSync(dirname(plugin));
  writeFileSync(`${plugin}.runs`, '');
  const script = [
    '#!/bin/sh',
    'printf "%s\\n" "$KUBERNETES_EXEC_INFO" >> "$0.runs"',
    'printf %s "$PROMPT" >&2',
    'printf %s "$REPLY" | sed "s/-RUN/-$(grep -c "" "$0.runs")/"',
    'test ! -e "$0.broken"',
  ];
  writeFileSync(plugin, script.join('\n'), { mode: 0o755 });
  const runs = () => readFileSync(`${plugin}.runs`, 'utf8').split('\n').slice(0, -1);
  return { file, plugin, runs };
}

t.test('an intermediate CA is trusted, but not its sibling', async (t) => {
  const { url } = await startServer(t);
  const trusting = ({ certFile }) => clientFor(kubeconfigFor(url, {}, { 'certificate-authority': certFile }));
  await t.resolves(get(await trusting(intermediate)));
  await t.rejects(get(await trusting(sibling)), { code: /CERT/ });
});

t.test('a plugin with a relative path and no expiry runs once, and again after a 401', async (t) => {
  const api = await startServer(t);
  const client = await clientFor(withPlugin(api.url).file);
  await Promise.all([get(client), get(client)]);
  await get(client);
  const stale = await client.connection.credentials();
  api.status = 403;
  await t.rejects(get(client), { status: 403 });
  api.status = 401;
  await t.rejects(get(client), { status: 401 });
  api.status = 200;
  await Promise.all([get(client), get(client)]);
  // As when a slow request is refused after the renewal.
  stale.onUnauthorized();
  await get(client);
  t.same(tokensSeen(api), [...Array(5).fill('Bearer token-1'), ...Array(3).fill('Bearer token-2')]);
});

t.test('a plugin runs again when its credential expires, or after it failed', async (t) => {
  const [api, clock] = [await startServer(t), new FakeClock()];
  const expirationTimestamp = new Date(clock.now() + 60_000).toISOString();
  const { file, plugin, runs } = withPlugin(api.url, { status: { token: 'token-RUN', expirationTimestamp } });
  const client = await clientFor(file, {}, clock);
  await get(client);
  await clock.advance(59_000);
  await get(client);
  await clock.advance(2000);
  await Promise.all([get(client), get(client)]);
  t.same(tokensSeen(api), ['Bearer token-1', 'Bearer token-1', 'Bearer token-2', 'Bearer token-2']);
  writeFileSync(`${plugin}.broken`, '');
  for (let i = 0; i < 2; i++) await t.rejects(get(client), { message: 'bin/login exited with code 1' });
  t.equal(runs().length, 4);
});

t.test('a plugin gets KUBERNETES_EXEC_INFO, and may give a client certificate', async (t) => {
  const api = await startServer(t);
  const { file, runs } = withPlugin(api.url, {
    status: { clientCertificateData: sibling.cert, clientKeyData: sibling.key },
    exec: { provideClusterInfo: true },
    cluster: {
      'tls-server-name': NAME,
      extensions: [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'shop' } }],
    },
  });
  await get(await clientFor(file));
  t.match(api.seen, [{ subject: 'sibling', authorization: undefined }]);
  const cluster = {
    server: api.url,
    'tls-server-name': NAME,
    'certificate-authority-data': btoa(root.cert),
    config: { audience: 'shop' },
  };
  t.strictSame(JSON.parse(runs()[0]), {
    apiVersion: V1,
    kind: 'ExecCredential',
    spec: { interactive: false, cluster },
  });
});

t.test("a command shows the plugin's prompt, once", async (t) => {
  const { file, runs } = withPlugin((await startServer(t)).url);
  t.match(await cli(['status', '--kubeconfig', file], { env: { PROMPT: 'Enter code ABCD\n' } }), {
    code: 0,
    stderr: /^Enter code ABCD\n(Reading.*\n)*$/,
  });
  t.strictSame(JSON.parse(runs()[0]).spec, { interactive: false });
});

t.test('a plugin is not run for a user who has other credentials', async (t) => {
  const api = await startServer(t);
  for (const user of [
    { token: 'fixed', tokenFile: '' },
    { tokenFile },
    { username: 'u', password: 'p' },
    { 'client-certificate': sibling.certFile, 'client-key': sibling.keyFile },
  ]) {
    const { file, runs } = withPlugin(api.url, { user });
    await get(await clientFor(file));
    t.same(runs(), []);
  }
  t.same(tokensSeen(api), ['Bearer fixed', 'Bearer stored', 'Basic dTpw', undefined]);
});

t.test("a user's faults are named, and a plugin's output is not shown", async (t) => {
  const api = await startServer(t);
  const replying = (value) => ({ exec: { env: [{ name: 'REPLY', value }] } });
  const cases = [
    [
      { exec: { command: 'no-such-plugin', installHint: 'Install\nit' } },
      'no-such-plugin was not found. Install it',
    ],
    [{ exec: { interactiveMode: 'Always' } }, 'standard input is not a terminal'],
    [{ exec: { command: undefined } }, 'user "a": exec.command'],
    [replying('secret'), /^(?!.*secret).*printed no ExecCredential with a token or a client certificate/],
    [{ status: { clientCertificateData: sibling.cert } }, 'printed no ExecCredential'],
    [{ user: { 'as-groups': ['ops'] } }, 'user "a": as: a user name is needed'],
    [{ user: { as: 'bob', 'as-groups': 'ops' } }, 'user "a": ["as-groups"]'],
  ];
  for (const [settings, message] of cases)
    await t.rejects(clientFor(withPlugin(api.url, settings).file).then(get), { message });
  t.same(api.seen, []);
});

t.test('every field of impersonation is sent', async (t) => {
  const api = await startServer(t);
  const user = {
    as: 'zoë',
    'as-uid': '7',
    'as-groups': ['ops', 'a,b'],
    'as-user-extra': { 'example.test/on call': ['x', 'y'] },
  };
  const client = await clientFor(kubeconfigFor(api.url, user, TRUSTING));
  await get(client);
  await client.json({ method: 'POST', path: '/', body: {} });
  const wanted = {
    'impersonate-user': [Buffer.from('zoë').toString('latin1')],
    'impersonate-uid': ['7'],
    'impersonate-group': ['ops', 'a,b'],
    'impersonate-extra-example.test%2fon%20call': ['x', 'y'],
  };
  t.has(api.seen, [wanted, wanted]);
});

t.test('an http:// server gets no credentials, and a refusal says so', async (t) => {
  const api = await startServer(t, null);
  const { file, runs } = withPlugin(api.url);
  const users = [{ token: 't', as: 'bob' }, { tokenFile }, { username: 'u', password: 'p' }];
  for (const config of [...users.map((user) => kubeconfigFor(api.url, user)), file])
    await get(await clientFor(config));
  t.same([tokensSeen(api), runs()], [Array(4).fill(undefined), []]);
  t.same(api.seen[0]['impersonate-user'], ['bob']);
  const stderr = /credentials are not sent to an http:\/\/ server/;
  for (api.status of [401, 403]) t.match(await cli(['status', '--kubeconfig', file]), { code: 1, stderr });
  t.notMatch((await cli(['status', '--kubeconfig', kubeconfigFor(api.url)])).stderr, stderr);
});

t.test('HTTPS_PROXY is used unless there is a proxy-url, and a failure names the proxy', async (t) => {
  const api = await startServer(t);
  const tunnels = [];
  const proxy = createServer().on('connect', ({ url, headers }, socket) => {
    socket.unref().on('error', () => undefined);
    if (headers['proxy-authorization'] !== `Basic ${btoa('me:right')}`)
      return socket.end('HTTP/1.1 407 No\r\n\r\n');
    tunnels.push(url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(connect(Number(new URL(api.url).port), '127.0.0.1').unref()).pipe(socket);
  });
  const address = `127.0.0.1:${await listenOnLoopback(proxy.unref())}`;
  const [right, wrong] = ['right', 'wrong'].map((password) => `http://me:${password}@${address}`);
  const through = (cluster) =>
    kubeconfigFor(
      `https://${NAME}`,
      { token: 't' },
      { 'certificate-authority': intermediate.certFile, ...cluster },
    );
  for (const client of [
    await clientFor(through({}), { HTTPS_PROXY: right }),
    await clientFor(through({ 'proxy-url': right }), { HTTPS_PROXY: wrong, NO_PROXY: '*' }),
  ]) {
    // Only the proxy may ever be asked for the made-up name.
    if (!t.equal(client.connection.proxy, `http://${address}`)) return;
    await get(client);
  }
  t.same([tunnels, tokensSeen(api)], [Array(2).fill(`${NAME}:443`), Array(2).fill('Bearer t')]);
  const env = { HTTPS_PROXY: wrong, NO_PROXY: undefined, no_proxy: undefined };
  t.match(await cli(['status', '--kubeconfig', through({})], { env }), {
    code: 1,
    stderr: `through the proxy http://${address}: Bad response: 407`,
  });
});
