/** Run on both control planes. */
import type { Test } from 'tap';
import { deployment, merge, node, PINNING, spill } from '../objects.js';
import { isGated, pinOf } from '../test-cluster.js';
import { until, untilEqual } from '../until.js';

const gone = (cluster, seen) =>
  [...seen.values()].filter(
    ({ metadata }) => !cluster.pods().some((one) => one.metadata.uid === metadata.uid),
  );

export function replacementCases(t: Test, open): void {
  t.test('pods spill at the deadline across two restarts, and no pod that ran is evicted', async (t) => {
    const cluster = await open(t, { groups: { spot: [4], 'on-demand': [100] } });
    const seen = cluster.trackPods();
    // The deadline is brought forward only once all is in place, however long a command and a restart take.
    await cluster.setPolicy('web', undefined, merge(PINNING, spill(3600)));
    await cluster.api.create(deployment('web', 10));
    await cluster.refusals(3);
    t.match(
      await cluster.command('explain', cluster.pods().find(({ spec }) => !spec.nodeName).metadata.name),
      /pinned to spot, where no node can take it[^]*autoscaler[^]*Or wait/,
    );
    await cluster.restartExtender();

    // This leader dies between its evictions and its pins, so the next must know from status where not to pin.
    cluster.proxy.hold = ({ body }) =>
      body.includes('schedulingGates') ? new Promise(() => undefined) : undefined;
    await cluster.setPolicy('web', undefined, merge(PINNING, spill(10)));
    await untilEqual('gated replacements', () => cluster.pods().filter(isGated).length, 3);
    t.match(await until('the record', async () => (await cluster.status()).failedPins), [
      { workload: 'Deployment/web', nodeGroupNames: ['spot'], reason: 'TimedOut' },
    ]);
    await cluster.extender.process.stop();
    cluster.proxy.hold = () => undefined;
    await cluster.startExtender();
    await cluster.expectSplit([4, 6]);

    const evicted = gone(cluster, seen);
    t.same(
      evicted.map((one) => [pinOf(one), one.spec.nodeName]),
      Array(3).fill(['spot', undefined]),
    );
    for (const { metadata } of evicted)
      t.ok(
        Date.parse(metadata.deletionTimestamp) - Date.parse(metadata.creationTimestamp) >= 10_000,
        'not before the deadline',
      );

    await cluster.api.create(node('spot-1', 'spot'));
    await until('the node', async () => (await cluster.api.get('NodeGroup', 'spot')).status.nodeCount === 2);
    await cluster.scale(20);
    await cluster.expectSplit([14, 6]);
  });
}
