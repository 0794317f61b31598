import { PassThrough } from 'node:stream';
import t from 'tap';
import { FakeCluster, NODES } from '../support/fake-cluster.js';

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
      t.not(reply.headers.connection, 'close', 'a client that is still sending can read the reply');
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

t.test('every request is counted once', async (t) => {
  const { post, observed } = server();
  await post('{', '/preempt');
  await post(BODY, '/prioritize?dryRun=yes');
  await post(BODY, '/schedule/prioritize');
  t.same(observed, ['preempt error', 'prioritize error', 'prioritize free']);
});
