import t from 'tap';
import { FakeCluster } from '../support/fake-cluster.js';
import { merge, ownedBy, pod, workload } from '../support/objects.js';

function restarted(unbound, ...more) {
  const cluster = new FakeCluster();
  const pods = Array.from({ length: unbound }, () => cluster.put(cluster.pod(...more)));
  cluster.state.restartHold.begin(cluster.state.podIndex.unbound.all());
  return { cluster, pods, isHeld: () => cluster.state.restartHold.holds(cluster.owner.metadata.uid) };
}

t.test('the hold lasts while binds keep coming, and ends 30 s after the last', async (t) => {
  const { cluster, pods, isHeld } = restarted(5);
  const releases = [];
  cluster.state.restartHold.releases.add(() => releases.push(cluster.clock.monotonic()));
  for (const queued of pods.slice(0, 3)) {
    await cluster.clock.advance(29_000);
    cluster.put(merge(queued, { spec: { nodeName: 'spot-0' } }));
  }
  await cluster.clock.advance(29_000);
  cluster.state.pods.remove(pods[3]);
  t.ok(isHeld());
  await cluster.clock.advance(60_000);
  t.notOk(isHeld());
  t.same(releases, [3 * 29_000 + 30_000], 'a deletion does not prolong it');
});

t.test('a gated pod or one with a fixed seat holds nothing', async (t) => {
  t.notOk(restarted(1, { spec: { schedulingGates: [{ name: 'gate' }] } }).isHeld());
  const cluster = new FakeCluster();
  const db = cluster.put(workload('StatefulSet', 'db', 2));
  cluster.put(pod('db-0', ownedBy(db)));
  cluster.state.restartHold.begin(cluster.state.podIndex.unbound.all());
  t.notOk(cluster.state.restartHold.holds(db.metadata.uid));
});

t.test(
  'binds of other pods that were queued at the start prolong the hold, and later pods do not',
  async (t) => {
    const cluster = new FakeCluster();
    const db = cluster.put(workload('StatefulSet', 'db', 3));
    const ahead = [pod('db-0', ownedBy(db)), pod('bare')].map((one) => cluster.put(one));
    cluster.put(cluster.pod());
    cluster.state.restartHold.begin(cluster.state.podIndex.unbound.all());
    const isHeldAfterBinding = async (one) => {
      await cluster.clock.advance(20_000);
      cluster.put(merge(one, { spec: { nodeName: 'spot-0' } }));
      await cluster.clock.advance(9000);
      return cluster.state.restartHold.holds(cluster.owner.metadata.uid);
    };
    for (const one of ahead) t.ok(await isHeldAfterBinding(one));
    await isHeldAfterBinding(cluster.put(pod('later')));
    await cluster.clock.advance(1000);
    t.notOk(cluster.state.restartHold.holds(cluster.owner.metadata.uid));
  },
);

t.test('the hold outlasts a broken watch, which shows no binds', async (t) => {
  const { cluster, isHeld } = restarted(1);
  cluster.state.sync = 'behind';
  await cluster.clock.advance(100_000);
  t.ok(isHeld());
  cluster.state.sync = 'current';
  await cluster.clock.advance(30_000);
  t.notOk(isHeld());
});
