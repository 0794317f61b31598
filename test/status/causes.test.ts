import t from 'tap';
import { SHORT, spilled } from '../support/cases/evicting.js';
import { deployment, EVICT, merge, node } from '../support/objects.js';
import { SimulatedCluster } from '../support/simulated/cluster.js';
import { until } from '../support/until.js';

t.test('under CRDs that drop the causes, a status that has none is not written again', async (t) => {
  const cluster = await SimulatedCluster.open(t, {});
  const { storage } = cluster.shared.plane;
  const replace = storage.replace.bind(storage);
  storage.replace = (path, object) =>
    replace(path, object.status?.causes ? merge(object, { status: { causes: undefined } }) : object);
  await cluster.setPolicy('web');
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([7, 3]);
  await cluster.condition('Balanced', 'Balanced');
  await cluster.pass(5000);
  const writes = () => cluster.proxy.writes(/propagationpolicies/).length;
  const before = writes();
  await cluster.api.create(node('spot-9', 'spot'));
  await cluster.pass(5000);
  t.equal(writes(), before);
});

t.test('causes that a leader of 0.2.0 has left standing give way to its conditions', async (t) => {
  const cluster = await spilled(await SimulatedCluster.open(t, SHORT), EVICT);
  await cluster.condition('Rebalancing', 'NoRoom');
  const status = await until('the cause', async () => (await cluster.status()).causes && cluster.status());
  t.match(status.causes, [{ condition: 'Rebalancing', reason: 'NoRoom', workload: 'Deployment/web' }]);
  await cluster.extender.process.stop();
  const changes = {
    Rebalancing: { reason: 'DisruptionBudget', message: 'Deployment/web: a budget is spent' },
    Scheduled: { status: 'False', reason: 'PinRefused', message: 'Deployment/web: a pin was denied' },
  };
  const conditions = status.conditions.map((one) => ({ ...one, ...changes[one.type] }));
  await cluster.api.patch('PropagationPolicy', 'web', { status: { conditions } }, '/status');
  const shown = await cluster.command('status');
  t.match(shown, 'a budget is spent');
  t.match(shown, 'a pin was denied');
  t.notMatch(shown, 'no room');
});
