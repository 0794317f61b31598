import t from 'tap';
import {
  deployment,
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
import { groupOf, Site, startCluster } from '../support/e2e-cluster.js';
import { until, untilEqual } from '../support/until.js';

const cluster = await startCluster(t);
const { plane } = cluster;
const SHORT = { groups: { spot: [4], 'on-demand': [100] } };

async function spilled(t, spec = {}, more = {}, options = SHORT) {
  const site = await Site.open(t, cluster, options);
  await site.setPolicy('web', undefined, merge(spill(), spec));
  await site.api.create(deployment('web', 10, more));
  await site.expectSplit([4, 6]);
  await site.untilCosted(10);
  return site;
}

const rebalancing = (site, pattern, name) =>
  until(`Rebalancing to say ${pattern}`, async () =>
    pattern.test((await site.status(name)).conditions.find(({ type }) => type === 'Rebalancing').message),
  );

t.test('pods spill at the deadline and not before, across a restart', async (t) => {
  // An ignorable extender's waiting pods would be placed without it while it is down.
  const site = await Site.open(t, cluster, { ...SHORT, stanza: { ignorable: false } });
  await site.setPolicy('web', undefined, spill(20));
  await site.api.create(deployment('web', 10));
  await site.expectSplit([4, 3, 3]);
  await site.refusals(3, /may spill at/);
  const waiting = site
    .pods()
    .filter(({ spec }) => !spec.nodeName)
    .map(({ metadata }) => metadata.uid);
  await site.restartExtender();
  await site.expectSplit([4, 6]);
  for (const { metadata, status } of waiting.map((uid) => cluster.kubelet.pods.get(uid))) {
    const bound = status.conditions.find(({ type }) => type === 'PodScheduled').lastTransitionTime;
    const seconds = (Date.parse(bound) - Date.parse(metadata.creationTimestamp)) / 1000;
    t.ok(seconds >= 20, `bound after ${seconds} s`);
  }
});

t.test('without rebalance, growth fills the gap and spilled pods leave first', async (t) => {
  const site = await spilled(t);
  await site.scale(7);
  await site.expectSplit([4, 3]);
  await site.scale(10);
  await site.expectSplit([4, 6]);
  await site.setRoom('spot-0', 100);
  await site.scheduler.stop();
  await site.startScheduler();
  await site.scale(20);
  await site.expectSplit([14, 6]);
  t.equal(site.evictions, 0);
});

t.test('pods spilled to an entry of weight 0 leave first', async (t) => {
  const site = await Site.open(t, cluster, SHORT);
  await site.setPolicy('web', { spot: 1, 'on-demand': 0 }, spill());
  await site.api.create(deployment('web', 10));
  await site.expectSplit([4, 6]);
  await site.untilCosted(4);
  await site.scale(5);
  await site.expectSplit([4, 1]);
});

t.test('a replacement does not spill while we have not seen its predecessor go', async (t) => {
  const site = await Site.open(t, cluster, { groups: { spot: [7], 'on-demand': [100] } });
  await site.setPolicy('web', { spot: 7, 'on-demand': 3 }, spill());
  await site.api.create(deployment('web', 10));
  await site.expectSplit([7, 3]);
  await site.setRoom('spot-0', 100);
  site.proxy.watchDelayMs = 1500;
  const victim = site.pods().find((pod) => groupOf(pod) === 'on-demand');
  await site.api.delete('Pod', victim.metadata.name);
  await until('the pod to go', () => !cluster.kubelet.pods.has(victim.metadata.uid));
  await site.expectSplit([7, 3]);
});

t.test('rebalancing waits for room and for the budget, then moves one pod at a time', async (t) => {
  const site = await spilled(t, REBALANCE);
  const fewestReady = site.trackFewestReady();
  await rebalancing(site, /no room in spot \(1 node short of cpu\)/);
  await site.api.patch('Node', 'spot-0', { spec: { taints: [{ key: 'broken', effect: 'NoSchedule' }] } });
  await site.setRoom('spot-0', 100);
  await rebalancing(site, /tainted broken/);
  await site.api.patch('Node', 'spot-0', { spec: { taints: null, unschedulable: true } });
  await rebalancing(site, /cordoned/);
  const setReady = (status) =>
    site.api.patch('Node', 'spot-0', { status: { conditions: [{ type: 'Ready', status }] } }, '/status');
  await setReady('False');
  await site.api.patch('Node', 'spot-0', { spec: { unschedulable: false } });
  await rebalancing(site, /not Ready/);

  await plane.kubectl(
    'create',
    'pdb',
    'strict',
    '-n',
    site.namespace,
    '--selector=app=web',
    '--max-unavailable=0',
  );
  await setReady('True');
  t.match(await site.condition('Rebalancing', 'DisruptionBudget'), 'disruption budget strict');
  t.equal(site.evictions, 0);

  await site.api.delete('PodDisruptionBudget', 'strict');
  await site.expectSplit([7, 3]);
  await site.condition('Rebalancing', 'NothingToMove');
  t.equal(site.evictions, 3);
  t.equal(fewestReady(), 9);
  t.equal((await site.status()).rounds, undefined);
  t.match(
    await site.events('Evicted'),
    Array(3).fill({ message: /misplaced on on-demand, and spot is behind/ }),
  );
});

t.test('a replacement that lands wrong stops rebalancing, and a restart does not forget it', async (t) => {
  const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'rival' } } };
  const shy = template({
    spec: { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } },
  });
  const site = await spilled(t, REBALANCE, shy);
  await site.api.create(
    pod('rival', { metadata: { labels: { app: 'rival' } }, spec: { nodeName: 'spot-0' } }),
  );
  await site.setRoom('spot-0', 100);
  t.match(await site.condition('Rebalancing', 'BackingOff'), 'landed in the wrong place; the next try is at');
  await site.extender.process.stop();
  await site.api.patch('PropagationPolicy', 'web', { status: { conditions: null } }, '/status');
  await site.startExtender();
  await site.condition('Rebalancing', 'BackingOff');
  t.equal(site.evictions, 1);
});

