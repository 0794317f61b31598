import t from 'tap';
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
  template,
  workload,
} from '../support/objects.js';
import { SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { pinOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

replacementCases(t, (t, options) => SimulatedPinningCluster.open(t, options));

t.test(
  'a pod that fits nowhere goes round the entries once, backs off, and takes room that appears',
  async (t) => {
    const cluster = await SimulatedPinningCluster.open(t, { groups: { a: [1], b: [1], c: [1] } });
    const seen = cluster.trackPods();
    await cluster.setPolicy('web', { a: 5, b: 3, c: 1 }, merge(PINNING, spill(1)));
    const containers = [{ name: 'main', image: 'app', resources: { requests: { cpu: '50' } } }];
    await cluster.api.create(deployment('web', 1, template({ spec: { containers } })));
    t.match(
      await cluster.condition('Scheduled', 'BackingOff'),
      'no node of a, b, c took its pods; backing off until',
    );
    await cluster.restartExtender();
    t.match(
      await cluster.command('explain', cluster.pods()[0].metadata.name),
      'No other entry took its pods either',
    );
    t.same([...seen.values()].map(pinOf), ['a', 'b', 'c']);
    await cluster.setRoom('b-0', 50);
    await cluster.expectSplit([0, 1, 0]);
    t.same([...seen.values()].map(pinOf), ['a', 'b', 'c', 'b']);
    await cluster.condition('Scheduled', 'Scheduled');
  },
);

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
  t.match(await cluster.condition('Scheduled', 'PodsGated'), 'its seat is in spot, which is missing');
  await cluster.api.create(nodeGroup('spot'));
  await cluster.expectSplit([7, 3]);
  t.equal(cluster.evictions, 0);
});

t.test('a pod that fits nowhere is tried ever more rarely, down to a round an hour', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, { groups: { spot: [0], 'on-demand': [0] } });
  await cluster.setPolicy('web', undefined, merge(PINNING, spill(1)));
  await cluster.api.create(deployment('web', 1));
  const minutes = [];
  for (let failures = 1; failures <= 6; failures++) {
    const read = async () => (await cluster.status()).shortages?.find((one) => one.failures === failures);
    const { retryAt } = await until(`round ${failures}`, read, 2 * 3_600_000);
    minutes.push(Math.round((Date.parse(retryAt) - cluster.shared.plane.clock.now()) / 60_000));
  }
  t.same(minutes, [5, 10, 20, 40, 60, 60]);
  t.equal(cluster.evictions, 6);
});
