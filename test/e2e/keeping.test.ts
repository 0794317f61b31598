import t from 'tap';
import { deployment, node, nodeGroup, policy, selecting, template } from '../support/objects.js';
import { Site, startCluster } from '../support/e2e-cluster.js';
import { until, untilEqual } from '../support/until.js';

const cluster = await startCluster(t);
const { plane } = cluster;
const COST = 'controller.kubernetes.io/pod-deletion-cost';
const costWrites = (site) => site.proxy.writes(/pod-deletion-cost/).length;
const costs = (site) =>
  site
    .pods()
    .map(({ metadata }) => Number(metadata.annotations?.[COST]))
    .sort((a, b) => b - a);
const seated = (count) => Array.from({ length: count }, (_, i) => 1e9 - i - 1);
const scaleTo = async (site, replicas, split) => {
  await site.scale(replicas);
  await site.expectSplit(split, 'web');
  await untilEqual('the costs', () => costs(site), seated(replicas));
};

/** Waits for work that was queued after whatever else the controllers had to do. */
async function roundTrip(site, name) {
  await site.api.create(node(name, 'spot', 0));
  await until('the group status', async () =>
    (await site.api.get('NodeGroup', 'spot')).status.containedNodes.includes(name),
  );
}

t.test('scaling keeps the split without an eviction', async (t) => {
  const site = await Site.open(t, cluster);
  await site.setPolicy('web');
  await site.api.create(deployment('web', 0));
  for (const [replicas, split] of [
    [20, [14, 6]],
    [10, [7, 3]],
    [3, [2, 1]],
    [20, [14, 6]],
  ])
    await scaleTo(site, replicas, split);
  t.equal(site.evictions, 0);
});

t.test('a hundred pods scale down in proportion, with few writes', async (t) => {
  const site = await Site.open(t, cluster, { groups: { a: [100], b: [100], c: [100] } });
  await site.setPolicy('web', { a: 1, b: 2, c: 7 });
  await site.api.create(deployment('web', 0));
  await scaleTo(site, 100, [10, 20, 70]);
  t.equal(costWrites(site), 100, 'one write for each new pod');
  await scaleTo(site, 50, [5, 10, 35]);
  await scaleTo(site, 10, [1, 2, 7]);
  await scaleTo(site, 3, [0, 1, 2]);
  t.equal(costWrites(site), 100, 'none for a change of replicas');

  const first = site.pods().find(({ metadata }) => metadata.annotations[COST] === '999999999');
  await site.api.delete('Pod', first.metadata.name);
  await until(
    'the pod to go',
    () => !site.pods().some(({ metadata }) => metadata.uid === first.metadata.uid),
  );
  await scaleTo(site, 3, [0, 1, 2]);
  t.ok([101, 102].includes(costWrites(site)), 'one for the replacement, and at most one for the gap');
});

t.test('a settled cluster gets no writes but the lease, even after a restart', async (t) => {
  const site = await Site.open(t, cluster, { flags: ['--leader-elect', '--lease-seconds=3'] });
  await site.setPolicy('web', undefined, { rebalance: {} });
  await site.api.create(deployment('web', 0));
  await scaleTo(site, 10, [7, 3]);
  await untilEqual('ready pods', async () => (await site.status()).ready, 10);
  await site.condition('Rebalancing', 'NothingToMove');
  await roundTrip(site, 'first');
  t.equal(await site.extender.process.stop('SIGTERM'), 0);
  t.equal((await site.api.get('Lease', 'kube-apportion')).spec.holderIdentity, '', 'the lease is released');
  site.proxy.exchanges.length = 0;
  await site.startExtender();
  await until('eight renewals', () => site.proxy.writes(/leases/).length >= 8);
  t.same(
    site.proxy.writes().filter(({ url }) => !url.includes('/leases')),
    [],
  );
});

t.test("somebody else's cost is left alone and reported, and ours go with the policy", async (t) => {
  const site = await Site.open(t, cluster);
  await site.setPolicy('web');
  await site.api.create(deployment('web', 4));
  await site.untilCosted(4);
  await site.api.patch('Pod', site.pods()[0].metadata.name, { metadata: { annotations: { [COST]: '5' } } });
  t.match(await site.condition('ScaleDownOrdered', 'ForeignDeletionCost'), 'deletion cost of 1 pod');
  await site.api.delete('PropagationPolicy', 'web');
  await site.untilCosted(1);
  t.same(costs(site).filter(Boolean), [5]);
});

t.test('a waiting pod is woken by each kind of change, also one made while we were down', async (t) => {
  const site = await Site.open(t, cluster, {
    groups: { spot: [20], 'on-demand': [20], edge: [20] },
    stanza: { ignorable: false },
  });
  await site.setPolicy('web', { spot: 1, missing: 1 });
  await site.api.create(deployment('web', 2));
  await site.refusals(1, /waiting for missing \(0 of 1\), which has no nodes/);
  await site.setPolicy('web', { spot: 1, 'on-demand': 1 });
  await site.expectSplit([1, 1, 0]);

  await site.setPolicy('web', { spot: 1, 'on-demand': 1, missing: 1 });
  await site.scale(3);
  await site.refusals(1);
  await site.extender.process.stop();
  await plane.api.create(nodeGroup('missing', { nodes: ['edge-0'] }));
  await site.startExtender();
  await site.expectSplit([1, 1, 1]);

  await site.setPolicy('web', { spot: { weight: 1, maxReplicas: 1 } });
  await site.scale(4);
  await site.refusals(1, /spot is at its maximum \(1 of 1\)/);
  await site.api.delete('PropagationPolicy', 'web');
  await untilEqual('bound pods', () => site.bound, 4);
  t.ok(site.proxy.writes(/kube-apportion\/wake/).length <= 8, 'without a loop');
});

