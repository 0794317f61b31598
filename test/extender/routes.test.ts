import t from 'tap';
import { FakeCluster, NODES } from '../support/fake-cluster.js';
import {
  deployment,
  localVolume,
  merge,
  mounting,
  node,
  nodeGroup,
  ownedBy,
  pod,
  policy,
  selecting,
  spill,
  workload,
} from '../support/objects.js';

const [SPOT, ON_DEMAND] = [NODES.slice(0, 2), NODES.slice(2, 4)];
const TYPED = { metadata: { labels: { app: 'web' } } };
const scores = async (cluster, Pod = TYPED) =>
  (await cluster.post('prioritize', { Pod, NodeNames: NODES })).map(({ Score }) => Score);
const reason = async (cluster, Pod, nodes = NODES) =>
  (await cluster.filter(Pod, nodes)).FailedAndUnresolvableNodes[nodes[0]];
const preempt = async (cluster, Pod, nodes = NODES) => {
  const NodeNameToMetaVictims = Object.fromEntries(
    nodes.map((name) => [name, { Pods: [{ UID: name }], NumPDBViolations: 0 }]),
  );
  return Object.keys((await cluster.post('preempt', { Pod, NodeNameToMetaVictims })).NodeNameToMetaVictims);
};

t.test('a typed pod, a dry run and a bound pod see every eligible node and reserve nothing', async (t) => {
  const cluster = new FakeCluster();
  const [bound] = cluster.run({ 'spot-0': 1 });
  const deleted = cluster.put(cluster.pod());
  cluster.state.pods.remove(deleted);
  const stale = merge(bound, { spec: { nodeName: '' } });
  for (const Pod of [TYPED, bound, stale, deleted])
    t.same(await cluster.passed(Pod), [...SPOT, ...ON_DEMAND]);
  t.match(await cluster.post('schedule/filter?dryRun=true', { Pod: cluster.pod(), NodeNames: NODES }), {
    FailedAndUnresolvableNodes: { 'outside-0': 'none of its node groups' },
  });
  t.equal(cluster.state.reservations.size, 0);
  t.same(await scores(cluster), [1, 1, 10, 10, 0]);
});

t.test('attempts take the seats in order, each pod holding one', async (t) => {
  const cluster = new FakeCluster();
  const taken = [];
  for (let i = 0; i < 10; i++) {
    const Pod = cluster.pod();
    await cluster.filter(Pod);
    taken.push((await cluster.passed(Pod))[0][0]);
  }
  t.equal(taken.join(''), 'sossosssos');
  t.equal(cluster.state.reservations.size, 10);
});

t.test('a reservation ends when its pod is bound or deleted, not when it fails', async (t) => {
  const cluster = new FakeCluster();
  const [first, second] = [cluster.put(cluster.pod()), cluster.put(cluster.pod())];
  for (const Pod of [first, second]) await cluster.filter(Pod);
  cluster.put(
    merge(first, {
      status: { conditions: [{ type: 'PodScheduled', status: 'False', reason: 'SchedulerError' }] },
    }),
  );
  t.equal(cluster.state.reservations.size, 2);
  cluster.put(merge(first, { spec: { nodeName: 'spot-0' } }));
  cluster.state.pods.remove(second);
  t.equal(cluster.state.reservations.size, 0);
});

t.test('pods that no policy selects pass everything at once, even on a broken watch', async (t) => {
  const cluster = new FakeCluster();
  cluster.run({ 'spot-0': 7, 'on-demand-0': 3 });
  cluster.state.sync = 'behind';
  const other = cluster.put(workload('ReplicaSet', 'other', 1));
  const strangers = [
    cluster.pod({ metadata: { namespace: 'elsewhere' } }),
    cluster.pod(ownedBy(other)),
    cluster.pod(TYPED, ownedBy({ apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'j', uid: 'j' } })),
    cluster.pod(TYPED, { metadata: { ownerReferences: null } }),
  ];
  for (const Pod of strangers) {
    t.same(await cluster.passed(Pod, [...NODES, 'ghost']), [...NODES, 'ghost']);
    t.same(await scores(cluster, Pod), [0, 0, 0, 0, 0]);
    t.same(await preempt(cluster, Pod), NODES);
  }
});

