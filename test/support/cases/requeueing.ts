/** Run on both control planes. */
import type { Test } from 'tap';
import { deployment, nodeGroup } from '../objects.js';
import { untilEqual } from '../until.js';

export function requeueCases(t: Test, open): void {
  t.test('a waiting pod is requeued by each kind of change, also one made while we were down', async (t) => {
    const cluster = await open(t, {
      groups: { spot: [20], 'on-demand': [20], edge: [20] },
      stanza: { ignorable: false },
    });
    await cluster.setPolicy('web', { spot: 1, missing: 1 });
    await cluster.api.create(deployment('web', 2));
    await cluster.refusals(1, /waiting for missing \(0 of 1\), which has no nodes/);
    await cluster.setPolicy('web', { spot: 1, 'on-demand': 1 });
    await cluster.expectSplit([1, 1, 0]);

    await cluster.setPolicy('web', { spot: 1, 'on-demand': 1, missing: 1 });
    await cluster.scale(3);
    await cluster.refusals(1);
    await cluster.extender.process.stop();
    await cluster.api.create(nodeGroup('missing', { nodes: ['edge-0'] }));
    await cluster.startExtender();
    await cluster.expectSplit([1, 1, 1]);

    await cluster.setPolicy('web', { spot: { weight: 1, maxReplicas: 1 } });
    await cluster.scale(4);
    await cluster.refusals(1, /spot is at its maximum \(1 of 1\)/);
    await cluster.api.delete('PropagationPolicy', 'web');
    await untilEqual('bound pods', () => cluster.bound, 4);
    t.ok(cluster.proxy.writes(/kube-apportion\/wake/).length <= 8, 'without a loop');
  });
}
