import t from 'tap';
import { FakeCluster } from '../support/fake-cluster.js';

t.test("an unseen pod's reservation does not expire while a watch is broken", async (t) => {
  const cluster = new FakeCluster();
  await cluster.filter(cluster.pod());
  cluster.state.sync = 'behind';
  await cluster.clock.advance(3_600_000);
  t.equal(cluster.state.reservations.size, 1);
  cluster.state.sync = 'current';
  await cluster.clock.advance(120_000);
  t.equal(cluster.state.reservations.size, 0);
});

t.test('the last 5,000 pods that were deleted unbound cannot reserve a seat', async (t) => {
  const cluster = new FakeCluster();
  const pods = Array.from({ length: 5001 }, () => cluster.put(cluster.pod()));
  for (const pod of pods) cluster.state.pods.remove(pod);
  const canReserve = (pod) => cluster.state.reservations.canReserve(cluster.state.pods.read(pod));
  t.same([pods[0], pods[1], pods[5000]].map(canReserve), [true, false, false]);
});

t.test('a deleted pod that a restore of etcd brings back reserves a seat again', async (t) => {
  const cluster = new FakeCluster();
  const pod = cluster.put(cluster.pod());
  cluster.state.pods.remove(pod);
  await cluster.filter(cluster.put(pod));
  t.equal(cluster.state.reservations.size, 1);
});