t.test('pools share a weight, and their emptier group scores higher', async (t) => {
  const cluster = new FakeCluster({ 'spot+on-demand': 1, outside: 4 });
  cluster.put(nodeGroup('outside'));
  cluster.run({ 'spot-0': 1, 'outside-0': 8 });
  t.same(await scores(cluster), [1, 1, 10, 10, 0]);
  cluster.run({ 'on-demand-0': 1 });
  t.equal(await reason(cluster, TYPED), 'policy default/web: spot+on-demand has its share (2 of 2)');
});

t.test('maximums and broken policies hold pods, with the reason', async (t) => {
  const cluster = new FakeCluster(
    { spot: { weight: 1, maxReplicas: 2 }, 'on-demand': { weight: 1, maxReplicas: 3 } },
    spill(),
  );
  cluster.run({ 'spot-0': 2, 'on-demand-0': 3 });
  t.match(await reason(cluster, cluster.put(cluster.pod())), 'spot is at its maximum (2 of 2)');
  cluster.put(policy('web', { spot: 0 }));
  t.match(await reason(cluster, cluster.pod()), /policy default\/web is invalid: .*at least one weight/);
  cluster.put(policy('web', { spot: 1 }, { fieldOfALaterRelease: 1 }));
  t.same(await cluster.passed(cluster.pod()), SPOT);
});

t.test('each revision is counted alone, against the larger replicas', async (t) => {
  const cluster = new FakeCluster();
  cluster.run({ 'spot-0': 7, 'on-demand-0': 3 });
  const next = { metadata: { annotations: { 'deployment.kubernetes.io/revision': '2' } } };
  cluster.owner = cluster.put(
    workload('ReplicaSet', 'web-2', 2, merge(next, ownedBy(cluster.put(deployment('web', 10))))),
  );
  cluster.run({ 'spot-0': 1 });
  t.same(await cluster.passed(cluster.pod(), SPOT), SPOT);
  t.same(await cluster.passed(TYPED), [...SPOT, ...ON_DEMAND]);
});

t.test('a request waits for the state to catch up with the scheduler', async (t) => {
  const cluster = new FakeCluster(undefined, spill());
  const pods = cluster.run({ 'spot-0': 7, 'on-demand-0': 3 });
  const during = async (Pod, catchUp) => {
    const reply = cluster.passed(Pod);
    await cluster.clock.advance(100);
    catchUp();
    return cluster.clock.runUntil(reply);
  };
  const replacement = cluster.pod();
  t.same(
    await during(replacement, () => [cluster.state.pods.remove(pods[9]), cluster.put(replacement)]),
    ON_DEMAND,
  );
  const unseen = workload(
    'ReplicaSet',
    'web-2',
    1,
    merge({ metadata: { uid: 'new' } }, ownedBy(cluster.put(deployment('web', 10)))),
  );
  t.same(await during(cluster.pod(ownedBy(unseen)), () => cluster.put(unseen)), SPOT);
});

t.test('when the state does not catch up, the pod is held rather than spilled or let go', async (t) => {
  const cluster = new FakeCluster(undefined, spill());
  cluster.run({ 'spot-0': 7, 'on-demand-0': 3 });
  t.same(await cluster.clock.runUntil(cluster.passed(cluster.pod())), []);
  t.match(
    await reason(
      cluster,
      cluster.pod(ownedBy(workload('ReplicaSet', 'web-x', 1, { metadata: { uid: 'x' } }))),
    ),
    "has not seen the pod's owner",
  );
});

t.test('a spill waits for its delay, and for more candidates than the nominated node', async (t) => {
  const cluster = new FakeCluster(undefined, spill(60));
  cluster.run({ 'on-demand-0': 3 });
  const aged = (seconds, ...more) =>
    cluster.put(
      cluster.pod(
        { metadata: { creationTimestamp: new Date(cluster.clock.now() - seconds * 1000).toISOString() } },
        ...more,
      ),
    );
  t.match(
    await reason(cluster, aged(0), ON_DEMAND),
    /waiting for spot \(0 of 7\), where no node fits; may spill at/,
  );
  t.same(await preempt(cluster, aged(0), ON_DEMAND), []);
  t.same(
    await cluster.passed(aged(61, { status: { nominatedNodeName: 'on-demand-0' } }), ['on-demand-0']),
    [],
  );
  t.same(await cluster.passed(aged(61), ['outside-0']), []);
  t.same(await cluster.passed(aged(61), ON_DEMAND), ON_DEMAND);
  t.same(await preempt(cluster, aged(61), ON_DEMAND), ON_DEMAND);
});

