import t from 'tap';
import { deployment, policy, selecting } from '../support/objects.js';
import { SimulatedCluster } from '../support/simulated/cluster.js';

t.test('a policy that lost, and a selector that cannot be served, say so', async (t) => {
  const cluster = await SimulatedCluster.open(t);
  await cluster.api.createAll([
    deployment('web', 1),
    policy('web'),
    policy('all', undefined, selecting('Deployment')),
    policy('agents', undefined, selecting('DaemonSet', 'x')),
  ]);
  t.match(await cluster.condition('Selecting', 'Superseded', 'all'), 'Deployment/web follows policy web');
  t.match(
    await cluster.condition('Selecting', 'UnsupportedSelector', 'agents'),
    'pods of a DaemonSet are not apportioned',
  );
});
