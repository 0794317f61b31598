import t from 'tap';
import { reviewBatch } from '../../src/moves/batch-review.js';
import { reviewSurge } from '../../src/moves/review.js';
import { PinChooser } from '../../src/pinning/chooser.js';
import { decideGate } from '../../src/pinning/gate-decision.js';
import { explainPod } from '../../src/reports/explanation.js';
import { planPolicy } from '../../src/reports/plan-report.js';
import { planSeats } from '../../src/scale-down/deletion-cost.js';
import { seatAnnotations } from '../../src/scale-down/seat-writer.js';
import { LAST_SEAT } from '../../src/seats/seating.js';
import { FakeCluster, NODES, refused } from '../support/fake-cluster.js';
import { GATED, merge, node, nodeGroup, PINNING, policy, READY, REBALANCE } from '../support/objects.js';

const at = (seconds) => new Date(seconds * 1000).toISOString();

/** Three pods on on-demand under 1:1:1, of which the first was released for spot at second 100. */
function surging(more = {}, damage = {}) {
  const cluster = new FakeCluster({ spot: 1, 'on-demand': 1, outside: 1 }, REBALANCE);
  const { state } = cluster;
  cluster.put(nodeGroup('outside'));
  const owner = cluster.scale(3, more);
  const [old] = cluster.run({ 'on-demand-0': 3 });
  const surge = {
    podUID: old.metadata.uid,
    replicaSet: { name: 'web-1', uid: owner.metadata.uid },
    deploymentUID: 'Deployment/web',
    policy: { name: 'web', uid: 'PropagationPolicy/web', generation: 0 },
    replicas: 3,
    startedAt: at(100),
    misplaced: 2,
    batchSize: 1,
    newestPod: 50,
    nodeGroupNames: ['spot'],
    node: 'spot-0',
    ...damage,
  };
  const marks = {
    labels: { 'kube-apportion/released': '1' },
    annotations: { 'kube-apportion/move': JSON.stringify(surge) },
  };
  const released = cluster.put(merge(old, { metadata: { ...marks, ownerReferences: [] } }));
  const fresh = cluster.pod({ metadata: { creationTimestamp: at(101) } });
  const replace = (...fields) => state.pods.get(cluster.put(merge(fresh, ...fields)).metadata.uid);
  const review = (seconds) => reviewSurge(state, [state.pods.get(old.metadata.uid)], seconds * 1000);
  return { cluster, state, old, released, replace, review, policy: state.policies.get('default/web') };
}

const onSpot = { spec: { nodeName: 'spot-0' } };

t.test('a pod may take its whole progress deadline to start, and minReadySeconds after that', async (t) => {
  const { replace, review } = surging({ spec: { minReadySeconds: 300 } });
  replace(onSpot);
  t.match(review(690), { phase: 'Starting' });
  t.match(review(1031), { phase: 'Undoing', failed: 'workload' });
  replace(onSpot, { status: { conditions: [{ ...READY, lastTransitionTime: at(690) }] } });
  t.match(review(989), { phase: 'Starting', checkAt: 991_000 });
  t.match(review(991), { phase: 'Evicting' });
});

t.test('a move that cannot be believed is undone', async (t) => {
  for (const damage of [{ podUID: 'another' }, { replicas: 'three' }, { startedAt: at(9999) }])
    t.match(surging({}, damage).review(101), { phase: 'Undoing', why: 'cannot be read', failed: undefined });
});

t.test('explain says that nothing is missing only while the released pod is Ready', async (t) => {
  const { cluster, state, released, replace } = surging();
  const advice = () => explainPod(state, replace(refused('no')), 102_000).advice.join();
  t.match(advice(), 'Nothing is missing');
  cluster.put(merge(released, { status: { conditions: [] } }));
  t.notMatch(advice(), 'Nothing is missing');
});

t.test('plan counts a move that has begun once', async (t) => {
  const { state, policy, replace } = surging();
  for (const fields of [{}, onSpot]) {
    replace(fields);
    t.same(planPolicy(state, policy, { sizes: [], unknown: [], now: 102_000 }).workloads[0].moves, [
      { from: 'on-demand', to: 'spot', pods: 1 },
      { from: 'on-demand', to: 'outside', pods: 1 },
    ]);
  }
});

t.test("the back-off and the replacement's mark outlast the wait for an adoption", async (t) => {
  const { cluster, state, old, replace, policy } = surging();
  const [, second] = state.podIndex.byOwner.get(cluster.owner.metadata.uid);
  state.pods.set({ ...second, node: 'outside-0' });
  replace(onSpot, { metadata: { annotations: seatAnnotations(LAST_SEAT) } });
  const batch = { revisionUID: cluster.owner.metadata.uid, generation: 0, evictions: [], failures: 1 };
  const kept = () => [
    reviewBatch(state, policy, batch, 0).batch === batch,
    planSeats(state, batch.revisionUID, ({ seat }) => seat) === undefined,
  ];
  cluster.put(merge(old, { metadata: { ownerReferences: [] } }));
  t.same(kept(), [true, true]);
  await cluster.clock.advance(60_000);
  t.same(kept(), [false, false], 'but not one that never comes');
});

t.test("a released pod counts towards its entry's maximum until it has gone", async (t) => {
  const { cluster, state, released, replace } = surging();
  replace(onSpot);
  // The edit and the scale-up cancel the surge, but the new pod is seen first.
  cluster.put(policy('web', { spot: 1, 'on-demand': { weight: 9, maxReplicas: 3 } }, PINNING));
  cluster.scale(4);
  const pod = state.pods.get(cluster.put(cluster.pod(GATED)).metadata.uid);
  const gate = () =>
    decideGate(state, new PinChooser(state), { pod, now: 0, patientUntil: 0, shortagesOf: () => [] });
  t.match(gate(), { action: 'wait', why: 'at its maximum' });
  t.match(await cluster.post('filter?dryRun=true', { Pod: cluster.pod(), NodeNames: NODES }), {
    NodeNames: { length: 0 },
    FailedAndUnresolvableNodes: { 'on-demand-0': 'is at its maximum (3 of 3)' },
  });
  cluster.put(merge(released, { metadata: { deletionTimestamp: at(102) } }));
  t.same(gate().option.pin.groups, ['on-demand']);
});

t.test('a released pod whose node has joined the target does not keep out its replacement', async (t) => {
  const { cluster, released } = surging();
  cluster.put(policy('web', { spot: { weight: 1, maxReplicas: 1 }, 'on-demand': 1 }));
  cluster.put(merge(released, { spec: { nodeName: 'on-demand-1' } }));
  cluster.put(node('on-demand-1', 'spot'));
  t.ok((await cluster.filter(cluster.pod())).NodeNames.includes('spot-0'));
});
