import t from 'tap';
import { E2eCluster, groupOf, startSharedPlane } from '../support/e2e-cluster.js';
import {
  avoiding,
  deployment,
  EVICT,
  localVolume,
  merge,
  mounting,
  ownedBy,
  pod,
  policy,
  REBALANCE,
  selecting,
  spill,
  template,
  workload,
} from '../support/objects.js';
import { until, untilEqual } from '../support/until.js';

const shared = await startSharedPlane(t);
const { plane } = shared;
const SHORT = { groups: { spot: [4], 'on-demand': [100] } };

async function spilled(t, spec = {}, more = {}, options = SHORT) {
  const cluster = await E2eCluster.open(t, shared, options);
  await cluster.setPolicy('web', undefined, merge(spill(), spec));
  await cluster.api.create(deployment('web', 10, more));
  await cluster.expectSplit([4, 6]);
  await cluster.untilCosted(10);
  return cluster;
}

const rebalancing = (cluster, pattern, name) =>
  until(`Rebalancing to say ${pattern}`, async () =>
    pattern.test((await cluster.status(name)).conditions.find(({ type }) => type === 'Rebalancing').message),
  );

t.test('pods spill at the deadline and not before, across a restart', async (t) => {
  // An ignorable extender's waiting pods would be placed without it while it is down.
  const cluster = await E2eCluster.open(t, shared, { ...SHORT, stanza: { ignorable: false } });
  await cluster.setPolicy('web', undefined, spill(20));
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([4, 3, 3]);
  await cluster.refusals(3, /may spill at/);
  const waiting = cluster
    .pods()
    .filter(({ spec }) => !spec.nodeName)
    .map(({ metadata }) => metadata.uid);
  await cluster.restartExtender();
  await cluster.expectSplit([4, 6]);
  for (const { metadata, status } of waiting.map((uid) => shared.kubelet.pods.get(uid))) {
    const bound = status.conditions.find(({ type }) => type === 'PodScheduled').lastTransitionTime;
    const seconds = (Date.parse(bound) - Date.parse(metadata.creationTimestamp)) / 1000;
    t.ok(seconds >= 20, `bound after ${seconds} s`);
  }
});

t.test('without rebalance, growth fills the gap and spilled pods leave first', async (t) => {
  const cluster = await spilled(t);
  await cluster.scale(7);
  await cluster.expectSplit([4, 3]);
  await cluster.scale(10);
  await cluster.expectSplit([4, 6]);
  await cluster.setRoom('spot-0', 100);
  await cluster.scheduler.stop();
  await cluster.startScheduler();
  await cluster.scale(20);
  await cluster.expectSplit([14, 6]);
  t.equal(cluster.evictions, 0);
});

t.test('pods spilled to an entry of weight 0 leave first', async (t) => {
  const cluster = await E2eCluster.open(t, shared, SHORT);
  await cluster.setPolicy('web', { spot: 1, 'on-demand': 0 }, spill());
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([4, 6]);
  await cluster.untilCosted(4);
  await cluster.scale(5);
  await cluster.expectSplit([4, 1]);
});

t.test('a replacement does not spill while we have not seen its predecessor go', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { groups: { spot: [7], 'on-demand': [100] } });
  await cluster.setPolicy('web', { spot: 7, 'on-demand': 3 }, spill());
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([7, 3]);
  await cluster.setRoom('spot-0', 100);
  cluster.proxy.watchDelayMs = 1500;
  const victim = cluster.pods().find((pod) => groupOf(pod) === 'on-demand');
  await cluster.api.delete('Pod', victim.metadata.name);
  await until('the pod to go', () => !shared.kubelet.pods.has(victim.metadata.uid));
  await cluster.expectSplit([7, 3]);
});

t.test('evictions wait for room and for the budget, then move one pod at a time', async (t) => {
  const cluster = await spilled(t, EVICT);
  const fewestAvailable = cluster.trackFewestAvailable();
  await rebalancing(cluster, /no room in spot \(1 node short of cpu\)/);
  await cluster.api.patch('Node', 'spot-0', { spec: { taints: [{ key: 'broken', effect: 'NoSchedule' }] } });
  await cluster.setRoom('spot-0', 100);
  await rebalancing(cluster, /tainted broken/);
  await cluster.api.patch('Node', 'spot-0', { spec: { taints: null, unschedulable: true } });
  await rebalancing(cluster, /cordoned/);
  const setReady = (status) =>
    cluster.api.patch('Node', 'spot-0', { status: { conditions: [{ type: 'Ready', status }] } }, '/status');
  await setReady('False');
  await cluster.api.patch('Node', 'spot-0', { spec: { unschedulable: false } });
  await rebalancing(cluster, /not Ready/);

  await plane.kubectl(
    'create',
    'pdb',
    'strict',
    '-n',
    cluster.namespace,
    '--selector=app=web',
    '--max-unavailable=0',
  );
  await setReady('True');
  t.match(await cluster.condition('Rebalancing', 'DisruptionBudget'), 'disruption budget strict');
  t.equal(cluster.evictions, 0);

  await cluster.api.delete('PodDisruptionBudget', 'strict');
  await cluster.expectSplit([7, 3]);
  await cluster.condition('Rebalancing', 'NothingToMove');
  t.equal(cluster.evictions, 3);
  t.equal(fewestAvailable(), 9);
  t.equal((await cluster.status()).rounds, undefined);
  t.match(
    await cluster.events('Evicted'),
    Array(3).fill({ message: /misplaced on on-demand, and spot is behind/ }),
  );
});