t.test('a seat that /preempt reserved is kept while the victims go, and then honoured', async (t) => {
  const cluster = new FakeCluster(undefined, spill());
  cluster.run({ 'spot-0': 7, 'on-demand-0': 2 });
  const Pod = cluster.put(cluster.pod());
  t.same(await preempt(cluster, Pod), ON_DEMAND);
  const nominated = merge(Pod, { status: { nominatedNodeName: 'on-demand-1' } });
  t.same(await cluster.passed(nominated, SPOT), []);
  t.equal(cluster.state.reservations.size, 1);
  cluster.run({ 'on-demand-0': 1 });
  cluster.scale(11);
  t.same(await cluster.passed(nominated, ['on-demand-1']), ['on-demand-1']);
});

t.test('after a restart a revision is held until its unbound pods are accounted for', async (t) => {
  const cluster = new FakeCluster();
  const [queued, deleted, asked] = [0, 1, 2].map(() => cluster.put(cluster.pod()));
  cluster.state.restartHold.begin(cluster.state.podIndex.unbound.all());
  t.match(await reason(cluster, asked), 'has restarted');
  cluster.put(merge(queued, { spec: { nodeName: 'spot-0' } }));
  t.same(await cluster.passed(asked), []);
  cluster.state.pods.remove(deleted);
  t.same(await cluster.passed(asked), ON_DEMAND);
});

function stateful(weights, spec = {}) {
  const cluster = new FakeCluster(weights, merge(selecting('StatefulSet', 'db'), spec));
  const db = cluster.put(workload('StatefulSet', 'db', 10));
  return { cluster, ordinal: (i, ...more) => cluster.put(pod(`db-${i}`, ownedBy(db), ...more)) };
}

t.test("a StatefulSet's spills leave room under a maximum for its own ordinals", async (t) => {
  const { cluster, ordinal } = stateful({ spot: 7, 'on-demand': { weight: 3, maxReplicas: 5 } }, spill());
  const placed = [];
  for (let i = 0; i < 10; i++) if ((await cluster.passed(ordinal(i), ON_DEMAND)).length > 0) placed.push(i);
  t.same(placed, [0, 1, 2, 4, 8]);
});

t.test("a StatefulSet's pod is told which entries do not own its seat", async (t) => {
  const { cluster, ordinal } = stateful();
  t.match(await cluster.filter(ordinal(1), SPOT), {
    FailedAndUnresolvableNodes: { 'spot-0': 'spot does not own seat 2; waiting for on-demand' },
  });
});

t.test("a StatefulSet's pod may take its own seat while others still fill the entry", async (t) => {
  const { cluster, ordinal } = stateful({ spot: 4, 'on-demand': { weight: 1, maxReplicas: 2 } });
  for (const i of [0, 2]) ordinal(i, { spec: { nodeName: 'on-demand-0' } });
  t.same(await cluster.passed(ordinal(7)), ON_DEMAND);
});

t.test('with an empty group, a local volume frees its pod and a zonal one does not', async (t) => {
  const { cluster, ordinal } = stateful({ missing: 9, 'on-demand': 1 });
  const [volume, claim] = localVolume('data', 'on-demand-1').map((object) => cluster.put(object));
  t.same(await cluster.passed(ordinal(0, mounting(claim.metadata.name))), ['on-demand-1']);
  cluster.put(
    merge(volume, {
      metadata: { labels: { 'topology.kubernetes.io/zone': 'a' } },
      spec: { nodeAffinity: null },
    }),
  );
  t.same(await cluster.passed(ordinal(0, mounting(claim.metadata.name))), []);
});

t.test('the window rotates evenly through each large group, and passes a small one whole', async (t) => {
  const cluster = new FakeCluster({ 'big+spot': 1 }, {}, { nodeWindow: 4 });
  const big = Array.from({ length: 10 }, (_, i) => cluster.put(node(`big-${i}`, 'big')).metadata.name);
  cluster.put(nodeGroup('big'));
  const passed = [];
  for (let i = 0; i < 5; i++) passed.push(...(await cluster.passed(cluster.pod(), [...NODES, ...big])));
  t.same(passed.sort(), [...big, ...big, ...Array(5).fill(SPOT).flat()].sort());
});
