import { setImmediate as nextTurn } from 'node:timers/promises';
import t from 'tap';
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
import { NODES, Shop } from '../support/fake-cluster.js';

const [SPOT, ON_DEMAND] = [NODES.slice(0, 2), NODES.slice(2, 4)];
const TYPED = { metadata: { labels: { app: 'web' } } };
const scores = async (shop, Pod = TYPED) =>
  (await shop.post('prioritize', { Pod, NodeNames: NODES })).map(({ Score }) => Score);
const reason = async (shop, Pod, nodes = NODES) =>
  (await shop.filter(Pod, nodes)).FailedAndUnresolvableNodes[nodes[0]];
const preempt = async (shop, Pod, nodes = NODES) => {
  const NodeNameToMetaVictims = Object.fromEntries(
    nodes.map((name) => [name, { Pods: [{ UID: name }], NumPDBViolations: 0 }]),
  );
  return Object.keys((await shop.post('preempt', { Pod, NodeNameToMetaVictims })).NodeNameToMetaVictims);
};

t.test('a typed pod, a dry run and a bound pod see every eligible node and reserve nothing', async (t) => {
  const shop = new Shop();
  const [bound] = shop.run({ 'spot-0': 1 });
  const deleted = shop.put(shop.pod());
  shop.view.pods.remove(deleted);
  const stale = merge(bound, { spec: { nodeName: '' } });
  for (const Pod of [TYPED, bound, stale, deleted]) t.same(await shop.passed(Pod), [...SPOT, ...ON_DEMAND]);
  t.match(await shop.post('schedule/filter?dryRun=true', { Pod: shop.pod(), NodeNames: NODES }), {
    FailedAndUnresolvableNodes: { 'outside-0': 'none of its node groups' },
  });
  t.equal(shop.view.reservations.size, 0);
  t.same(await scores(shop), [1, 1, 10, 10, 0]);
});

t.test('attempts take the seats in order, each pod holding one', async (t) => {
  const shop = new Shop();
  const taken = [];
  for (let i = 0; i < 10; i++) {
    const Pod = shop.pod();
    await shop.filter(Pod);
    taken.push((await shop.passed(Pod))[0][0]);
  }
  t.equal(taken.join(''), 'sossosssos');
  t.equal(shop.view.reservations.size, 10);
});

t.test('a reservation ends when its pod is bound or deleted, not when it fails', async (t) => {
  const shop = new Shop();
  const [first, second] = [shop.put(shop.pod()), shop.put(shop.pod())];
  for (const Pod of [first, second]) await shop.filter(Pod);
  shop.put(
    merge(first, {
      status: { conditions: [{ type: 'PodScheduled', status: 'False', reason: 'SchedulerError' }] },
    }),
  );
  t.equal(shop.view.reservations.size, 2);
  shop.put(merge(first, { spec: { nodeName: 'spot-0' } }));
  shop.view.pods.remove(second);
  t.equal(shop.view.reservations.size, 0);
});

t.test('pods that no policy selects pass everything at once, even on a broken view', async (t) => {
  const shop = new Shop();
  shop.run({ 'spot-0': 7, 'on-demand-0': 3 });
  shop.view.state = 'behind';
  const other = shop.put(workload('ReplicaSet', 'other', 1));
  const strangers = [
    shop.pod({ metadata: { namespace: 'elsewhere' } }),
    shop.pod(ownedBy(other)),
    shop.pod(TYPED, ownedBy({ apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'j', uid: 'j' } })),
    shop.pod(TYPED, { metadata: { ownerReferences: null } }),
  ];
  for (const Pod of strangers) {
    t.same(await shop.passed(Pod, [...NODES, 'ghost']), [...NODES, 'ghost']);
    t.same(await scores(shop, Pod), [0, 0, 0, 0, 0]);
    t.same(await preempt(shop, Pod), NODES);
  }
});