t.test('a replacement that lands wrong stops rebalancing, and a restart does not forget it', async (t) => {
  const cluster = await spilled(t, EVICT, avoiding({ role: 'rival' }));
  const fewestAvailable = cluster.trackFewestAvailable();
  await cluster.api.create(
    pod('rival', { metadata: { labels: { role: 'rival' } }, spec: { nodeName: 'spot-0' } }),
  );
  await cluster.setRoom('spot-0', 100);
  t.match(
    await cluster.condition('Rebalancing', 'BackingOff'),
    'landed in the wrong place; the next try is at',
  );
  await cluster.extender.process.stop();
  await cluster.api.patch('PropagationPolicy', 'web', { status: { conditions: null } }, '/status');
  await cluster.startExtender();
  await cluster.condition('Rebalancing', 'BackingOff');
  t.equal(cluster.evictions, 1);
  t.equal(fewestAvailable(), 9);
});

t.test('pods that ask not to be evicted stay', async (t) => {
  const cluster = await spilled(
    t,
    REBALANCE,
    template({ metadata: { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } } }),
  );
  await cluster.setRoom('spot-0', 100);
  await cluster.condition('Rebalancing', 'Immovable');
  t.equal(cluster.evictions, 0);
});

t.test('forty spilled workloads and room for two make two evictions', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { groups: { spot: [0], 'on-demand': [100] } });
  await cluster.setPolicy(
    'all',
    { spot: 1, 'on-demand': 0 },
    merge(spill(), REBALANCE, selecting('Deployment')),
  );
  await cluster.api.createAll(Array.from({ length: 40 }, (_, i) => deployment(`app-${i}`, 1)));
  await cluster.expectSplit([0, 40]);
  const fewestAvailable = cluster.trackFewestAvailable();
  await cluster.setRoom('spot-0', 2);
  await cluster.expectSplit([2, 38]);
  await rebalancing(cluster, /^(Deployment\/app-\d+: no room[^;]*; )+and 33 more$/, 'all');
  t.equal(cluster.evictions, 2);
  t.equal(fewestAvailable(), 40);
});

t.test('a StatefulSet keeps each ordinal in its group through scaling and a rollout', async (t) => {
  const cluster = await E2eCluster.open(t, shared);
  const seats = 'spot on-demand spot spot on-demand spot spot spot on-demand spot'.split(' ');
  await cluster.setPolicy('sets', undefined, selecting('StatefulSet'));
  for (const [name, podManagementPolicy, start] of [
    ['db', 'OrderedReady', 0],
    ['log', 'Parallel', 5],
  ]) {
    const groups = () =>
      seats.map(
        (_, i) =>
          cluster
            .pods(name)
            .filter(({ metadata }) => metadata.name === `${name}-${start + i}`)
            .map(groupOf)[0],
      );
    await cluster.api.create(
      workload('StatefulSet', name, 10, { spec: { podManagementPolicy, ordinals: { start } } }),
    );
    for (const [replicas, split] of [
      [10, [7, 3]],
      [3, [2, 1]],
      [10, [7, 3]],
    ]) {
      await cluster.scale(replicas, name, 'StatefulSet');
      await cluster.expectSplit(split, name);
    }
    t.same(groups(), seats);
    await cluster.roll('v2', name, 'StatefulSet');
    await untilEqual(
      'rolled pods',
      () => cluster.pods(name).filter(({ metadata }) => metadata.labels.version).length,
      10,
    );
    await cluster.expectSplit([7, 3], name);
    t.same(groups(), seats);
  }
  t.same(cluster.proxy.writes(/pod-deletion-cost/), []);
  const fewestAvailable = cluster.trackFewestAvailable();
  await cluster.setPolicy(
    'sets',
    { spot: 3, 'on-demand': 2 },
    merge(REBALANCE, selecting('StatefulSet', 'db')),
  );
  await cluster.expectSplit([6, 4], 'db');
  await cluster.condition('Balanced', 'Balanced', 'sets');
  t.equal(fewestAvailable(), 19);
});

t.test('a pod tied by its volume runs there, is reported, and is never evicted', async (t) => {
  const cluster = await E2eCluster.open(t, shared, {
    groups: { spot: [20], 'on-demand': [20], elsewhere: [20] },
  });
  await cluster.api.createAll([
    ...localVolume('one', 'on-demand-0', cluster.namespace),
    ...localVolume('two', 'elsewhere-0', cluster.namespace),
  ]);
  await cluster.setPolicy('web', undefined, EVICT);
  await cluster.setPolicy('db', undefined, merge(EVICT, selecting('StatefulSet', 'db')));
  await cluster.api.createAll([
    deployment('web', 1, template(mounting('one'))),
    workload('StatefulSet', 'db', 1, template(mounting('two'))),
  ]);
  await cluster.expectSplit([0, 1, 1]);
  for (const name of ['web', 'db']) {
    await cluster.condition('Rebalancing', 'Immovable', name);
    t.equal((await cluster.status(name)).misplaced, 1);
  }
  t.equal(cluster.evictions, 0);
});

t.test('a policy selects an owner of ReplicaSets whose kind is not watched', async (t) => {
  const cluster = await E2eCluster.open(t, shared);
  const owner = await cluster.api.create({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'canary' },
  });
  await cluster.api.create(policy('web', undefined, selecting('ConfigMap', 'canary', 'v1')));
  await cluster.condition('Selecting', 'NoMatch');
  await cluster.api.create(workload('ReplicaSet', 'canary-1', 10, ownedBy(owner)));
  await cluster.expectSplit([7, 3]);
  await cluster.condition('Balanced', 'Balanced');
  await cluster.untilCosted(10);
  await cluster.scale(3, 'canary-1', 'ReplicaSet');
  await cluster.expectSplit([2, 1]);
});
