/** Run on both control planes. */
import type { Test } from 'tap';
import { Autoscaler } from '../autoscaler.js';
import { MoveScene } from '../move-scene.js';
import { deployment, merge, node, spill } from '../objects.js';

export function probeCases(t: Test, open): void {
  t.test('spilled pods return to a group without nodes once the autoscaler can add them', async (t) => {
    const scene = await MoveScene.beside(t, await open(t), {
      spot: [],
      spec: merge(spill(1), { rebalance: { retryAfterSeconds: 1 } }),
    });
    await scene.run(deployment('web', 10), [7, 3]);
    t.match(await scene.phase('Scheduling'), { probe: true, nodeGroupNames: [scene.spot] });
    const autoscaler = new Autoscaler(scene, [node(scene.spot, scene.spot, 3)]);
    await scene.expectSettled([7, 3], 10).finally(() => autoscaler.stop());
    t.equal(autoscaler.added.length, 3);
  });
}