t.test('pools share a weight, and their emptier group scores higher', async (t) => {
  const shop = new Shop({ 'spot+on-demand': 1, outside: 4 });
  shop.put(nodeGroup('outside'));
  shop.run({ 'spot-0': 1, 'outside-0': 8 });
  t.same(await scores(shop), [1, 1, 10, 10, 0]);
  shop.run({ 'on-demand-0': 1 });
  t.equal(await reason(shop, TYPED), 'policy default/web: spot+on-demand has its share (2 of 2)');
});

t.test('maximums and broken policies hold pods, with the reason', async (t) => {
  const shop = new Shop(
    { spot: { weight: 1, maxReplicas: 2 }, 'on-demand': { weight: 1, maxReplicas: 3 } },
    spill(),
  );
  shop.run({ 'spot-0': 2, 'on-demand-0': 3 });
  t.match(await reason(shop, shop.put(shop.pod())), 'spot is at its maximum (2 of 2)');
  shop.put(policy('web', { spot: 0 }));
  t.match(await reason(shop, shop.pod()), /policy default\/web is invalid: .*at least one weight/);
  shop.put(policy('web', { spot: 1 }, { fieldOfALaterRelease: 1 }));
  t.same(await shop.passed(shop.pod()), SPOT);
});

t.test('each revision is counted alone, against the larger replicas', async (t) => {
  const shop = new Shop();
  shop.run({ 'spot-0': 7, 'on-demand-0': 3 });
  const next = { metadata: { annotations: { 'deployment.kubernetes.io/revision': '2' } } };
  shop.owner = shop.put(
    workload('ReplicaSet', 'web-2', 2, merge(next, ownedBy(shop.put(deployment('web', 10))))),
  );
  shop.run({ 'spot-0': 1 });
  t.same(await shop.passed(shop.pod(), SPOT), SPOT);
  t.same(await shop.passed(TYPED), [...SPOT, ...ON_DEMAND]);
});

t.test('a request waits for the view to catch up with the scheduler', async (t) => {
  const shop = new Shop(undefined, spill());
  const pods = shop.run({ 'spot-0': 7, 'on-demand-0': 3 });
  const during = async (Pod, catchUp) => {
    const reply = shop.passed(Pod);
    for (let i = 0; i < 20; i++) await nextTurn();
    catchUp();
    return reply;
  };
  const replacement = shop.pod();
  t.same(await during(replacement, () => [shop.view.pods.remove(pods[9]), shop.put(replacement)]), ON_DEMAND);
  const unseen = workload(
    'ReplicaSet',
    'web-2',
    1,
    merge({ metadata: { uid: 'new' } }, ownedBy(shop.put(deployment('web', 10)))),
  );
  t.same(await during(shop.pod(ownedBy(unseen)), () => shop.put(unseen)), SPOT);
});

t.test('when the view does not catch up, the pod is held rather than spilled or let go', async (t) => {
  const shop = new Shop(undefined, spill(), { catchUpMs: 20 });
  shop.run({ 'spot-0': 7, 'on-demand-0': 3 });
  t.same(await shop.passed(shop.pod()), []);
  t.match(
    await reason(shop, shop.pod(ownedBy(workload('ReplicaSet', 'x', 1, { metadata: { uid: 'x' } })))),
    "has not seen the pod's owner",
  );
});

t.test('a spill waits for its delay, and for an offer of more than the nominated node', async (t) => {
  const shop = new Shop(undefined, spill(60));
  shop.run({ 'on-demand-0': 3 });
  const aged = (seconds, ...more) =>
    shop.put(
      shop.pod(
        { metadata: { creationTimestamp: new Date(Date.now() - seconds * 1000).toISOString() } },
        ...more,
      ),
    );
  t.match(
    await reason(shop, aged(0), ON_DEMAND),
    /waiting for spot \(0 of 7\), where no node fits; may spill at/,
  );
  t.same(await preempt(shop, aged(0), ON_DEMAND), []);
  t.same(await shop.passed(aged(61, { status: { nominatedNodeName: 'on-demand-0' } }), ['on-demand-0']), []);
  t.same(await shop.passed(aged(61), ['outside-0']), []);
  t.same(await shop.passed(aged(61), ON_DEMAND), ON_DEMAND);
  t.same(await preempt(shop, aged(61), ON_DEMAND), ON_DEMAND);
});

