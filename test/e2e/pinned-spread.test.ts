/** A hard topology spread under pins. The cases run side by side, each with a topology key of its own. */
import t from 'tap';
import { MoveScene } from '../support/move-scene.js';
import {
  deployment,
  GATED,
  merge,
  node,
  spill,
  SPOT_TAINT,
  spreading,
  template,
} from '../support/objects.js';
import { PinningCluster, startPinningPlane } from '../support/pinning-cluster.js';
import { pinOf } from '../support/test-cluster.js';
import { until } from '../support/until.js';

const shared = await startPinningPlane(t);
const host = await PinningCluster.open(t, shared, { groups: {} });
t.jobs = 8;

/** A node's number is its zone. With `barred`, there is a fourth zone, which the pods' own selector rules out. */
async function zoned(t, { spot = 3, spec = spill(300), barred = false } = {}) {
  const scene = await MoveScene.beside(t, host, { spot: [], onDemand: [], spec });
  const key = `${scene.namespace}-zone`;
  const inZone = (group, zone, pool = 'main') =>
    node(`${group}-${zone}`, group, 100, { metadata: { labels: { [key]: `z${zone}`, pool } } });
  await scene.api.createAll([
    ...[0, 1, 2].slice(0, spot).map((zone) => inZone(scene.spot, zone)),
    ...[0, 1, 2].map((zone) => inZone(scene.onDemand, zone)),
    ...(barred ? [inZone(scene.onDemand, 3, 'other')] : []),
  ]);
  await until(
    'the nodes to be seen',
    async () => (await scene.api.get('NodeGroup', scene.onDemand)).status?.nodeCount === 3 + barred,
  );
  const selector = barred ? { spec: { nodeSelector: { pool: 'main' } } } : {};
  const app = (name, replicas, more = {}, ofPod = {}) =>
    deployment(
      name,
      replicas,
      template(merge(spreading(name, { topologyKey: key, ...more }), selector, ofPod)),
    );
  const zones = (name) =>
    [0, 1, 2]
      .map((zone) => scene.pods(name).filter(({ spec }) => spec.nodeName?.endsWith(`-${zone}`)).length)
      .sort();
  const weigh = (...weights) =>
    scene.weigh(...weights, { resourceSelectors: [{ apiVersion: 'apps/v1', kind: 'Deployment' }] });
  return { scene, app, zones, weigh };
}

for (const [what, options, more, ofPod] of [
  ['', {}],
  [' that also have a selector against a fourth zone', { barred: true }],
  [' whose template has our gate', {}, {}, GATED],
  [' that honour the taint of spot', {}, { nodeTaintsPolicy: 'Honor' }],
]) {
  t.test(`the spread and the split both hold, also through moves, for small services${what}`, async (t) => {
    const { scene, app, zones, weigh } = await zoned(t, options);
    if (more?.nodeTaintsPolicy) {
      for (const zone of [0, 1, 2])
        await scene.api.patch('Node', `${scene.spot}-${zone}`, { spec: { taints: [SPOT_TAINT] } });
      await scene.api.patch('NodeGroup', scene.spot, {
        spec: { podOverrides: { tolerations: [SPOT_TAINT] } },
      });
    }
    const sizes = { a: 2, b: 2, c: 2, d: 3, e: 3, f: 4 };
    const expect = async (splits) => {
      const read = () => Object.entries(sizes).map(([name]) => scene.split(name));
      await scene.untilPodsSteady(
        'the splits',
        read,
        Object.values(sizes).map((size) => splits[size]),
      );
      const even = { 2: [0, 1, 1], 3: [1, 1, 1], 4: [1, 1, 2] };
      t.same(
        Object.keys(sizes).map(zones),
        Object.values(sizes).map((size) => even[size]),
      );
    };
    await weigh(7, 3);
    await scene.api.createAll(Object.entries(sizes).map(([name, size]) => app(name, size, more, ofPod)));
    await expect({ 2: [1, 1], 3: [2, 1], 4: [3, 1] });
    await weigh(1, 0);
    await expect({ 2: [2, 0], 3: [3, 0], 4: [4, 0] });
    t.same(await scene.events('MoveFailed'), []);
  });
}

for (const [mode, spec] of Object.entries({ Spill: spill(300), Wait: {} })) {
  t.test(
    `with minDomains 3 and spot in two zones, all run at the split under ${mode}, and roll`,
    async (t) => {
      const { scene, app, zones, weigh } = await zoned(t, { spot: 2, spec });
      await weigh(7, 3);
      await scene.api.create(app('web', 9, { minDomains: 3, matchLabelKeys: ['pod-template-hash'] }));
      await scene.expectSplit([6, 3]);
      await scene.roll('v2');
      await scene.untilRolledOut();
      await scene.expectSplit([6, 3]);
      t.same(zones('web'), [3, 3, 3]);
    },
  );
}

t.test('where no pin can keep minDomains, pods run without one under Spill', async (t) => {
  const { scene, app, zones, weigh } = await zoned(t, { spot: 2, barred: true });
  await weigh(7, 3);
  await scene.api.create(app('web', 9, { minDomains: 3 }));
  await scene.untilPodsSteady('the zones', () => zones('web'), [3, 3, 3]);
  t.same(scene.pods().filter(pinOf), []);
  t.match(await scene.condition('Scheduled', 'SpreadNarrowed'), /without a pin, because .*minDomains 3/);
});

t.test('where no pin can keep minDomains, status names it under Wait', async (t) => {
  const { scene, app, weigh } = await zoned(t, { spot: 2, barred: true, spec: {} });
  await weigh(7, 3);
  await scene.api.create(app('web', 9, { minDomains: 3 }));
  await scene.expectSplit([2, 3, 4]);
  const isNamed = async () =>
    /minDomains 3\) counts only the 2 domains/.test(await scene.condition('Scheduled', 'PodsWaiting'));
  t.ok(await until('the status to name minDomains', isNamed));
});
