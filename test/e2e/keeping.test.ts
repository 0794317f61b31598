import t from 'tap';
import { E2eCluster, startSharedPlane } from '../support/e2e-cluster.js';
import { deployment, node, nodeGroup, policy, selecting, template } from '../support/objects.js';
import { until, untilEqual } from '../support/until.js';

const shared = await startSharedPlane(t);
const { plane } = shared;
const COST = 'controller.kubernetes.io/pod-deletion-cost';
const costWrites = (cluster) => cluster.proxy.writes(/pod-deletion-cost/).length;
const costs = (cluster) =>
  cluster
    .pods()
    .map(({ metadata }) => Number(metadata.annotations?.[COST]))
    .sort((a, b) => b - a);
const seated = (count) => Array.from({ length: count }, (_, i) => 1e6 - i - 1);
const scaleTo = async (cluster, replicas, split) => {
  await cluster.scale(replicas);
  await cluster.expectSplit(split, 'web');
  await untilEqual('the costs', () => costs(cluster), seated(replicas));
};

/** Waits for work that was queued after whatever else the controllers had to do. */
async function roundTrip(cluster, name) {
  await cluster.api.create(node(name, 'spot', 0));
  await until('the group status', async () =>
    (await cluster.api.get('NodeGroup', 'spot')).status.containedNodes.includes(name),
  );
}

t.test('scaling keeps the split without an eviction', async (t) => {
  const cluster = await E2eCluster.open(t, shared);
  await cluster.setPolicy('web');
  await cluster.api.create(deployment('web', 0));
  for (const [replicas, split] of [
    [20, [14, 6]],
    [10, [7, 3]],
    [3, [2, 1]],
    [20, [14, 6]],
  ])
    await scaleTo(cluster, replicas, split);
  t.equal(cluster.evictions, 0);
});

t.test('a hundred pods scale down in proportion, with few writes', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { groups: { a: [100], b: [100], c: [100] } });
  await cluster.setPolicy('web', { a: 1, b: 2, c: 7 });
  await cluster.api.create(deployment('web', 0));
  await scaleTo(cluster, 100, [10, 20, 70]);
  t.equal(costWrites(cluster), 100, 'one write for each new pod');
  await scaleTo(cluster, 50, [5, 10, 35]);
  await scaleTo(cluster, 10, [1, 2, 7]);
  await scaleTo(cluster, 3, [0, 1, 2]);
  t.equal(costWrites(cluster), 100, 'none for a change of replicas');

  const first = cluster.pods().find(({ metadata }) => metadata.annotations[COST] === '999999');
  await cluster.api.delete('Pod', first.metadata.name);
  await until(
    'the pod to go',
    () => !cluster.pods().some(({ metadata }) => metadata.uid === first.metadata.uid),
  );
  await scaleTo(cluster, 3, [0, 1, 2]);
  t.ok([101, 102].includes(costWrites(cluster)), 'one for the replacement, and at most one for the gap');
});

t.test("an upgrade rewrites 0.1.0's costs, and a scale-down would be exact at every moment", async (t) => {
  const cluster = await E2eCluster.open(t, shared, { groups: { spot: [100], 'on-demand': [100] } });
  await cluster.setPolicy('web', undefined, { rebalance: {} });
  await cluster.api.create(deployment('web', 0));
  await scaleTo(cluster, 20, [14, 6]);
  await cluster.extender.process.stop();
  const seatOf = ({ metadata }) => Number(metadata.annotations['kube-apportion/seat']);
  for (const pod of cluster.pods())
    await cluster.api.patch('Pod', pod.metadata.name, {
      metadata: { annotations: { [COST]: `${1e9 - seatOf(pod)}` } },
    });
  await untilEqual('the old costs', () => costs(cluster).at(-1), 1e9 - 20);
  const disorders = [];
  shared.kubelet.observers.add(() => {
    const bySeat = cluster.pods().sort((a, b) => seatOf(a) - seatOf(b));
    const all = bySeat.map(({ metadata }) => Number(metadata.annotations[COST]));
    if (all.some((cost, i) => cost >= all[i - 1])) disorders.push(all);
  });

  cluster.proxy.exchanges.length = 0;
  cluster.proxy.refuse = ({ body }) => (body.includes('"999995"') ? 503 : undefined);
  await cluster.startExtender();
  await until('a rewrite to be refused', () => cluster.proxy.writes(/"999995"/).length > 1);
  await cluster.condition('ScaleDownOrdered', 'ScaleDownOrdered');
  await cluster.scale(10);
  await cluster.expectSplit([7, 3]);
  t.same(
    costs(cluster),
    seated(10).map((cost, i) => (i < 5 ? 1e9 - i - 1 : cost)),
    'half-way',
  );
  cluster.proxy.refuse = () => undefined;
  await untilEqual('the costs', () => costs(cluster), seated(10));
  t.same([disorders, cluster.evictions], [[], 0]);
});

