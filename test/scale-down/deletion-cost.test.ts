import { setImmediate } from 'node:timers/promises';
import t from 'tap';
import { Notes } from '../../src/leader/notes.js';
import { podRecord } from '../../src/objects/pod.js';
import { keepDeletionCosts, planSeats } from '../../src/scale-down/deletion-cost.js';
import { fakeApi } from '../support/fake-api.js';
import { FakeCluster } from '../support/fake-cluster.js';
import { merge, node } from '../support/objects.js';
import { fakeRuntime } from '../support/runtime.js';
import { until } from '../support/until.js';

const [COST, SEAT] = ['controller.kubernetes.io/pod-deletion-cost', 'kube-apportion/seat'];
const marked = (seat, cost) => ({ metadata: { annotations: { [SEAT]: `${seat}`, [COST]: `${cost}` } } });

function keep(t, { clock, state }, client) {
  const context = { ...fakeRuntime(t, clock), state, client };
  keepDeletionCosts({ ...context, notes: new Notes(context) });
}

t.test('no seats are handed out during a scale-down', async (t) => {
  const cluster = new FakeCluster();
  cluster.run({ 'spot-0': 2, 'on-demand-0': 1, 'outside-0': 1 });
  const seats = () => planSeats(cluster.state, cluster.owner.metadata.uid, () => undefined);
  t.same([...seats().values()], [1, 3, 2, undefined]);
  cluster.scale(3);
  t.equal(seats(), undefined);
});

t.test('a cost is ours if it matches the seat under either base', async (t) => {
  for (const [seat, cost, wanted] of [
    [3, 999_997, [3, false, undefined]],
    [3, 999_999_997, [3, true, undefined]],
    [3_147_483_647, -2_147_483_647, [3_147_483_647, false, undefined]],
    [3, 999_996, [undefined, false, 999_996]],
  ]) {
    const record = podRecord(marked(seat, cost));
    t.strictSame([record.seat, record.hasOldCost, record.foreignCost], wanted);
  }
});

/** Runs the controller on an API server that answers the latest write first, and whose watch shows none of them. */
async function keepCosts(t, cluster, pods) {
  const stored = new Map(pods.map((pod) => [pod.metadata.name, pod]));
  const marks = () =>
    [...stored.values()]
      .flatMap(({ metadata }) => metadata.annotations ?? [])
      .sort((a, b) => a[SEAT] - b[SEAT]);
  const costs = () => marks().map((mark) => Number(mark[COST]));
  const [moments, held] = [[], []];
  const { client } = await fakeApi(t, ({ url, body, response }) =>
    held.push(() => {
      const name = url.pathname.split('/').at(-1);
      const version = { metadata: { resourceVersion: `${1000 + moments.length}` } };
      stored.set(name, merge(stored.get(name), JSON.parse(body), version));
      moments.push(costs());
      response.end(JSON.stringify(stored.get(name)));
    }),
  );
  const answerUntil = (what, isDone) =>
    until(what, async () => {
      held.pop()?.();
      await cluster.clock.advance(300);
      return isDone();
    });
  keep(t, cluster, client);
  return { stored, costs, moments, answerUntil };
}

for (const [what, rewritten, isLost, isReplaced] of [
  ['nothing else happens', 0, false, false],
  ['a pod is replaced', 2, true, true],
  ['the last pod takes the seat of a lost one', 0, true, false],
])
  t.test(`old costs are rewritten in an order that holds while ${what} and the watch lags`, async (t) => {
    const cluster = new FakeCluster();
    const pods = [...'sossosssos'].flatMap((group, i) =>
      cluster.run({ [group === 's' ? 'spot-0' : 'on-demand-0']: 1 }, marked(i + 1, 1e9 - i - 1)),
    );
    const { stored, costs, moments, answerUntil } = await keepCosts(t, cluster, pods);

    if (rewritten > 0) await answerUntil('some rewrites', () => moments.length >= rewritten);
    if (isLost) {
      stored.delete(pods[0].metadata.name);
      cluster.state.pods.remove(pods[0]);
    }
    for (const pod of isReplaced ? cluster.run({ 'spot-0': 1 }) : []) stored.set(pod.metadata.name, pod);
    const wanted = Array.from({ length: stored.size }, (_, i) => 1e6 - i - 1);
    await answerUntil('every new cost', () => costs().join() === wanted.join());
    t.same(
      moments.filter((all) => all.some((cost, i) => cost > all[i - 1])),
      [],
      'no later seat ever had a higher cost',
    );
    t.ok(moments.length <= 12, `${moments.length} writes`);
  });

t.test('when many pods change seats, one seat at most is empty after each write', async (t) => {
  const cluster = new FakeCluster({ spot: 1 });
  cluster.owner = cluster.scale(40);
  const seats = new Map();
  for (let i = 0; i < 10; i++) {
    cluster.put(node(`spot-${i}`, 'spot'));
    for (const { metadata } of cluster.run({ [`spot-${i}`]: 4 })) seats.set(metadata.uid, seats.size + 1);
  }
  const plan = () => planSeats(cluster.state, cluster.owner.metadata.uid, ({ uid }) => seats.get(uid));
  const changes = () => [...plan()].filter(([{ uid }, seat]) => seats.get(uid) !== seat);
  const writes = changes();
  t.ok(writes.length > 20);
  const empty = writes.map(([{ uid }, seat]) => 40 - new Set(seats.set(uid, seat).values()).size);
  t.equal(Math.max(...empty), 1);
  t.same(changes(), []);
});

t.test('a cost that a restore of etcd took back before the watch showed it is written again', async (t) => {
  const cluster = new FakeCluster();
  const [pod] = cluster.run({ 'spot-0': 1 });
  const lost = JSON.stringify(merge(pod, { metadata: { resourceVersion: '1000' } }));
  const { client, calls } = await fakeApi(t, ({ response }) => response.end(lost));
  keep(t, cluster, client);
  await until('a second write', async () => {
    cluster.state.sync = 'behind';
    cluster.state.pods.beginList();
    cluster.state.pods.put(pod);
    cluster.state.sync = 'current';
    await cluster.clock.advance(300);
    return calls.length >= 2;
  });
  t.equal(calls[1].body, calls[0].body);
});

t.test('a gap is not filled until the size that may explain it has had time to arrive', async (t) => {
  const cluster = new FakeCluster({ spot: 1 });
  cluster.owner = cluster.scale(4);
  const pods = [1, 2, 3, 4].flatMap((seat) => cluster.run({ 'spot-0': 1 }, marked(seat, 1e6 - seat)));
  const written = [];
  const client = { json: async ({ path, body }) => (written.push([path.split('/').at(-1), body]), pods[2]) };
  keep(t, cluster, client);
  const pass = async (ms) => {
    await cluster.clock.advance(ms);
    // The plan's turn of the event loop, and then the write's.
    for (let turn = 0; turn < 4; turn++) await setImmediate();
  };
  await pass(0);

  cluster.scale(3);
  cluster.state.pods.remove(pods[3]);
  await pass(249);
  cluster.state.pods.remove(pods[1]);
  await pass(2);
  t.same(written, [], 'not by the plan that the scale-down before had asked for');
  await pass(250);
  t.match(written, [[pods[2].metadata.name, marked(2, 999_998)]], 'but once the pod is known to be lost');
});