t.test('pods that ask not to be evicted stay', async (t) => {
  const site = await spilled(
    t,
    REBALANCE,
    template({ metadata: { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } } }),
  );
  await site.setRoom('spot-0', 100);
  await site.condition('Rebalancing', 'Immovable');
  t.equal(site.evictions, 0);
});

t.test('forty spilled workloads and room for two make two evictions', async (t) => {
  const site = await Site.open(t, cluster, { groups: { spot: [0], 'on-demand': [100] } });
  await site.setPolicy(
    'all',
    { spot: 1, 'on-demand': 0 },
    merge(spill(), REBALANCE, selecting('Deployment')),
  );
  await site.api.createAll(Array.from({ length: 40 }, (_, i) => deployment(`app-${i}`, 1)));
  await site.expectSplit([0, 40]);
  await site.setRoom('spot-0', 2);
  await site.expectSplit([2, 38]);
  await rebalancing(site, /^(Deployment\/app-\d+: no room[^;]*; )+and 33 more$/, 'all');
  t.equal(site.evictions, 2);
});

t.test('a StatefulSet keeps each ordinal in its group through scaling and a rollout', async (t) => {
  const site = await Site.open(t, cluster);
  const seats = 'spot on-demand spot spot on-demand spot spot spot on-demand spot'.split(' ');
  await site.setPolicy('sets', undefined, selecting('StatefulSet'));
  for (const [name, podManagementPolicy, start] of [
    ['db', 'OrderedReady', 0],
    ['log', 'Parallel', 5],
  ]) {
    const groups = () =>
      seats.map(
        (_, i) =>
          site
            .pods(name)
            .filter(({ metadata }) => metadata.name === `${name}-${start + i}`)
            .map(groupOf)[0],
      );
    await site.api.create(
      workload('StatefulSet', name, 10, { spec: { podManagementPolicy, ordinals: { start } } }),
    );
    for (const [replicas, split] of [
      [10, [7, 3]],
      [3, [2, 1]],
      [10, [7, 3]],
    ]) {
      await site.scale(replicas, name, 'StatefulSet');
      await site.expectSplit(split, name);
    }
    t.same(groups(), seats);
    await site.roll('v2', name, 'StatefulSet');
    await untilEqual(
      'rolled pods',
      () => site.pods(name).filter(({ metadata }) => metadata.labels.version).length,
      10,
    );
    await site.expectSplit([7, 3], name);
    t.same(groups(), seats);
  }
  t.same(site.proxy.writes(/pod-deletion-cost/), []);
  await site.setPolicy('sets', { spot: 3, 'on-demand': 2 }, merge(REBALANCE, selecting('StatefulSet', 'db')));
  await site.expectSplit([6, 4], 'db');
  await site.condition('Balanced', 'Balanced', 'sets');
});

t.test('a pod tied by its volume runs there, is reported, and is never evicted', async (t) => {
  const site = await Site.open(t, cluster, { groups: { spot: [20], 'on-demand': [20], elsewhere: [20] } });
  await site.api.createAll([
    ...localVolume('one', 'on-demand-0', site.namespace),
    ...localVolume('two', 'elsewhere-0', site.namespace),
  ]);
  await site.setPolicy('web', undefined, REBALANCE);
  await site.setPolicy('db', undefined, merge(REBALANCE, selecting('StatefulSet', 'db')));
  await site.api.createAll([
    deployment('web', 1, template(mounting('one'))),
    workload('StatefulSet', 'db', 1, template(mounting('two'))),
  ]);
  await site.expectSplit([0, 1, 1]);
  for (const name of ['web', 'db']) {
    await site.condition('Rebalancing', 'Immovable', name);
    t.equal((await site.status(name)).misplaced, 1);
  }
  t.equal(site.evictions, 0);
});

t.test('a policy selects an owner of ReplicaSets whose kind is not watched', async (t) => {
  const site = await Site.open(t, cluster);
  const owner = await site.api.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'canary' } });
  await site.api.create(policy('web', undefined, selecting('ConfigMap', 'canary', 'v1')));
  await site.condition('Selecting', 'NoMatch');
  await site.api.create(workload('ReplicaSet', 'canary-1', 10, ownedBy(owner)));
  await site.expectSplit([7, 3]);
  await site.condition('Balanced', 'Balanced');
  await site.untilCosted(10);
  await site.scale(3, 'canary-1', 'ReplicaSet');
  await site.expectSplit([2, 1]);
});