t.test('of two older pods on one node and a younger on another, one of the pair leaves', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { groups: { spot: [2] } });
  await cluster.setPolicy('web', { spot: 1 });
  await cluster.api.create(deployment('web', 0));
  await scaleTo(cluster, 2, [2]);
  await cluster.api.create(node('spot-1', 'spot'));
  await scaleTo(cluster, 3, [3]);
  await scaleTo(cluster, 2, [2]);
  t.same(
    cluster
      .pods()
      .map(({ spec }) => spec.nodeName)
      .sort(),
    ['spot-0', 'spot-1'],
  );
});

t.test('a settled cluster gets no writes but the lease, even after a restart', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { flags: ['--leader-elect', '--lease-seconds=3'] });
  await cluster.setPolicy('web', undefined, { rebalance: {} });
  await cluster.api.create(deployment('web', 0));
  await scaleTo(cluster, 10, [7, 3]);
  await untilEqual('ready pods', async () => (await cluster.status()).ready, 10);
  await cluster.condition('Rebalancing', 'NothingToMove');
  await roundTrip(cluster, 'first');
  t.equal(await cluster.extender.process.stop('SIGTERM'), 0);
  t.equal(
    (await cluster.api.get('Lease', 'kube-apportion')).spec.holderIdentity,
    '',
    'the lease is released',
  );
  cluster.proxy.exchanges.length = 0;
  await cluster.startExtender();
  await until('eight renewals', () => cluster.proxy.writes(/leases/).length >= 8);
  t.same(
    cluster.proxy.writes().filter(({ url }) => !url.includes('/leases')),
    [],
  );
});

t.test("somebody else's cost is left alone and reported, and ours go with the policy", async (t) => {
  const cluster = await E2eCluster.open(t, shared);
  await cluster.setPolicy('web');
  await cluster.api.create(deployment('web', 4));
  await cluster.untilCosted(4);
  await cluster.api.patch('Pod', cluster.pods()[0].metadata.name, {
    metadata: { annotations: { [COST]: '5' } },
  });
  t.match(await cluster.condition('ScaleDownOrdered', 'ForeignDeletionCost'), 'deletion cost of 1 pod');
  await cluster.api.delete('PropagationPolicy', 'web');
  await cluster.untilCosted(1);
  t.same(costs(cluster).filter(Boolean), [5]);
});

t.test('a waiting pod is requeued by each kind of change, also one made while we were down', async (t) => {
  const cluster = await E2eCluster.open(t, shared, {
    groups: { spot: [20], 'on-demand': [20], edge: [20] },
    stanza: { ignorable: false },
  });
  await cluster.setPolicy('web', { spot: 1, missing: 1 });
  await cluster.api.create(deployment('web', 2));
  await cluster.refusals(1, /waiting for missing \(0 of 1\), which has no nodes/);
  await cluster.setPolicy('web', { spot: 1, 'on-demand': 1 });
  await cluster.expectSplit([1, 1, 0]);

  await cluster.setPolicy('web', { spot: 1, 'on-demand': 1, missing: 1 });
  await cluster.scale(3);
  await cluster.refusals(1);
  await cluster.extender.process.stop();
  await plane.api.create(nodeGroup('missing', { nodes: ['edge-0'] }));
  await cluster.startExtender();
  await cluster.expectSplit([1, 1, 1]);

  await cluster.setPolicy('web', { spot: { weight: 1, maxReplicas: 1 } });
  await cluster.scale(4);
  await cluster.refusals(1, /spot is at its maximum \(1 of 1\)/);
  await cluster.api.delete('PropagationPolicy', 'web');
  await untilEqual('bound pods', () => cluster.bound, 4);
  t.ok(cluster.proxy.writes(/kube-apportion\/wake/).length <= 8, 'without a loop');
});

t.test('a requeue works when the replica that answers sees the change later than the writer', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { bare: true });
  await cluster.startExtender('--read-only');
  await cluster.startReplica(`--kubeconfig=${plane.kubeconfig}`);
  await cluster.startScheduler();
  await cluster.setPolicy('web', { spot: 1, missing: 1 });
  await cluster.api.create(deployment('web', 2));
  await cluster.refusals(1, /waiting for missing/);
  cluster.proxy.watchDelayMs = 4000;
  await cluster.setPolicy('web', { spot: 1, 'on-demand': 1 });
  await cluster.expectSplit([1, 1]);
  t.same(cluster.proxy.writes(), [], 'a read-only replica writes nothing');
});

