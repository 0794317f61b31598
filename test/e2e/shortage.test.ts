import t from 'tap';
import { evictionCases, SHORT, spilled } from '../support/cases/evicting.js';
import { E2eCluster, startSharedPlane } from '../support/e2e-cluster.js';
import {
  deployment,
  EVICT,
  localVolume,
  merge,
  mounting,
  ownedBy,
  policy,
  REBALANCE,
  selecting,
  spill,
  template,
  workload,
} from '../support/objects.js';
import { groupOf } from '../support/test-cluster.js';
import { untilEqual } from '../support/until.js';

const shared = await startSharedPlane(t);
const open = (t, options) => E2eCluster.open(t, shared, options);

evictionCases(t, open);

t.test('without rebalance, growth fills the gap and spilled pods leave first', async (t) => {
  const cluster = await spilled(await open(t, SHORT));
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
