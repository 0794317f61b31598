import t from 'tap';
import { planSeats } from '../../../src/controllers/deletion-cost.js';
import { policyStatusOf } from '../../../src/controllers/status/policy-status.js';
import { planRound, waitingPodsFirst } from '../../../src/controllers/rebalancing/batch-plan.js';
import { reviewRound } from '../../../src/controllers/rebalancing/batch-review.js';
import { planWake } from '../../../src/controllers/requeue.js';
import { reportPolicy } from '../../../src/reports/policy-report.js';
import { Room } from '../../../src/scheduling/capacity.js';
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
import { refused, Shop } from '../../support/fake-cluster.js';

const web = (shop) => shop.view.policies.get('default/web');

t.test('no seats are handed out during a scale-down', async (t) => {
  const shop = new Shop();
  shop.run({ 'spot-0': 2, 'on-demand-0': 1, 'outside-0': 1 });
  const seats = () => planSeats(shop.view, shop.owner.metadata.uid, () => undefined);
  t.same([...seats().values()], [1, 3, 2, undefined]);
  shop.scale(3);
  t.equal(seats(), undefined);
});

t.test('a refusal that no longer stands is touched eight times at most, ever more slowly', async (t) => {
  const shop = new Shop();
  shop.run({ 'spot-0': 7 });
  const pod = shop.put(shop.pod());
  shop.put(merge(pod, refused((await shop.filter(pod, ['spot-0'])).FailedAndUnresolvableNodes['spot-0'])));
  const plan = (last, now) => planWake(shop.view, shop.view.pods.get(pod.metadata.uid), last, now);
  shop.run({ 'on-demand-0': 1 });
  t.notOk(plan(undefined, 0).touch, 'other numbers are no other answer');
  shop.scale(20);
  const seconds = [];
  for (let now = 0, last; now < 3_600_000; now += 1000) {
    const { touch } = plan(last, now);
    if (touch) seconds.push((last = touch).at / 1000);
  }
  t.same(seconds, [0, 1, 3, 7, 15, 31, 63, 127]);
});

t.test('a pod that fitted no node is touched once for each answer', async (t) => {
  const shop = new Shop();
  const pod = shop.put(shop.pod(refused('Insufficient cpu')));
  const plan = () => planWake(shop.view, shop.view.pods.get(pod.metadata.uid), undefined, 0).touch;
  shop.put(merge(pod, { metadata: { annotations: { 'kube-apportion/wake': `${plan().answer}/1` } } }));
  shop.put(node('spot-9', 'spot'));
  t.notOk(plan());
  shop.put(policy('web', { spot: 1 }));
  t.match(plan(), { serial: 2 });
});

t.test('status stays small for a thousand workloads, and shows the troubled ones', async (t) => {
  const shop = new Shop(undefined, selecting('Deployment'));
  for (let i = 0; i < 1000; i++) shop.put(deployment(`app-${i}`, i < 900 ? 0 : 1));
  const status = policyStatusOf(shop.view, web(shop), [], [], new Date());
  t.match(status, { workloadCount: 1001, desired: 110, workloads: { length: 50, 0: { name: 'app-900' } } });
  t.ok(JSON.stringify(status).length < 20_000);
});

function spilled() {
  const shop = new Shop(undefined, merge(spill(), REBALANCE));
  const pods = shop.run({ 'spot-0': 4, 'on-demand-0': 6 });
  const plan = (most = 1, schedulerNames = []) => {
    const room = new Room(shop.view, waitingPodsFirst(shop.view, 0));
    const [report] = reportPolicy(shop.view, web(shop)).workloads;
    const round = planRound({ view: shop.view, schedulerNames }, report, most, () => room);
    return round.reason ?? round.moves.map(({ pod }) => pod.name);
  };
  return { shop, pods, plan };
}

t.test('a round takes the most dispensable pods, as far as there is room', async (t) => {
  const { shop, pods, plan } = spilled();
  shop.put(merge(pods[6], { status: { containerStatuses: [{ restartCount: 9 }] } }));
  t.same(plan(), [pods[6].metadata.name]);
  shop.put(
    merge(pods[6], {
      metadata: { annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' } },
    }),
  );
  t.equal(plan(9).length, 3);
  t.notOk(plan(9).includes(pods[6].metadata.name));
  shop.put(node('spot-0', 'spot', 5));
  shop.put(node('spot-1', 'spot', 1));
  t.equal(plan(9).length, 2);
  shop.put(policy('other', undefined, selecting('ReplicaSet', 'other')));
  const other = shop.put(workload('ReplicaSet', 'other', 5));
  for (const i of [0, 1]) shop.put(shop.pod(ownedBy(other), refused(`${i}`)));
  t.equal(plan(), 'NoRoom', 'pods that are waiting come first');
});

t.test('no round starts while anything else is going on', async (t) => {
  const cases = [
    ['PodsNotReady', ({ shop, pods }) => shop.put(merge(pods[0], { status: { conditions: [] } }))],
    ['PodsNotReady', ({ shop }) => shop.scale(11)],
    ['RolloutInProgress', ({ shop }) => shop.put(deployment('web', 10, { metadata: { generation: 2 } }))],
    [
      'RolloutInProgress',
      ({ shop }) => shop.put(workload('ReplicaSet', 'web-2', 1, ownedBy(shop.put(deployment('web', 10))))),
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
    const { shop, pods } = spilled();
    const evictions = [{ uid: pods[9].metadata.uid }];
    const round = {
      revisionUID: shop.owner.metadata.uid,
      startedAt: new Date(0).toISOString(),
      generation: 0,
      replicas: 10,
      expectedMisplaced: 2,
      evictions,
      failures: 0,
    };
    const review = (round, seconds) => reviewRound(shop.view, web(shop), round, seconds * 1000);
    t.same(review(round, 31).evictions, [], 'an eviction that never happened is forgotten');
    for (const pod of pods.slice(7)) shop.view.pods.remove(pod);
    shop.put(shop.pod(refused('no'), { metadata: { creationTimestamp: new Date(1000).toISOString() } }));
    t.equal(review(round, 20), round);
    const failed = review(round, 60);
    t.match(failed, { failures: 1, lastFailure: 'stayed Pending', retryAt: '1970-01-01T00:06:00.000Z' });
    t.match(review({ ...round, failures: 2 }, 60), { retryAt: '1970-01-01T00:21:00.000Z' });
    t.equal(review(failed, 61), failed);
  },
);
