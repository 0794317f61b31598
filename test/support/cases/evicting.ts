/** Run on both control planes. */
import type { Test } from 'tap';
import { budget, deployment, EVICT, merge, spill } from '../objects.js';
import { until } from '../until.js';

export const SHORT = { groups: { spot: [4], 'on-demand': [100] } };

export async function spilled(cluster, spec = {}, more = {}) {
  await cluster.setPolicy('web', undefined, merge(spill(), spec));
  await cluster.api.create(deployment('web', 10, more));
  await cluster.expectSplit([4, 6]);
  await cluster.untilCosted(10);
  return cluster;
}

export const rebalancing = (cluster, pattern, name) =>
  until(`Rebalancing to say ${pattern}`, async () =>
    pattern.test((await cluster.status(name)).conditions.find(({ type }) => type === 'Rebalancing').message),
  );

export function evictionCases(t: Test, open): void {
  t.test('evictions wait for room and for the budget, then move one pod at a time', async (t) => {
    const cluster = await spilled(await open(t, SHORT), EVICT);
    const fewestAvailable = cluster.trackFewestAvailable();
    await rebalancing(cluster, /no room in spot \(1 node short of cpu\)/);
    await cluster.api.patch('Node', 'spot-0', {
      spec: { taints: [{ key: 'broken', effect: 'NoSchedule' }] },
    });
    await cluster.setRoom('spot-0', 100);
    await rebalancing(cluster, /tainted broken/);
    await cluster.api.patch('Node', 'spot-0', { spec: { taints: null, unschedulable: true } });
    await rebalancing(cluster, /cordoned/);
    const setReady = (status) =>
      cluster.api.patch('Node', 'spot-0', { status: { conditions: [{ type: 'Ready', status }] } }, '/status');
    await setReady('False');
    await cluster.api.patch('Node', 'spot-0', { spec: { unschedulable: false } });
    await rebalancing(cluster, /not Ready/);

    await cluster.api.create(budget('strict', 'web', { maxUnavailable: 0 }));
    await setReady('True');
    t.match(await cluster.condition('Rebalancing', 'DisruptionBudget'), 'disruption budget strict');
    t.equal(cluster.evictions, 0);

    await cluster.api.delete('PodDisruptionBudget', 'strict');
    await cluster.expectSplit([7, 3]);
    await cluster.condition('Rebalancing', 'NothingToMove');
    t.equal(cluster.evictions, 3);
    t.equal(fewestAvailable(), 9);
    t.equal((await cluster.status()).rounds, undefined);
    t.match(
      await cluster.events('Evicted'),
      Array(3).fill({ message: /misplaced on on-demand, and spot is behind/ }),
    );
  });
}
