import t from 'tap';
import { deployment, JOBS, policy, selecting } from '../support/objects.js';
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

t.test('a right that is granted late shows in status, although no object comes with it', async (t) => {
  const cluster = await SimulatedCluster.open(t, { bare: true });
  cluster.proxy.refuse = ({ url }) => (url.includes('/jobs') ? 403 : undefined);
  await cluster.startExtender();
  await cluster.setPolicy('web', undefined, JOBS);
  t.match(await cluster.condition('Selecting', 'Unreadable'), 'grant list and watch on jobs');
  await cluster.pass(3000);
  cluster.proxy.refuse = () => undefined;
  await cluster.condition('Selecting', 'NoMatch');
});
