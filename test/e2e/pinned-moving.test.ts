import t from 'tap';
import { Autoscaler } from '../support/autoscaler.js';
import { interruptMoves, killInEachPhase } from '../support/interrupted-moves.js';
import { isReleased, MoveScene } from '../support/move-scene.js';
import { deployment, merge, node, spill } from '../support/objects.js';
import { PinningCluster, startPinningPlane } from '../support/pinning-cluster.js';
import { until } from '../support/until.js';

const shared = await startPinningPlane(t);
const host = await PinningCluster.open(t, shared, { groups: {} });

t.test('probes, and surges that are cut short', async (t) => {
  t.setTimeout(0);
  t.jobs = 4;

  t.test(
    'forty workloads send one probe at a time to a group that cannot grow, ever more rarely',
    async (t) => {
      const spec = merge(spill(1), { rebalance: { retryAfterSeconds: 3 } });
      const scene = await MoveScene.beside(t, host, { spot: [], spec });
      await scene.run(Array.from({ length: 40 }, (_, index) => deployment(`app-${index}`, 1)));
      let most = 0;
      const probes = new Map();
      shared.kubelet.observers.add(() => {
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

  t.test('spilled pods return to a group without nodes once the autoscaler can add them', async (t) => {
    const scene = await MoveScene.beside(t, host, {
      spot: [],
      spec: merge(spill(1), { rebalance: { retryAfterSeconds: 1 } }),
    });
    await scene.run(deployment('web', 10), [7, 3]);
    t.match(await scene.phase('Scheduling'), { probe: true, nodeGroupNames: [scene.spot] });
    const autoscaler = new Autoscaler(scene, [node(scene.spot, scene.spot, 3)]);
    await scene.expectSettled([7, 3], 10).finally(() => autoscaler.stop());
    t.equal(autoscaler.added.length, 3);
  });

  t.test('explain says of a probe that nothing is missing', async (t) => {
    const scene = await MoveScene.beside(t, host, { spot: [] });
    await scene.run(deployment('web', 1));
    await scene.weigh(1, 0);
    const { pod } = await scene.phase('Scheduling');
    await scene.refusals(1);
    const { metadata } = scene.pods().find(({ spec }) => !spec.nodeName);
    t.match(
      await scene.command('explain', metadata.name),
      new RegExp(
        `as a probe \\(Scheduling\\).* undone in [45]m.*Nothing is missing meanwhile: ${pod} serves`,
      ),
    );
    t.equal(scene.fewestAvailable(), 1);
  });

  interruptMoves(t, host);
});

t.test('a new leader ends a move in any phase', (t) => killInEachPhase(t, host));
