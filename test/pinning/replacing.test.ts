import t from 'tap';
import { pinsOf } from '../../src/seats/pins.js';
import { replacementCases } from '../support/cases/replacing.js';
import {
  deployment,
  merge,
  node,
  nodeGroup,
  PINNING,
  selecting,
  spill,
  SPOT_TAINT,
  workload,
} from '../support/objects.js';
import { SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { fallbackOf, pinOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

replacementCases(t, (t, options) => SimulatedPinningCluster.open(t, options));

t.test('a pod that fits nowhere is replaced once, and takes room that appears with no leader', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, { groups: { a: [0], b: [0], c: [0] } });
  const seen = cluster.trackPods();
  await cluster.setPolicy('web', { a: 5, b: 3, c: 1 }, merge(PINNING, spill(1)));
  await cluster.api.create(deployment('web', 1));
  await cluster.pass(3 * 3_600_000);
  t.same(
    [...seen.values()].map((one) => [pinOf(one), fallbackOf(one)]),
    [
      ['a', undefined],
      ['b', 'c,a'],
    ],
  );
  t.equal((await cluster.status()).failedPins, undefined, 'the failure is forgotten');
  t.match(
    await cluster.command('explain', cluster.pods()[0].metadata.name),
    /pinned to b, with a fallback to c, a, where no node .* It takes the first room that comes/,
  );
  await cluster.extender.stop();
  await cluster.setRoom('a-0', 1);
  await cluster.expectSplit([1, 0, 0]);
});

t.test("a StatefulSet's pod spills, within the maximum that other ordinals need", async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, { groups: { spot: [1], 'on-demand': [100] } });
  await cluster.setPolicy(
    'db',
    { spot: 7, 'on-demand': { weight: 3, maxReplicas: 3 } },
    merge(PINNING, spill(1), selecting('StatefulSet', 'db')),
  );
  await cluster.api.create(workload('StatefulSet', 'db', 5, { spec: { podManagementPolicy: 'Parallel' } }));
  await cluster.expectSplit([1, 3, 1]);
  const waiting = () => cluster.pods().filter(({ spec }) => !spec.nodeName);
  await untilEqual('the pins of waiting pods', () => waiting().map(pinOf), ['spot']);
  t.equal(cluster.evictions, 1);
});

t.test('pods that an edit has left with a wrong pin are replaced', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, { groups: { spot: [], 'on-demand': [100] } });
  await cluster.setPolicy('web', undefined, PINNING);
  await cluster.api.create(deployment('web', 10));
  await cluster.refusals(7);
  t.match(await cluster.condition('Scheduled', 'PodsWaiting'), 'waiting for spot');
  await cluster.setPolicy('web', { spot: 0, 'on-demand': 1 });
  await cluster.expectSplit([0, 10]);
  await untilEqual('replacements', () => cluster.metric('replacements_total'), 7);
  t.match((await cluster.events('Replaced'))[0].message, 'which had no node: its pin to spot is out of date');

  // A toleration was forgotten.
  await cluster.api.create(node('spot-0', 'spot', 3, { spec: { taints: [SPOT_TAINT] } }));
  await cluster.setPolicy('web', { spot: 1, 'on-demand': 0 });
  await cluster.scale(15);
  await cluster.refusals(5);
  await cluster.api.patch('NodeGroup', 'spot', { spec: { podOverrides: { tolerations: [SPOT_TAINT] } } });
  await cluster.expectSplit([3, 10, 2]);

  await cluster.api.delete('PropagationPolicy', 'web');
  await cluster.expectSplit([3, 12]);
});

t.test('pods wait gated for a node group that is created late', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t);
  await cluster.api.delete('NodeGroup', 'spot');
  await cluster.setPolicy('web', undefined, PINNING);
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([0, 3, 7]);
  t.match(await cluster.condition('Scheduled', 'PodsGated'), 'it belongs in spot, which is missing');
  await cluster.api.create(nodeGroup('spot'));
  await cluster.expectSplit([7, 3]);
  t.equal(cluster.evictions, 0);
});

t.test('entries that cannot share a pin are tried in turn, and then again every five minutes', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, { groups: { a: [0], b: [0], c: [0] } });
  for (const name of 'abc')
    await cluster.api.patch('NodeGroup', name, { spec: { podOverrides: { imageRegistry: `${name}.test` } } });
  const seen = cluster.trackPods();
  const tries = () => [...seen.values()].map(pinOf).join('');
  await cluster.setPolicy('web', { a: 5, b: 3, c: 1 }, merge(PINNING, spill(1)));
  await cluster.api.create(deployment('web', 1));
  await cluster.pass(4 * 60_000);
  t.equal(tries(), 'abc');
  await cluster.restartExtender();
  await cluster.pass(7 * 60_000);
  t.equal(tries(), 'abcab');
  await cluster.setRoom('a-0', 1);
  await untilEqual('the split', () => cluster.split(), [1, 0, 0], 2000);
  t.match(cluster.pods()[0].spec.containers[0].image, /^a\.test\//);
});

t.test(
  'what 0.3.0 stored of its tried pins spares the next pods their try, and is then removed',
  async (t) => {
    const cluster = await SimulatedPinningCluster.open(t, { groups: { spot: [], 'on-demand': [100] } });
    await cluster.setPolicy('web', { spot: 1, 'on-demand': 0 }, merge(PINNING, spill(300)));
    await cluster.extender.stop();
    const [{ hash }] = pinsOf([{ name: 'spot', spec: nodeGroup('spot').spec }], false, String);
    const updatedAt = new Date(cluster.shared.plane.clock.now() - 60_000).toISOString();
    const tried = [{ nodeGroupNames: ['spot'], pinHash: hash, full: true, refused: true }];
    const shortages = [{ workload: 'Deployment/web', revisionUID: 'old', updatedAt, tried, failures: 0 }];
    await cluster.api.patch('PropagationPolicy', 'web', { status: { shortages } }, '/status');
    await cluster.startExtender();
    await until('the old field to go', async () => !(await cluster.status()).shortages);
    t.match((await cluster.status()).failedPins, [
      { pinHash: hash, reason: 'AutoscalerRefused', at: updatedAt },
    ]);
    await cluster.api.create(deployment('web', 3));
    await cluster.expectSplit([0, 3], 'web', 3000);
    t.equal(cluster.evictions, 0);
  },
);