t.test('a wake-up works when the replica that answers sees the change later than the writer', async (t) => {
  const site = await Site.open(t, cluster, { bare: true });
  await site.startExtender('--read-only');
  await site.startReplica(`--kubeconfig=${plane.kubeconfig}`);
  await site.startScheduler();
  await site.setPolicy('web', { spot: 1, missing: 1 });
  await site.api.create(deployment('web', 2));
  await site.refusals(1, /waiting for missing/);
  site.proxy.watchDelayMs = 4000;
  await site.setPolicy('web', { spot: 1, 'on-demand': 1 });
  await site.expectSplit([1, 1]);
  t.same(site.proxy.writes(), [], 'a read-only replica writes nothing');
});

t.test('new weights evict nothing, show as misplaced, and hold from the next rollout', async (t) => {
  const site = await Site.open(t, cluster);
  await site.setPolicy('web');
  await site.api.create(deployment('web', 10));
  await plane.kubectl('wait', '--for=condition=Balanced', 'pp/web', '-n', site.namespace, '--timeout=90s');
  await site.expectSplit([7, 3]);
  await untilEqual('ready pods', async () => (await site.status()).ready, 10);
  const uids = () =>
    site
      .pods()
      .map(({ metadata }) => metadata.uid)
      .sort();
  const before = uids();
  await site.setPolicy('web', { spot: 3, 'on-demand': 7 });
  t.match(await site.status(), {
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
    await plane.kubectl('get', 'pp', '-n', site.namespace),
    /BALANCED +SPLIT +WAITING +MISPLACED.*\nweb +False +spot 7\/3, on-demand 3\/7 +0 +4 /,
  );
  await until('the group status', async () =>
    /NODES +READY.*\nspot +2 +2 /.test(await plane.kubectl('get', 'ng', 'spot')),
  );
  await until('the event', async () => (await site.events('Misplaced')).length === 1);
  t.same(uids(), before);
  await site.roll('v2');
  await site.untilRolledOut();
  await site.expectSplit([3, 7]);
});

t.test('pods of a scheduler that does not call us are reported', async (t) => {
  const site = await Site.open(t, cluster, { flags: ['--scheduler-name=default-scheduler'] });
  site.own(
    await plane.startScheduler({ extender: null, config: { profiles: [{ schedulerName: 'plain' }] } }),
  );
  await site.setPolicy('web');
  await site.api.create(deployment('web', 4, template({ spec: { schedulerName: 'plain' } })));
  t.match(await site.condition('Scheduled', 'WrongScheduler'), 'placed without the policy, by plain');
  const event = await until('the event', async () => (await site.events('WrongScheduler'))[0]);
  t.match(event, {
    type: 'Warning',
    involvedObject: { kind: 'PropagationPolicy', name: 'web' },
    message: /without the policy/,
  });
});

t.test('a policy that lost, and a selector that cannot be served, say so', async (t) => {
  const site = await Site.open(t, cluster);
  await site.api.createAll([
    deployment('web', 1),
    policy('web'),
    policy('all', undefined, selecting('Deployment')),
    policy('jobs', undefined, selecting('Job', 'x', 'batch/v1')),
  ]);
  t.match(await site.condition('Selecting', 'Superseded', 'all'), 'Deployment/web follows policy web');
  t.match(
    await site.condition('Selecting', 'UnsupportedSelector', 'jobs'),
    'pods of a Job are not apportioned',
  );
});

t.test('when the leader is killed the other replica carries on', async (t) => {
  const site = await Site.open(t, cluster, { bare: true, flags: ['--leader-elect', '--lease-seconds=4'] });
  const leader = await site.startReplica(
    `--kubeconfig=${plane.kubeconfig}`,
    `--lease-namespace=${site.namespace}`,
  );
  await leader.process.logged(/became the leader/);
  await site.startExtender();
  await site.startScheduler();
  await site.setPolicy('web');
  await site.api.create(deployment('web', 0));
  await scaleTo(site, 10, [7, 3]);
  t.same(site.proxy.writes(), [], 'the follower answers the scheduler and writes nothing');
  await leader.process.stop();
  await scaleTo(site, 20, [14, 6]);
  await scaleTo(site, 3, [2, 1]);
});

t.test('a leader that cannot renew stops writing', async (t) => {
  const site = await Site.open(t, cluster, { flags: ['--leader-elect', '--lease-seconds=3'] });
  await site.setPolicy('web');
  site.proxy.refuse = ({ url }) => (url.includes('/leases') ? 503 : undefined);
  await site.extender.process.logged(/no longer the leader/);
  site.proxy.exchanges.length = 0;
  await site.api.create(deployment('web', 10));
  await site.expectSplit([7, 3]);
  const tries = site.proxy.exchanges.length;
  await until('more tries at the lease', () => site.proxy.exchanges.length >= tries + 4);
  t.same(site.proxy.writes(), []);
  site.proxy.refuse = () => undefined;
  await site.untilCosted(10);
});
