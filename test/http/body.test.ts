import { PassThrough } from 'node:stream';
import t from 'tap';
import { FakeCluster, NODES } from '../support/fake-cluster.js';
import { until } from '../support/until.js';

const MIB = 2 ** 20;
const BODY = JSON.stringify({ Pod: {}, NodeNames: NODES });

function server() {
  const observed = [];
  const observe = (verb, outcome) => void observed.push(`${verb} ${outcome}`);
  const { app } = new FakeCluster(undefined, undefined, { maxBodyBytes: MIB, observe });
  return { observed, post: (payload, url = '/filter') => app.inject({ method: 'POST', url, payload }) };
}

t.test(
  'a body over the limit is refused with the flag to raise, whether or not it states its length',
  async (t) => {
    const { post, observed } = server();
    for (const body of [' '.repeat(MIB + 1), new PassThrough().end(' '.repeat(MIB + 1))]) {
      const reply = await post(body);
      t.same(
        [reply.statusCode, reply.json()],
        [413, { Error: 'the body is larger than 1 MiB (--max-body-mib)' }],
      );
      t.equal(reply.headers.connection, 'keep-alive', 'a client that is still sending can read the reply');
    }
    t.equal((await post(BODY.padEnd(MIB))).statusCode, 200);
    t.same(observed, ['filter error', 'filter error', 'filter free']);
  },
);

t.test('bodies that were read or refused no longer count as in flight', async (t) => {
  const { post } = server();
  for (let round = 0; round < 4; round++) {
    t.equal((await post(BODY.padEnd(MIB))).statusCode, 200);
    t.equal((await post(new PassThrough().end(' '.repeat(MIB + 1)))).statusCode, 413);
    t.equal((await post(BODY.padEnd(MIB), '/bind')).statusCode, 404);
  }
});

t.test('an unknown route gets 404 without its body being read', async (t) => {
  const { post } = server();
  for (const body of [' '.repeat(MIB + 1), '{', new PassThrough()])
    t.equal((await post(body, '/bind')).statusCode, 404);
});

t.test(
  'the largest upload is refused when they add up to twice the limit, unless one is too large itself',
  async (t) => {
    const { post } = server();
    const upload = async (bytes) => {
      const stream = new PassThrough();
      const status = post(stream).then(({ statusCode }) => statusCode);
      stream.write(BODY.padEnd(bytes));
      await until('the bytes to be read', () => stream.readableLength + stream.writableLength === 0);
      return { status, end: () => stream.end() };
    };
    const [largest, second] = [await upload(MIB), await upload(MIB - 1000)];
    t.equal(await (await upload(MIB + 1)).status, 413);
    const small = await upload(2000);
    for (const { end } of [largest, second, small]) end();
    t.same(await Promise.all([largest.status, second.status, small.status]), [503, 200, 200]);
  },
);

t.test('every request is counted once', async (t) => {
  const { post, observed } = server();
  await post('{', '/preempt');
  await post(BODY, '/prioritize?dryRun=yes');
  await post(BODY, '/schedule/prioritize');
  t.same(observed, ['preempt error', 'prioritize error', 'prioritize free']);
});
