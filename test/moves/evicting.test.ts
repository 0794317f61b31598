import t from 'tap';
import { evictionCases, rebalancing, SHORT, spilled } from '../support/cases/evicting.js';
import {
  avoiding,
  deployment,
  EVICT,
  merge,
  pod,
  REBALANCE,
  selecting,
  spill,
  template,
  workload,
} from '../support/objects.js';
import { SimulatedCluster } from '../support/simulated/cluster.js';
import { groupOf } from '../support/test-cluster.js';

const open = (t, options) => SimulatedCluster.open(t, options);

evictionCases(t, open);

t.test('a replacement that lands wrong stops rebalancing, and a restart does not forget it', async (t) => {
  const cluster = await spilled(await open(t, SHORT), EVICT, avoiding({ role: 'rival' }));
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
    await open(t, SHORT),
    REBALANCE,
    template({ metadata: { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } } }),
  );
  await cluster.setRoom('spot-0', 100);
  await cluster.condition('Rebalancing', 'Immovable');
  t.equal(cluster.evictions, 0);
});

t.test('forty spilled workloads and room for two make two evictions', async (t) => {
  const cluster = await SimulatedCluster.open(t, { groups: { spot: [0], 'on-demand': [100] } });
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

t.test('ordinals that must pass through an entry at its maximum make room there first', async (t) => {
  const cluster = await SimulatedCluster.open(t, { groups: { a: [9], b: [9], c: [9] } });
  const groupOfOrdinal = () =>
    ['db-0', 'db-1', 'db-2', 'db-3'].map((name) =>
      groupOf(cluster.pods().find((one) => one.metadata.name === name)),
    );
  await cluster.setPolicy('web', { a: 4, b: 2, c: 1 }, selecting('StatefulSet'));
  await cluster.api.create(workload('StatefulSet', 'db', 4));
  await cluster.expectSplit([2, 1, 1]);
  t.same(groupOfOrdinal(), ['a', 'b', 'a', 'c']);
  let mostInB = 0;
  cluster.shared.kubelet.observers.add(
    () => (mostInB = Math.max(mostInB, cluster.pods().filter((one) => groupOf(one) === 'b').length)),
  );
  await cluster.setPolicy(
    'web',
    { b: { weight: 9, maxReplicas: 1 }, c: 4, a: 2 },
    merge(selecting('StatefulSet'), REBALANCE),
  );
  await cluster.expectSplit([1, 1, 2]);
  t.same([groupOfOrdinal(), mostInB], [['b', 'c', 'a', 'c'], 1]);
});
