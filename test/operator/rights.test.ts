import t from 'tap';
import { clusterPolicy, deployment, JOBS, merge, PINNING, REBALANCE, spill } from '../support/objects.js';
import { Traffic } from '../support/proxy.js';
import { SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { isGated, pinOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

const MINUTE = 60_000;
const ELECTING = { flags: ['--leader-elect'] };

const isReading =
  (plural) =>
  ({ method, url }) =>
    method === 'GET' && url.includes(`/${plural}?`);

/** Returns the function that gives the right back. */
function withdraw(cluster, isRefused, status = 403, replicas = [cluster.extender]) {
  cluster.proxy.refuse = (request) => (isRefused(request) ? status : undefined);
  for (const { client } of replicas) client.endWatches();
  return () => (cluster.proxy.refuse = () => undefined);
}

for (const plural of ['cronjobs', 'jobs', 'namespaces', 'clusterpropagationpolicies'])
  t.test(`when the right to watch ${plural} goes, pins, spills and status do not wait`, async (t) => {
    const cluster = await SimulatedPinningCluster.open(t, { groups: { spot: [7], 'on-demand': [100] } });
    await cluster.setPolicy('web', undefined, merge(PINNING, spill(2)));
    await cluster.api.create(deployment('web', 10));
    await cluster.expectSplit([7, 3]);
    withdraw(cluster, isReading(plural));
    for (const replicas of [20, 30]) {
      await cluster.scale(replicas);
      await untilEqual('pins', () => cluster.pods().filter(pinOf).length, replicas, 2000);
      await cluster.expectSplit([7, replicas - 7], 'web', 15_000);
      t.match(await cluster.status(), { workloads: [{ replicas }] });
      await cluster.pass(2 * MINUTE);
    }
  });

for (const [plural, status] of [
  ['namespaces', 403],
  ['clusterpropagationpolicies', 403],
  ['clusterpropagationpolicies', 404],
])
  t.test(`a ${status} for ${plural} changes no pod unless it lasts`, async (t) => {
    const cluster = await SimulatedPinningCluster.open(t);
    await cluster.shared.plane.api.create(clusterPolicy('all', undefined, merge(PINNING, REBALANCE)));
    await cluster.pass(1000);
    await cluster.api.create(deployment('web', 10));
    await cluster.expectSplit([7, 3]);
    await cluster.untilCosted(10);
    cluster.proxy.exchanges.length = 0;
    for (let time = 0; time < 2; time++) {
      const grant = withdraw(cluster, isReading(plural), status);
      await cluster.pass(45_000);
      grant();
      await cluster.pass(10_000);
    }
    t.same(cluster.proxy.writes(), []);

    const grant = withdraw(cluster, isReading(plural), status);
    await cluster.extender.logged(new RegExp(`going on without ${plural}`));
    await cluster.untilCosted(0);
    grant();
    await cluster.untilCosted(10);
    t.equal(cluster.evictions, 0);
  });

t.test('with the right to list alone, a resource goes once and stays gone', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t);
  await cluster.setPolicy('web', undefined, JOBS);
  const grant = withdraw(cluster, ({ url }) => url.includes('/jobs?watch'));
  t.match(await cluster.condition('Selecting', 'Unreadable'), 'grant list and watch on jobs');
  await cluster.pass(20 * MINUTE);
  t.equal(cluster.extender.stderr.match(/going on without jobs/g).length, 1);
  grant();
  await cluster.pass(5 * MINUTE);
  await cluster.condition('Selecting', 'NoMatch');
});

for (const [how, options, status, waitMs] of [
  ['denied', {}, 403, 15_000],
  ['denied, with an election', ELECTING, 403, 25_000],
  ['failing', ELECTING, 500, 80_000],
])
  t.test(`no pod is gated while the watch of pods is ${how}`, async (t) => {
    const cluster = await SimulatedPinningCluster.open(t, options);
    await cluster.setPolicy('web', undefined, PINNING);
    await cluster.api.create(deployment('web', 0));
    const grant = withdraw(cluster, isReading('pods'), status);
    await cluster.scale(1);
    await until('a gated pod', () => cluster.pods().some(isGated));
    await cluster.pass(waitMs);
    await cluster.scale(3);
    t.equal(await untilEqual('bound pods', () => cluster.bound, 2), 2);
    await cluster.pass(10 * MINUTE);
    t.ok((await cluster.metric('watch_age_seconds{resource="pods"')) > 600, 'which raises an alert');
    grant();
    await untilEqual('bound pods', () => cluster.bound, 3, 20_000);
    await cluster.scale(5);
    await untilEqual('pins', () => cluster.pods().filter(pinOf).length, 3);
  });

t.test('a leader that alone cannot watch pods hands over, and every pod is pinned', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, ELECTING);
  await cluster.setPolicy('web', undefined, PINNING);
  await cluster.startReplica([], new Traffic());
  await cluster.api.create(deployment('web', 0));
  withdraw(cluster, isReading('pods'));
  for (let replicas = 1; replicas <= 30; replicas++) {
    await cluster.scale(replicas);
    await cluster.pass(1000);
  }
  await cluster.expectSplit([21, 9]);
  t.equal(cluster.pods().filter(pinOf).length, 30);
});

t.test('when the right to watch Events goes, the status of node groups says so', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t);
  await cluster.setPolicy('web', undefined, PINNING);
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([7, 3]);
  withdraw(cluster, isReading('events'));
  const { conditions } = await until('a second condition', async () => {
    const { status } = await cluster.api.get('NodeGroup', 'spot');
    return status.conditions.length > 1 && status;
  });
  t.match(conditions.at(-1), { reason: 'EventsUnreadable' });
});
