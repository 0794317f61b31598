import t from 'tap';
import { ApiError } from '../../src/kube/errors.js';
import { onFault } from '../../src/kube/faults.js';
import { Election } from '../../src/kube/lease.js';
import { FakeClock } from '../support/fake-clock.js';
import { fakeRuntime } from '../support/runtime.js';

/** One Lease of 15 s, stored with the API server's rule that a write must name the present version. */
function election(t) {
  const clock = new FakeClock();
  const server = { lease: undefined, version: 0 };
  const answer = ({ method = 'GET', body }) => {
    if (method === 'GET' && !server.lease) throw new ApiError(404, 'not found');
    if (method === 'GET') return server.lease;
    if (body.metadata.resourceVersion !== server.lease?.metadata.resourceVersion)
      throw new ApiError(409, 'conflict');
    return (server.lease = {
      ...body,
      metadata: { ...body.metadata, resourceVersion: `${++server.version}` },
    });
  };
  const join = (identity, start = () => undefined) => {
    const runtime = fakeRuntime(t, clock);
    const replica = { terms: [], reachable: true, canLead: true, stop: runtime.stop };
    const client = {
      json: async (request) =>
        replica.reachable ? answer(request) : Promise.reject(new Error('unreachable')),
    };
    const options = { ...runtime, client, namespace: 'system', name: 'lease', identity, durationSeconds: 15 };
    replica.election = new Election(options);
    replica.stopped = replica.election.run(
      (signal) => {
        const term = { from: clock.monotonic() / 1000 };
        replica.terms.push(term);
        signal.addEventListener('abort', () => (term.to = clock.monotonic() / 1000));
        start();
      },
      () => replica.canLead,
    );
    return replica;
  };
  return { clock, server, join };
}

t.test('of two replicas that start together one leads, for as long as it renews', async (t) => {
  const { clock, server, join } = election(t);
  const [a, b] = [join('a'), join('b')];
  await clock.advance(120_000);
  t.strictSame([a.terms, b.terms], [[{ from: 0 }], []]);
  t.match(server.lease.spec, {
    holderIdentity: 'a',
    leaseTransitions: 0,
    renewTime: '2026-01-01T00:02:00.000000Z',
  });
});

t.test('a leader that is cut off stops after 10 s, before another takes over after 15 s', async (t) => {
  const { clock, server, join } = election(t);
  const [a, b] = [join('a'), join('b')];
  await clock.advance(20_000);
  a.reachable = false;
  await clock.advance(60_000);
  t.strictSame([a.terms, b.terms], [[{ from: 0, to: 30 }], [{ from: 36 }]]);
  a.reachable = true;
  await clock.advance(60_000);
  t.equal(a.terms.length, 1, 'and does not take the lease back');
  t.match(server.lease.spec, { holderIdentity: 'b', leaseTransitions: 1 });
});

t.test('a short outage does not end a term', async (t) => {
  const { clock, join } = election(t);
  const a = join('a');
  await clock.advance(20_000);
  a.reachable = false;
  await clock.advance(7000);
  a.reachable = true;
  await clock.advance(60_000);
  t.strictSame(a.terms, [{ from: 0 }]);
});

t.test("setting the system's time neither hurries nor delays a takeover", async (t) => {
  for (const skewMs of [3_600_000, -3_600_000]) {
    const { clock, join } = election(t);
    const [a, b] = [join('a'), join('b')];
    await clock.advance(20_000);
    a.reachable = false;
    clock.skewMs = skewMs;
    await clock.advance(60_000);
    t.strictSame([a.terms, b.terms], [[{ from: 0, to: 30 }], [{ from: 36 }]]);
  }
});

t.test(
  'a leader that shuts down hands over at once, and a follower that does leaves the lease alone',
  async (t) => {
    const { clock, server, join } = election(t);
    const [a, b, c] = [join('a'), join('b'), join('c')];
    await clock.advance(21_000);
    c.stop();
    await c.stopped;
    t.equal(server.lease.spec.holderIdentity, 'a');
    a.stop();
    await a.stopped;
    await clock.advance(1000);
    t.strictSame([a.terms, b.terms], [[{ from: 0, to: 21 }], [{ from: 22 }]]);
  },
);

t.test('a leader that finds somebody else in the lease stops at its next try', async (t) => {
  const { clock, server, join } = election(t);
  const a = join('a');
  await clock.advance(20_000);
  server.lease = { metadata: { resourceVersion: 'edited' }, spec: { holderIdentity: 'other' } };
  await clock.advance(2000);
  t.strictSame(a.terms, [{ from: 0, to: 22 }]);
});

t.test(
  'replicas count on a leader through a takeover, but not while nobody can hold the lease',
  async (t) => {
    const { clock, join } = election(t);
    const [a, b] = [join('a'), join('b')];
    t.notOk(b.election.hasLeader, 'before the lease has been read');
    await clock.advance(20_000);
    a.reachable = false;
    const seen = new Set();
    for (let second = 0; second < 30; second++) {
      seen.add(b.election.hasLeader);
      await clock.advance(1000);
    }
    t.strictSame([...seen], [true]);
    b.reachable = false;
    await clock.advance(20_000);
    t.notOk(b.election.hasLeader);
  },
);

t.test('a replica that loses the race for the lease counts on the winner', async (t) => {
  const { clock, join } = election(t);
  const [, b] = [join('a'), join('b')];
  t.notOk(b.election.hasTried);
  await clock.advance(0);
  t.same([b.terms, b.election.hasTried, b.election.hasLeader], [[], true, true]);
});

t.test('a replica that cannot lead hands over, and nobody is counted on once none can', async (t) => {
  const { clock, join } = election(t);
  const [a, b] = [join('a'), join('b')];
  await clock.advance(21_000);
  a.canLead = false;
  for (let second = 0; second < 10; second++) {
    await clock.advance(1000);
    t.ok(a.election.hasLeader && b.election.hasLeader);
  }
  b.canLead = false;
  await clock.advance(7000);
  t.match([a.terms, b.terms], [[{ from: 0, to: 22 }], [{ to: 32 }]]);
  t.notOk(a.election.hasLeader || b.election.hasLeader);
});

t.test('a term whose start throws ends, is reported, and leaves the lease to another', async (t) => {
  const { clock, join } = election(t);
  const faults = [];
  onFault(({ message }) => faults.push(message), fakeRuntime(t).signal);
  const a = join('a', () => {
    throw new Error('half-way');
  });
  await clock.advance(17_000);
  t.strictSame(a.terms, [
    { from: 0, to: 0 },
    { from: 16, to: 16 },
  ]);
  t.same([faults, a.election.hasLeader], [['half-way', 'half-way'], false]);
  const b = join('b');
  await clock.advance(2000);
  t.same([b.terms, a.election.hasLeader], [[{ from: 17 }], true]);
});
