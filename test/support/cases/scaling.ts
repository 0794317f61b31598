/** Run on both control planes. */
import type { Test } from 'tap';
import { deployment, node } from '../objects.js';
import { untilEqual } from '../until.js';

export const COST = 'controller.kubernetes.io/pod-deletion-cost';
export const costs = (cluster) =>
  cluster
    .pods()
    .map(({ metadata }) => Number(metadata.annotations?.[COST]))
    .sort((a, b) => b - a);
export const seated = (count) => Array.from({ length: count }, (_, i) => 1e6 - i - 1);
export const scaleTo = async (cluster, replicas, split) => {
  await cluster.scale(replicas);
  await cluster.expectSplit(split, 'web');
  await untilEqual('the costs', () => costs(cluster), seated(replicas));
};

export function scalingCases(t: Test, open): void {
  t.test('scaling keeps the split without an eviction', async (t) => {
    const cluster = await open(t);
    await cluster.setPolicy('web');
    await cluster.api.create(deployment('web', 0));
    for (const [replicas, split] of [
      [20, [14, 6]],
      [10, [7, 3]],
      [3, [2, 1]],
      [20, [14, 6]],
    ])
      await scaleTo(cluster, replicas, split);
    t.equal(cluster.evictions, 0);
  });

  t.test('of two older pods on one node and a younger on another, one of the pair leaves', async (t) => {
    const cluster = await open(t, { groups: { spot: [2] } });
    await cluster.setPolicy('web', { spot: 1 });
    await cluster.api.create(deployment('web', 0));
    await scaleTo(cluster, 2, [2]);
    await cluster.api.create(node('spot-1', 'spot'));
    await scaleTo(cluster, 3, [3]);
    await scaleTo(cluster, 2, [2]);
    t.same(
      cluster
        .pods()
        .map(({ spec }) => spec.nodeName)
        .sort(),
      ['spot-0', 'spot-1'],
    );
  });
}