t.test('new weights evict nothing, show as misplaced, and hold from the next rollout', async (t) => {
  const cluster = await E2eCluster.open(t, shared);
  await cluster.setPolicy('web');
  await cluster.api.create(deployment('web', 10));
  await plane.kubectl('wait', '--for=condition=Balanced', 'pp/web', '-n', cluster.namespace, '--timeout=90s');
  await cluster.expectSplit([7, 3]);
  await untilEqual('ready pods', async () => (await cluster.status()).ready, 10);
  const uids = () =>
    cluster
      .pods()
      .map(({ metadata }) => metadata.uid)
      .sort();
  const before = uids();
  await cluster.setPolicy('web', { spot: 3, 'on-demand': 7 });
  t.match(await cluster.status(), {
    misplaced: 4,
    workloads: [
      {
        kind: 'Deployment',
        name: 'web',
        entries: [
          { name: 'spot', desired: 3, placed: 7, ready: 7, waiting: 0, misplaced: 4 },
          { desired: 7, placed: 3 },
        ],
      },
    ],
  });
  t.match(
    await plane.kubectl('get', 'pp', '-n', cluster.namespace),
    /BALANCED +SPLIT +WAITING +MISPLACED.*\nweb +False +spot 7\/3, on-demand 3\/7 +0 +4 /,
  );
  await until('the group status', async () =>
    /NODES +READY.*\nspot +2 +2 /.test(await plane.kubectl('get', 'ng', 'spot')),
  );
  await until('the event', async () => (await cluster.events('Misplaced')).length === 1);
  t.same(uids(), before);
  await cluster.roll('v2');
  await cluster.untilRolledOut();
  await cluster.expectSplit([3, 7]);
});

t.test('pods of a scheduler that does not call us are reported', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { flags: ['--scheduler-name=default-scheduler'] });
  cluster.own(
    await plane.startScheduler({ extender: null, config: { profiles: [{ schedulerName: 'plain' }] } }),
  );
  await cluster.setPolicy('web');
  await cluster.api.create(deployment('web', 4, template({ spec: { schedulerName: 'plain' } })));
  t.match(await cluster.condition('Scheduled', 'WrongScheduler'), 'placed without the policy, by plain');
  const event = await until('the event', async () => (await cluster.events('WrongScheduler'))[0]);
  t.match(event, {
    type: 'Warning',
    involvedObject: { kind: 'PropagationPolicy', name: 'web' },
    message: /without the policy/,
  });
});

t.test('a policy that lost, and a selector that cannot be served, say so', async (t) => {
  const cluster = await E2eCluster.open(t, shared);
  await cluster.api.createAll([
    deployment('web', 1),
    policy('web'),
    policy('all', undefined, selecting('Deployment')),
    policy('agents', undefined, selecting('DaemonSet', 'x')),
  ]);
  t.match(await cluster.condition('Selecting', 'Superseded', 'all'), 'Deployment/web follows policy web');
  t.match(
    await cluster.condition('Selecting', 'UnsupportedSelector', 'agents'),
    'pods of a DaemonSet are not apportioned',
  );
});

t.test('when the leader is killed the other replica carries on', async (t) => {
  const cluster = await E2eCluster.open(t, shared, {
    bare: true,
    flags: ['--leader-elect', '--lease-seconds=4'],
  });
  const leader = await cluster.startReplica(
    `--kubeconfig=${plane.kubeconfig}`,
    `--lease-namespace=${cluster.namespace}`,
  );
  await leader.process.logged(/became the leader/);
  await cluster.startExtender();
  await cluster.startScheduler();
  await cluster.setPolicy('web');
  await cluster.api.create(deployment('web', 0));
  await scaleTo(cluster, 10, [7, 3]);
  t.same(cluster.proxy.writes(), [], 'the follower answers the scheduler and writes nothing');
  await leader.process.stop();
  await scaleTo(cluster, 20, [14, 6]);
  await scaleTo(cluster, 3, [2, 1]);
});

t.test('a leader that cannot renew stops writing', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { flags: ['--leader-elect', '--lease-seconds=3'] });
  await cluster.setPolicy('web');
  cluster.proxy.refuse = ({ url }) => (url.includes('/leases') ? 503 : undefined);
  await cluster.extender.process.logged(/no longer the leader/);
  cluster.proxy.exchanges.length = 0;
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([7, 3]);
  const tries = cluster.proxy.exchanges.length;
  await until('more tries at the lease', () => cluster.proxy.exchanges.length >= tries + 4);
  t.same(cluster.proxy.writes(), []);
  cluster.proxy.refuse = () => undefined;
  await cluster.untilCosted(10);
});
