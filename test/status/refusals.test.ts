/** A write of ours that is refused shows in status, in the API server's words, until it gets through. */
import t from 'tap';
import { deployment, node } from '../support/objects.js';
import { SimulatedCluster } from '../support/simulated/cluster.js';

for (const [write, type, reason, message, provoke] of [
  [
    'pod-deletion-cost',
    'ScaleDownOrdered',
    'DeletionCostRefused',
    'Deployment/web: a scale-down may not keep the split, because the deletion cost of 1 pod was refused',
    () => undefined,
  ],
  [
    'kube-apportion/wake',
    'Scheduled',
    'RequeueRefused',
    "Deployment/web: 1 pod left to the scheduler's own retry, because the requeue was refused",
    (cluster) => cluster.setPolicy('web', { spot: 1, 'on-demand': 0 }),
  ],
  [
    'containedNodes',
    'GroupsReady',
    'StatusRefused',
    'NodeGroup/spot: its status is out of date, because the write was refused',
    (cluster) => cluster.api.create(node('spot-1', 'spot')),
  ],
]) {
  t.test(reason, async (t) => {
    const cluster = await SimulatedCluster.open(t, { groups: { spot: [9], 'on-demand': [0] } });
    await cluster.setPolicy('web', { spot: 1, 'on-demand': 1 });
    cluster.proxy.refuse = ({ body }) => (body.includes(write) ? 403 : undefined);
    await cluster.api.create(deployment('web', 2));
    await cluster.refusals(1);
    await provoke(cluster);
    t.match(await cluster.condition(type, reason), `${message}: refused by the test`);
    t.match(await cluster.command('status'), message);
    cluster.proxy.refuse = () => undefined;
    t.ok(await cluster.condition(type, type));
  });
}
