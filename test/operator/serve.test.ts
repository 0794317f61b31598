import { once } from 'node:events';
import { copyFileSync, readFileSync } from 'node:fs';
import { request } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { node } from '../support/objects.js';
import { cli, scratch, serve, succeed } from '../support/processes.js';
import { until } from '../support/until.js';

const EXAMPLE = ['--from', 'examples/cluster'];
const BODY = readFileSync('examples/requests/next-pod.json', 'utf8');
const ELIGIBLE = ['on-demand-a', 'on-demand-b'];

async function started(t, args = [], options?) {
  const served = await serve([...EXAMPLE, ...args], options);
  t.teardown(() => served.process.stop());
  return served;
}

/** Sends the head of a request, and leaves its body to the test. */
async function opened(url, length) {
  const socket = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => undefined);
  await once(socket, 'connect');
  socket.write(`POST /filter HTTP/1.1\r\nHost: x\r\nContent-Length: ${length}\r\n\r\n`);
  return socket;
}

t.test('the printed curl commands work, and each decision is one debug line', async (t) => {
  const { process, url } = await started(t, ['--log-level=debug']);
  const commands = await until('the hints', () => process.stdout.match(/curl .*/g));
  const [filter, prioritize] = await Promise.all(
    commands.map(async (command) => JSON.parse(await succeed('sh', ['-c', command]))),
  );
  t.same(filter.NodeNames.sort(), ELIGIBLE);
  t.same(
    prioritize
      .filter(({ Score }) => Score === 10)
      .map(({ Host }) => Host)
      .sort(),
    ELIGIBLE,
  );
  const [line] = await process.logged(/.*"verb":"filter".*/);
  t.has(JSON.parse(line), {
    level: 'debug',
    policy: 'shop/web',
    entry: 'on-demand',
    seat: 9,
    attempt: false,
  });
  t.match(
    await (await fetch(`${url}/metrics`)).text(),
    'request_duration_seconds_count{verb="filter",outcome="placed"} 1',
  );
  t.match(await cli(['serve', ...EXAMPLE, '--port', new URL(url).port]), {
    code: 1,
    stderr: /^error: cannot listen .*\n$/,
  });
});

t.test('SIGTERM lets a request in flight finish, and exits 0', async (t) => {
  const { process, url } = await started(t);
  const socket = await opened(url, BODY.length);
  await fetch(`${url}/healthz`);
  const ended = process.stop('SIGTERM');
  await until('the port to close', () =>
    fetch(`${url}/healthz`).then(
      ({ ok }) => !ok,
      () => true,
    ),
  );
  socket.write(BODY);
  t.match(await text(socket), /200 OK[^]*on-demand-a/);
  t.equal(await ended, 0);
  t.notMatch(process.stderr, /"level":"(warn|error)"/);
});

t.test('five thousand whole nodes fit under the default limit', async (t) => {
  const { url } = await started(t);
  const images = Array.from({ length: 50 }, (_, i) => ({
    names: [`${i}`.padEnd(150, 'x'), `${i}`.padEnd(90, 'y')],
    sizeBytes: 1e9,
  }));
  const items = Array.from({ length: 5000 }, (_, i) =>
    node(i ? `n${i}` : 'on-demand-a', 'x', 1, { status: { images } }),
  );
  const reply = await fetch(`${url}/filter`, {
    method: 'POST',
    body: JSON.stringify({ Pod: JSON.parse(BODY).Pod, Nodes: { items } }),
  });
  t.same((await reply.json()).Nodes.items, [items[0]]);
});

t.test(
  "under the chart's limits, huge, dense and slow requests are refused while others are served",
  async (t) => {
    const { url } = await started(t, ['--max-body-mib=16'], {
      env: { NODE_OPTIONS: '--max-old-space-size=384' },
    });
    const post = (body) => fetch(`${url}/filter`, { method: 'POST', body });
    const slow = await Promise.all(Array.from({ length: 50 }, () => opened(url, 100)));
    const timedOut = Promise.all(slow.map((socket) => text(socket)));
    t.match(`${await once(await opened(url, 2 ** 30), 'data')}`, ' 413 ', 'before any of the body is sent');

    const hoarders = await Promise.all([0, 1, 2, 3].map(() => opened(url, 2 ** 24)));
    const refusal = Promise.any(hoarders.map((socket) => once(socket, 'data')));
    for (const socket of hoarders) socket.write(Buffer.alloc(2 ** 24 - 1, ' '));
    t.match(`${await refusal}`, ' 503 ');
    t.same((await (await post(BODY)).json()).NodeNames, ELIGIBLE);
    for (const socket of hoarders) socket.destroy();

    t.equal((await post(`[${'{},'.repeat(5_000_000)}{}]`)).status, 413);
    t.equal((await post('['.repeat(15_000_000))).status, 400);
    t.equal(
      (await post(JSON.stringify({ Pod: { spec: { containers: Array(1_000_000).fill(1) } }, NodeNames: [] })))
        .status,
      413,
    );
    t.equal(
      (
        await post(
          JSON.stringify({
            Pod: { spec: { initContainers: Array(100_000).fill({ restartPolicy: 'Always' }) } },
            NodeNames: [],
          }),
        )
      ).status,
      200,
    );
    for (const reply of await timedOut) t.match(reply, ' 408 ');
    t.same((await (await post(BODY)).json()).NodeNames, ELIGIBLE);
  },
);

t.test('TLS admits only clients of the authority, and follows a rotation', async (t) => {
  const folder = scratch();
  const file = (name) => join(folder, name);
  const selfSigned = async (name) => {
    const subject = ['-subj', `/CN=${name}`, '-addext', 'subjectAltName=IP:127.0.0.1'];
    await succeed('openssl', [
      'req',
      '-x509',
      '-newkey',
      'rsa:2048',
      '-nodes',
      ...subject,
      '-keyout',
      file(`${name}.key`),
      '-out',
      file(`${name}.crt`),
    ]);
    return { cert: readFileSync(file(`${name}.crt`)), key: readFileSync(file(`${name}.key`)) };
  };
  const install = (name) =>
    ['crt', 'key'].forEach((type) => copyFileSync(file(`${name}.${type}`), file(`tls.${type}`)));
  const [first, second] = [await selfSigned('first'), await selfSigned('second')];
  install('first');
  const { url } = await started(t, [
    `--tls-cert-file=${file('tls.crt')}`,
    `--tls-key-file=${file('tls.key')}`,
    `--tls-client-ca-file=${file('tls.crt')}`,
  ]);
  const post = async (server, client) =>
    (
      await once(
        request(`${url}/filter`, { method: 'POST', agent: false, ca: server.cert, ...client }).end(BODY),
        'response',
      )
    )[0].resume().statusCode;
  t.equal(await post(first, first), 200);
  await t.rejects(post(first, {}));
  await t.rejects(post(first, second));
  install('second');
  t.equal(await until('the new certificate', () => post(second, second)), 200);
  await t.rejects(post(second, first));
});
