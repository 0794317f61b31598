import t from 'tap';
import { Autoscaler } from '../support/autoscaler.js';
import { interruptMoves, killInEachPhase } from '../support/cases/interrupted-moves.js';
import { probeCases } from '../support/cases/probing.js';
import { isReleased, MoveScene } from '../support/move-scene.js';
import { deployment, merge, node, PINNING, spill, SPOT_TAINT } from '../support/objects.js';
import { SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { until } from '../support/until.js';

const open = (t) => SimulatedPinningCluster.open(t, { groups: {} });

probeCases(t, open);
interruptMoves(t, open);

t.test('a new leader ends a move in any phase', async (t) => killInEachPhase(t, await open(t)));

t.test(
  'forty workloads send one probe at a time to a group that cannot grow, ever more rarely',
  async (t) => {
    const spec = merge(spill(1), { rebalance: { retryAfterSeconds: 3 } });
    const scene = await MoveScene.beside(t, await open(t), { spot: [], spec });
    await scene.run(Array.from({ length: 40 }, (_, index) => deployment(`app-${index}`, 1)));
    let most = 0;
    const probes = new Map();
    scene.shared.kubelet.observers.add(() => {
      const released = scene.pods().filter(isReleased);
      most = Math.max(most, released.length, scene.pods().length - 40);
      for (const { metadata } of released)
        probes.set(metadata.labels.app, JSON.parse(metadata.annotations['kube-apportion/move']).startedAt);
    });
    await scene.weigh(7, 3);
    for (const [failures, seconds] of [
      [1, 3],
      [2, 6],
    ]) {
      const { startedAt, retryAt } = await until(`failure ${failures}`, async () => {
        const { probe } = (await scene.api.get('NodeGroup', scene.spot)).status;
        return probe?.failures === failures && probe;
      });
      t.ok(Date.parse(retryAt) - Date.parse(startedAt) >= (30 + seconds) * 1000);
      const next = await until("another workload's probe", () => [...probes.values()][failures]);
      t.ok(next >= retryAt, `the next probe waited ${seconds} s`);
    }
    t.equal(most, 1);
    t.equal(scene.evictions, 0);

    const autoscaler = new Autoscaler(scene, [node(scene.spot, scene.spot, 40)]);
    await scene.expectSettled([40, 0], 40).finally(() => autoscaler.stop());
    t.equal((await scene.api.get('NodeGroup', scene.spot)).status.probe, undefined);
  },
);

t.test('explain says of a probe that nothing is missing', async (t) => {
  const scene = await MoveScene.beside(t, await open(t), { spot: [] });
  await scene.run(deployment('web', 1));
  await scene.weigh(1, 0);
  const { pod } = await scene.phase('Scheduling');
  await scene.refusals(1);
  const { metadata } = scene.pods().find(({ spec }) => !spec.nodeName);
  t.match(
    await scene.command('explain', metadata.name),
    new RegExp(`as a probe \\(Scheduling\\).* undone in [45]m.*Nothing is missing meanwhile: ${pod} serves`),
  );
  t.equal(scene.fewestAvailable(), 1);
});

for (const strategy of ['Evict', 'Surge'])
  t.test(
    `${strategy} judges a replacement by the template and the target, not by the old pod's pin`,
    async (t) => {
      const cluster = await SimulatedPinningCluster.open(t, {
        groups: { a: [0], b: [], c: [100] },
        flags: ['--scheduler-name=kube-apportion'],
      });
      await cluster.api.patch('NodeGroup', 'b', { spec: { podOverrides: { tolerations: [SPOT_TAINT] } } });
      await cluster.api.create(node('b-0', 'b', 100, { spec: { taints: [SPOT_TAINT] } }));
      await cluster.setPolicy('web', { c: 1 }, PINNING);
      await cluster.api.create(deployment('web', 10));
      await cluster.expectSplit([0, 0, 10]);
      // The lowest vacant seat is in a, which has no room. A replacement must not be pinned there.
      const fewestAvailable = cluster.trackFewestAvailable();
      await cluster.setPolicy('web', { a: 5, b: 3, c: 2 }, { rebalance: { strategy } });
      if (strategy === 'Evict') {
        await cluster.expectSplit([0, 3, 7]);
        t.match(await cluster.condition('Rebalancing', 'NoRoom'), 'no room in a (1 node short of cpu)');
      } else {
        await until('a probe', async () => (await cluster.status()).moves[0].probe);
        await cluster.expectSplit([0, 3, 7, 1]);
      }
      t.equal(cluster.evictions, 3);
      t.equal(fewestAvailable(), strategy === 'Evict' ? 9 : 10);
    },
  );
