import t from 'tap';
import { planRequeue } from '../../src/extender/requeue.js';
import { FakeCluster, NODES, refused } from '../support/fake-cluster.js';
import { deployment, merge, mounting, ownedBy, pod, selecting, spill, workload } from '../support/objects.js';

const ON_DEMAND = NODES.slice(2, 4);
const LAG_MS = 120_000;
const unseen = (kind, name) => workload(kind, name, 1, { metadata: { uid: name } });
const createdNow = ({ clock }) => ({ metadata: { creationTimestamp: new Date(clock.now()).toISOString() } });

/** The nodes that pass, and how long the answer took. */
async function ask(cluster, Pod, nodes) {
  const { clock } = cluster;
  const began = clock.monotonic();
  return [await clock.runUntil(cluster.passed(Pod, nodes)), clock.monotonic() - began];
}

t.test('more pods than replicas are no sign of lag once their owner has counted them', async (t) => {
  const cluster = new FakeCluster({ spot: 3, 'on-demand': 2 }, merge(spill(), selecting('StatefulSet')));
  const db = (replicas, counted) =>
    cluster.put(workload('StatefulSet', 'db', replicas, { status: { replicas: counted } }));
  const pods = [0, 1, 2, 3, 4].map((i) => cluster.put(pod(`db-${i}`, ownedBy(db(4, 4)))));
  t.same(await ask(cluster, pods[0], ON_DEMAND), [[], 3000], 'the owner may have grown');
  db(4, 5);
  t.same(await ask(cluster, pods[0], ON_DEMAND), [ON_DEMAND, 0]);
  t.same(await ask(cluster, pods[4], ['spot-0']), [['spot-0'], 0], 'also for an ordinal beyond the replicas');
});

t.test('what a working watch has not shown in two minutes no longer keeps a pod from spilling', async (t) => {
  const cases = {
    'the pod': (cluster) => [cluster.pod(createdNow(cluster)), ON_DEMAND],
    'its claim': (cluster) => [cluster.put(cluster.pod(createdNow(cluster), mounting('data'))), ON_DEMAND],
    'a node': (cluster) => [cluster.put(cluster.pod()), [...ON_DEMAND, 'ghost']],
  };
  for (const [what, make] of Object.entries(cases)) {
    const cluster = new FakeCluster(undefined, spill());
    cluster.run({ 'on-demand-0': 3 });
    const request = make(cluster);
    t.same(await ask(cluster, ...request), [[], 3000], what);
    await cluster.clock.advance(LAG_MS);
    cluster.state.sync = 'behind';
    t.same((await ask(cluster, ...request))[0], [], `${what}, on a broken watch`);
    cluster.state.sync = 'current';
    t.same(await ask(cluster, ...request), [ON_DEMAND, 0], `${what}, later`);
  }
});

t.test('a pod whose owner never shows is requeued after two minutes, and then passes', async (t) => {
  const cluster = new FakeCluster();
  const { state, clock } = cluster;
  const Pod = cluster.put(cluster.pod(createdNow(cluster), ownedBy(unseen('ReplicaSet', 'web-2'))));
  const due = clock.now() + LAG_MS;
  const { FailedAndUnresolvableNodes } = await clock.runUntil(cluster.filter(Pod));
  cluster.put(merge(Pod, refused(FailedAndUnresolvableNodes['spot-0'])));
  const plan = () => planRequeue(state, state.pods.get(Pod.metadata.uid), undefined, clock);
  t.same(plan(), { checkAt: due });
  await clock.advance(due - clock.now());
  t.ok(plan().requeue);
  t.same(await ask(cluster, Pod, NODES), [NODES, 0]);
});

t.test('a pod that no policy could select never waits for its owner', async (t) => {
  const cluster = new FakeCluster();
  const orphan = cluster.put(
    workload('ReplicaSet', 'api-1', 1, ownedBy(merge(deployment('api', 1), { metadata: { uid: 'api' } }))),
  );
  for (const sync of ['current', 'behind']) {
    cluster.state.sync = sync;
    for (const owner of [unseen('StatefulSet', 'web'), unseen('ReplicaSet', 'other-1'), orphan])
      t.same(
        await ask(cluster, cluster.pod(ownedBy(owner)), NODES),
        [NODES, 0],
        `${owner.metadata.name}, ${sync}`,
      );
  }
  t.same(await ask(cluster, cluster.pod(ownedBy(unseen('ReplicaSet', 'web-2'))), NODES), [[], 3000]);
});
