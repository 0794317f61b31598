import t from 'tap';
import { E2eCluster, startSharedPlane } from '../support/e2e-cluster.js';
import {
  deployment,
  EVICT,
  merge,
  node,
  REBALANCE,
  selecting,
  spill,
  spreading,
  template,
  workload,
} from '../support/objects.js';
import { cli } from '../support/processes.js';
import { groupOf } from '../support/test-cluster.js';
import { until } from '../support/until.js';

const shared = await startSharedPlane(t);
const ZONES = 'abc';
const spread = (app = 'web', more = {}) => template(spreading(app, more));

/** A node's number is its zone: on-demand is in a, b and c, and spot in a and b. */
async function zoned(t, spotRoom = 100) {
  const cluster = await E2eCluster.open(t, shared, { groups: { spot: [], 'on-demand': [] }, bare: true });
  const inZone = (group, room) => (zone, i) =>
    node(`${group}-${i}`, group, room, { metadata: { labels: { zone } } });
  await cluster.api.createAll([
    ...[...'ab'].map(inZone('spot', spotRoom)),
    ...[...ZONES].map(inZone('on-demand', 100)),
  ]);
  await Promise.all([cluster.startExtender(), cluster.startScheduler()]);
  return cluster;
}

const zonesOf = (pods) =>
  [...ZONES].map((_, i) => pods.filter(({ spec }) => spec.nodeName?.endsWith(`-${i}`)).length);
const onDemandZones = (cluster, app) =>
  zonesOf(cluster.pods(app).filter((pod) => groupOf(pod) === 'on-demand'));

t.test('on-demand takes the zone that spot lacks, in bursts and in a StatefulSet', async (t) => {
  const cluster = await zoned(t);
  await cluster.setPolicy('web', undefined, selecting('Deployment'));
  await cluster.setPolicy('db', undefined, selecting('StatefulSet'));
  await cluster.setPolicy('large', { spot: 2, 'on-demand': 1 });
  const apps = ['web', 'api', 'cart'];
  await cluster.api.createAll([
    ...apps.map((app) => deployment(app, 10, spread(app))),
    workload('StatefulSet', 'db', 10, spread('db')),
    deployment('large', 60, spread('large')),
  ]);
  for (const app of [...apps, 'db']) {
    await cluster.expectSplit([7, 3], app);
    t.same(onDemandZones(cluster, app), [0, 0, 3]);
  }
  await cluster.expectSplit([40, 20], 'large');
  await cluster.scale(3);
  await cluster.expectSplit([2, 1], 'web');
  await cluster.scale(12);
  await cluster.expectSplit([8, 4], 'web');
});

t.test('a rollout under the spread finishes at the split, whichever revisions it counts', async (t) => {
  const cluster = await zoned(t);
  await cluster.setPolicy('web', undefined, selecting('Deployment'));
  const constraints = { web: {}, api: { matchLabelKeys: ['pod-template-hash'] } };
  for (const [app, more] of Object.entries(constraints)) {
    await cluster.api.create(deployment(app, 10, spread(app, more)));
    await cluster.expectSplit([7, 3], app);
    await until('the costs', () => cluster.pods(app).every(({ metadata }) => metadata.annotations));
    await cluster.roll('v2', app);
    await cluster.untilRolledOut(app);
    await cluster.expectSplit([7, 3], app);
  }
  t.same(onDemandZones(cluster, 'api'), [0, 0, 3]);
});

t.test('if no layout meets both, as many run as can, and status and explain name the spread', async (t) => {
  const cluster = await zoned(t);
  await cluster.setPolicy('web', { spot: 9, 'on-demand': 1 });
  await cluster.api.create(deployment('web', 10, spread()));
  await cluster.expectSplit([4, 1, 5]);
  const why = 'its topology spread over zone (maxSkew 1) allows only c, where there is no room in spot';
  await until('the status to name the spread', async () =>
    (await cluster.condition('Scheduled', 'PodsWaiting')).includes(why),
  );
  const { name } = cluster.pods().find(({ spec }) => !spec.nodeName).metadata;
  const { stdout } = await cli([
    'explain',
    name,
    '--kubeconfig',
    shared.plane.kubeconfig,
    '-n',
    cluster.namespace,
  ]);
  t.match(stdout.replace(/\s+/g, ' '), why);
});

for (const [strategy, spec, fewest] of [
  ['surges', REBALANCE, 10],
  ['evictions', EVICT, 9],
]) {
  t.test(`${strategy} bring spilled pods back and keep the spread`, async (t) => {
    const cluster = await zoned(t, 2);
    await cluster.setPolicy('web', undefined, merge(spill(), spec));
    await cluster.api.create(deployment('web', 10, spread()));
    await cluster.expectSplit([4, 6]);
    const fewestAvailable = cluster.trackFewestAvailable();
    for (const name of ['spot-0', 'spot-1']) await cluster.setRoom(name, 100);
    await cluster.expectSplit([7, 3]);
    t.same(
      [zonesOf(cluster.pods()).sort(), onDemandZones(cluster)],
      [
        [3, 3, 4],
        [0, 0, 3],
      ],
    );
    t.same([fewestAvailable(), cluster.evictions, await cluster.events('MoveFailed')], [fewest, 3, []]);
  });
}
