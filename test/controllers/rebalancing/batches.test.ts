import t from 'tap';
import { planSeats } from '../../../src/controllers/deletion-cost.js';
import { planBatch, waitingPodsFirst } from '../../../src/controllers/rebalancing/batch-plan.js';
import { reviewBatch } from '../../../src/controllers/rebalancing/batch-review.js';
import { planRequeue } from '../../../src/controllers/requeue.js';
import { policyStatusOf } from '../../../src/controllers/status/policy-status.js';
import { reportPolicy } from '../../../src/reports/policy-report.js';
import { Capacity } from '../../../src/scheduling/capacity.js';
import { FakeCluster, refused } from '../../support/fake-cluster.js';
import {
  deployment,
  merge,
  node,
  ownedBy,
  policy,
  REBALANCE,
  selecting,
  spill,
  workload,
} from '../../support/objects.js';

const web = (cluster) => cluster.state.policies.get('default/web');

t.test('no seats are handed out during a scale-down', async (t) => {
  const cluster = new FakeCluster();
  cluster.run({ 'spot-0': 2, 'on-demand-0': 1, 'outside-0': 1 });
  const seats = () => planSeats(cluster.state, cluster.owner.metadata.uid, () => undefined);
  t.same([...seats().values()], [1, 3, 2, undefined]);
  cluster.scale(3);
  t.equal(seats(), undefined);
});

t.test('a refusal that no longer stands is touched eight times at most, ever more slowly', async (t) => {
  const cluster = new FakeCluster();
  cluster.run({ 'spot-0': 7 });
  const pod = cluster.put(cluster.pod());
  cluster.put(
    merge(pod, refused((await cluster.filter(pod, ['spot-0'])).FailedAndUnresolvableNodes['spot-0'])),
  );
  const plan = (last, now) => planRequeue(cluster.state, cluster.state.pods.get(pod.metadata.uid), last, now);
  cluster.run({ 'on-demand-0': 1 });
  t.notOk(plan(undefined, 0).requeue, 'other numbers are no other answer');
  cluster.scale(20);
  const seconds = [];
  for (let now = 0, last; now < 3_600_000; now += 1000) {
    const { requeue } = plan(last, now);
    if (requeue) seconds.push((last = requeue).at / 1000);
  }
  t.same(seconds, [0, 1, 3, 7, 15, 31, 63, 127]);
});

t.test('a pod that fitted no node is touched once for each answer', async (t) => {
  const cluster = new FakeCluster();
  const pod = cluster.put(cluster.pod(refused('Insufficient cpu')));
  const plan = () =>
    planRequeue(cluster.state, cluster.state.pods.get(pod.metadata.uid), undefined, 0).requeue;
  cluster.put(
    merge(pod, { metadata: { annotations: { 'kube-apportion/wake': `${plan().fingerprint}/1` } } }),
  );
  cluster.put(node('spot-9', 'spot'));
  t.notOk(plan());
  cluster.put(policy('web', { spot: 1 }));
  t.match(plan(), { serial: 2 });
});

t.test('status stays small for a thousand workloads, and shows the troubled ones', async (t) => {
  const cluster = new FakeCluster(undefined, selecting('Deployment'));
  for (let i = 0; i < 1000; i++) cluster.put(deployment(`app-${i}`, i < 900 ? 0 : 1));
  const status = policyStatusOf(cluster.state, web(cluster), [], [], new Date());
  t.match(status, { workloadCount: 1001, desired: 110, workloads: { length: 50, 0: { name: 'app-900' } } });
  t.ok(JSON.stringify(status).length < 20_000);
});

function spilled() {
  const cluster = new FakeCluster(undefined, merge(spill(), REBALANCE));
  const pods = cluster.run({ 'spot-0': 4, 'on-demand-0': 6 });
  const plan = (most = 1, schedulerNames = []) => {
    const capacity = new Capacity(cluster.state, waitingPodsFirst(cluster.state, 0));
    const [report] = reportPolicy(cluster.state, web(cluster)).workloads;
    const batch = planBatch({ state: cluster.state, schedulerNames }, report, most, () => capacity);
    return batch.reason ?? batch.moves.map(({ pod }) => pod.name);
  };
  return { cluster, pods, plan };
}

t.test('a round takes the most dispensable pods, as far as there is room', async (t) => {
  const { cluster, pods, plan } = spilled();
  cluster.put(merge(pods[6], { status: { containerStatuses: [{ restartCount: 9 }] } }));
  t.same(plan(), [pods[6].metadata.name]);
  cluster.put(
    merge(pods[6], {
      metadata: { annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' } },
    }),
  );
  t.equal(plan(9).length, 3);
  t.notOk(plan(9).includes(pods[6].metadata.name));
  cluster.put(node('spot-0', 'spot', 5));
  cluster.put(node('spot-1', 'spot', 1));
  t.equal(plan(9).length, 2);
  cluster.put(policy('other', undefined, selecting('ReplicaSet', 'other')));
  const other = cluster.put(workload('ReplicaSet', 'other', 5));
  for (const i of [0, 1]) cluster.put(cluster.pod(ownedBy(other), refused(`${i}`)));
  t.equal(plan(), 'NoRoom', 'pods that are waiting come first');
});

t.test('no round starts while anything else is going on', async (t) => {
  const cases = [
    ['PodsNotReady', ({ cluster, pods }) => cluster.put(merge(pods[0], { status: { conditions: [] } }))],
    ['PodsNotReady', ({ cluster }) => cluster.scale(11)],
    [
      'RolloutInProgress',
      ({ cluster }) => cluster.put(deployment('web', 10, { metadata: { generation: 2 } })),
    ],
    [
      'RolloutInProgress',
      ({ cluster }) =>
        cluster.put(workload('ReplicaSet', 'web-2', 1, ownedBy(cluster.put(deployment('web', 10))))),
    ],
  ];
  for (const [reason, disturb] of cases) {
    const scene = spilled();
    disturb(scene);
    t.equal(scene.plan(), reason);
  }
  t.equal(spilled().plan(1, ['kube-apportion']), 'WrongScheduler');
});

t.test(
  'a replacement that stays Pending backs off, twice as long each time, even if it spills later',
  async (t) => {
    const { cluster, pods } = spilled();
    const evictions = [{ uid: pods[9].metadata.uid }];
    const batch = {
      revisionUID: cluster.owner.metadata.uid,
      startedAt: new Date(0).toISOString(),
      generation: 0,
      replicas: 10,
      expectedMisplaced: 2,
      evictions,
      failures: 0,
    };
    const review = (batch, seconds) => reviewBatch(cluster.state, web(cluster), batch, seconds * 1000);
    t.same(review(batch, 31).evictions, [], 'an eviction that never happened is forgotten');
    for (const pod of pods.slice(7)) cluster.state.pods.remove(pod);
    cluster.put(
      cluster.pod(refused('no'), { metadata: { creationTimestamp: new Date(1000).toISOString() } }),
    );
    t.equal(review(batch, 20), batch);
    const failed = review(batch, 60);
    t.match(failed, { failures: 1, lastFailure: 'stayed Pending', retryAt: '1970-01-01T00:06:00.000Z' });
    t.match(review({ ...batch, failures: 2 }, 60), { retryAt: '1970-01-01T00:21:00.000Z' });
    t.equal(review(failed, 61), failed);
  },
);
