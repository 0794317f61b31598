/** Pods for which no group has a node, or whose shape does not tell all that they need. */
import t from 'tap';
import { ALL_SPOT, app, Drought, MINUTE, NO_NODES, README_POLICY, selected } from '../support/drought.js';
import {
  avoiding,
  deployment,
  isIn,
  localVolume,
  merge,
  mounting,
  node,
  template,
  workload,
} from '../support/objects.js';
import { SimulatedPinningCluster } from '../support/simulated/cluster.js';

const APART = avoiding({ app: 'web' });

async function open(t, groups, options) {
  const cluster = await SimulatedPinningCluster.open(t, { groups });
  return { cluster, drought: await Drought.over(t, cluster, { scanMs: 2000, ...options }) };
}

function volumeIn(zone, claim, namespace) {
  const [volume, claimed] = localVolume(claim, 'any', namespace);
  volume.spec.nodeAffinity.required.nodeSelectorTerms = [{ matchExpressions: [isIn('zone', zone)] }];
  return [volume, claimed];
}

t.test("a pod spills to an entry that has nodes, but none yet in its volume's zone", async (t) => {
  const { cluster, drought } = await open(t, NO_NODES.groups, { weights: ALL_SPOT });
  for (const pool of drought.pools) pool.metadata.labels.zone = 'b';
  // It is full, since the scheduler of these tests knows nothing of volumes.
  await cluster.api.create(node('on-demand-0', 'on-demand', 0, { metadata: { labels: { zone: 'a' } } }));
  await cluster.api.createAll(volumeIn('b', 'data', cluster.namespace));
  await drought.run(selected(workload('StatefulSet', 'db', 1, template(mounting('data')))));
  t.ok((await drought.timeUntilReady({ db: 1 }, () => drought.reclaim())) < 15);
});

t.test("a StatefulSet's pod returns although its siblings' zone has no spot", async (t) => {
  const zones = ['a', ...Array(5).fill('b')];
  const { cluster, drought } = await open(t, NO_NODES.groups, { weights: { spot: 0, 'on-demand': 1 } });
  drought.pools[0].metadata.labels.zone = 'a';
  // Each pod gets a claim of its own, and a selector for the scheduler, which knows nothing of volumes.
  cluster.shared.plane.server.admission.add((pod) => {
    const zone = zones[pod.metadata.name.split('db-')[1]];
    return zone ? merge(pod, mounting(pod.metadata.name), { spec: { nodeSelector: { zone } } }) : pod;
  });
  await cluster.api.createAll([
    ...['a', 'b'].map((zone, index) =>
      node(`on-demand-${index}`, 'on-demand', 9, { metadata: { labels: { zone } } }),
    ),
    ...zones.flatMap((zone, ordinal) => volumeIn(zone, `db-${ordinal}`, cluster.namespace)),
  ]);
  await drought.run(selected(workload('StatefulSet', 'db', 6)));
  const staticWeightList = [{ nodeGroupNames: ['spot'], weight: 1 }];
  await cluster.api.patch('PropagationPolicy', 'web', { spec: { placement: { staticWeightList } } });
  await cluster.expectSplit([1, 5]);
});

for (const group of ['spot', 'on-demand'])
  t.test(`a pod with anti-affinity follows the first new node of ${group}`, async (t) => {
    const { cluster, drought } = await open(t, { spot: [4, 4], 'on-demand': [4, 4] });
    drought.autoscaler.dry.add('spot').add('on-demand');
    await drought.run(app('web', 4, APART));
    await cluster.scale(5);
    await cluster.pass(16 * MINUTE);
    const seconds = await drought.timeUntilReady({ web: 5 }, async () =>
      drought.autoscaler.dry.delete(group),
    );
    t.ok(seconds < 20, `${seconds} s`);
  });

t.test('a rollout with anti-affinity finds the one node that it frees', async (t) => {
  const { cluster, drought } = await open(
    t,
    { spot: [4, 4, 4], 'on-demand': [4, 4, 4] },
    { spec: { rebalance: null } },
  );
  drought.autoscaler.dry.add('spot').add('on-demand');
  await drought.run(
    app(
      'web',
      6,
      merge(APART, { spec: { strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } } } }),
    ),
  );
  const seconds = await drought.timeUntilReady({}, () =>
    cluster.roll('v2').then(() => cluster.untilRolledOut()),
  );
  t.ok(seconds < 40, `${seconds} s`);
});

t.test('when every group is short, a pod goes where it can preempt', async (t) => {
  const { cluster, drought } = await open(t, { spot: [8], 'on-demand': [2] });
  await drought.setDry('spot', 'on-demand');
  await drought.run(app('batch', 10));
  await drought.removeNodes();
  await cluster.setPolicy('first', ALL_SPOT, README_POLICY);
  t.ok((await drought.run(deployment('first', 1, template({ spec: { priority: 1000 } })))) < 5);
  t.same(cluster.split('first'), [0, 1]);
});

t.test('a pod that can use no node has none bought for it', async (t) => {
  const { cluster, drought } = await open(t, NO_NODES.groups, { scanMs: 10_000 });
  await cluster.api.create(app('stuck', 1, template({ spec: { affinity: { podAffinity: {} } } })));
  const bought = [];
  for (let step = 0; step < 40; step++) {
    await cluster.pass(4 * MINUTE);
    for (const group of ['spot', 'on-demand']) await drought.removeNodes(group);
    bought.push(drought.autoscaler.added.length);
  }
  t.same([bought.at(-1), cluster.evictions], [0, 1]);
});

t.test('workloads that fit nowhere hardly delay one that is down', async (t) => {
  const { cluster, drought } = await open(t, NO_NODES.groups, { weights: ALL_SPOT, scanMs: 1000 });
  await drought.run(app('web', 4));
  await cluster.api.createAll(
    Array.from({ length: 5 }, (_, index) =>
      app(`typo-${index}`, 1, template({ spec: { nodeSelector: { [`typo-${index}`]: 'x' } } })),
    ),
  );
  drought.autoscaler.dry.add('on-demand');
  await drought.reclaim();
  await cluster.pass(MINUTE);
  const seconds = await drought.timeUntilReady({ web: 4 }, async () => drought.autoscaler.dry.delete('spot'));
  t.ok(seconds < 25, `${seconds} s`);
});

for (const group of ['spot', 'on-demand'])
  t.test(`a workload that has no pod left follows the first node of ${group}, with no probe`, async (t) => {
    const { cluster, drought } = await open(t, NO_NODES.groups, { weights: ALL_SPOT });
    await drought.run(app('web', 4));
    drought.autoscaler.dry.add('on-demand');
    await drought.reclaim();
    await cluster.pass(4 * MINUTE);
    t.equal(drought.probes.size, 0);
    await cluster.pass(12 * MINUTE);
    const seconds = await drought.timeUntilReady({ web: 4 }, async () =>
      drought.autoscaler.dry.delete(group),
    );
    t.ok(seconds < 16, `${seconds} s`);
  });
