import t from 'tap';
import { scaleTo } from '../support/cases/scaling.js';
import { deployment } from '../support/objects.js';
import { Traffic } from '../support/proxy.js';
import { SimulatedCluster } from '../support/simulated/cluster.js';
import { until } from '../support/until.js';

t.test('when the leader is killed the other replica carries on', async (t) => {
  const cluster = await SimulatedCluster.open(t, {
    bare: true,
    flags: ['--leader-elect', '--lease-seconds=4'],
  });
  const leader = await cluster.startReplica([], new Traffic());
  await leader.process.logged(/became the leader/);
  await cluster.startExtender();
  await cluster.setPolicy('web');
  await cluster.api.create(deployment('web', 0));
  await scaleTo(cluster, 10, [7, 3]);
  t.same(cluster.proxy.writes(), [], 'the follower answers the scheduler and writes nothing');
  await leader.process.stop();
  await scaleTo(cluster, 20, [14, 6]);
  await scaleTo(cluster, 3, [2, 1]);
});

t.test('a leader that cannot renew stops writing', async (t) => {
  const cluster = await SimulatedCluster.open(t, { flags: ['--leader-elect', '--lease-seconds=3'] });
  await cluster.setPolicy('web');
  cluster.proxy.refuse = ({ url }) => (url.includes('/leases') ? 503 : undefined);
  await cluster.extender.process.logged(/no longer the leader/);
  cluster.proxy.exchanges.length = 0;
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([7, 3]);
  const tries = cluster.proxy.exchanges.length;
  await until('more tries at the lease', () => cluster.proxy.exchanges.length >= tries + 4);
  t.same(cluster.proxy.writes(), []);
  cluster.proxy.refuse = () => undefined;
  await cluster.untilCosted(10);
});