t.test('a seat that /preempt reserved is kept while the victims go, and then honoured', async (t) => {
  const shop = new Shop(undefined, spill());
  shop.run({ 'spot-0': 7, 'on-demand-0': 2 });
  const Pod = shop.put(shop.pod());
  t.same(await preempt(shop, Pod), ON_DEMAND);
  const nominated = merge(Pod, { status: { nominatedNodeName: 'on-demand-1' } });
  t.same(await shop.passed(nominated, SPOT), []);
  t.equal(shop.view.reservations.size, 1);
  shop.run({ 'on-demand-0': 1 });
  shop.scale(11);
  t.same(await shop.passed(nominated, ['on-demand-1']), ['on-demand-1']);
});

t.test('after a restart a revision is held until its unbound pods are accounted for', async (t) => {
  const shop = new Shop();
  const [queued, deleted, asked] = [0, 1, 2].map(() => shop.put(shop.pod()));
  shop.view.restartHold.begin(shop.view.census.allUnbound());
  t.match(await reason(shop, asked), 'has restarted');
  shop.put(merge(queued, { spec: { nodeName: 'spot-0' } }));
  t.same(await shop.passed(asked), []);
  shop.view.pods.remove(deleted);
  t.same(await shop.passed(asked), ON_DEMAND);
});

function stateful(weights, spec = {}) {
  const shop = new Shop(weights, merge(selecting('StatefulSet', 'db'), spec));
  const db = shop.put(workload('StatefulSet', 'db', 10));
  return { shop, ordinal: (i, ...more) => shop.put(pod(`db-${i}`, ownedBy(db), ...more)) };
}

t.test("a StatefulSet's spills leave room under a maximum for its own ordinals", async (t) => {
  const { shop, ordinal } = stateful({ spot: 7, 'on-demand': { weight: 3, maxReplicas: 5 } }, spill());
  const placed = [];
  for (let i = 0; i < 10; i++) if ((await shop.passed(ordinal(i), ON_DEMAND)).length > 0) placed.push(i);
  t.same(placed, [0, 1, 2, 4, 8]);
});

t.test("a StatefulSet's pod is told which entries do not own its seat", async (t) => {
  const { shop, ordinal } = stateful();
  t.match(await shop.filter(ordinal(1), SPOT), {
    FailedAndUnresolvableNodes: { 'spot-0': 'spot does not own seat 2; waiting for on-demand' },
  });
});

t.test("a StatefulSet's pod may take its own seat while others still fill the entry", async (t) => {
  const { shop, ordinal } = stateful({ spot: 4, 'on-demand': { weight: 1, maxReplicas: 2 } });
  for (const i of [0, 2]) ordinal(i, { spec: { nodeName: 'on-demand-0' } });
  t.same(await shop.passed(ordinal(7)), ON_DEMAND);
});

t.test('with an empty group, a local volume frees its pod and a zonal one does not', async (t) => {
  const { shop, ordinal } = stateful({ missing: 9, 'on-demand': 1 });
  const [volume, claim] = localVolume('data', 'on-demand-1').map((object) => shop.put(object));
  t.same(await shop.passed(ordinal(0, mounting(claim.metadata.name))), ['on-demand-1']);
  shop.put(
    merge(volume, {
      metadata: { labels: { 'topology.kubernetes.io/zone': 'a' } },
      spec: { nodeAffinity: null },
    }),
  );
  t.same(await shop.passed(ordinal(0, mounting(claim.metadata.name))), []);
});

t.test('the window rotates evenly through each large group, and passes a small one whole', async (t) => {
  const shop = new Shop({ 'big+spot': 1 }, {}, { nodeWindow: 4 });
  const big = Array.from({ length: 10 }, (_, i) => shop.put(node(`big-${i}`, 'big')).metadata.name);
  shop.put(nodeGroup('big'));
  const passed = [];
  for (let i = 0; i < 5; i++) passed.push(...(await shop.passed(shop.pod(), [...NODES, ...big])));
  t.same(passed.sort(), [...big, ...big, ...Array(5).fill(SPOT).flat()].sort());
});
