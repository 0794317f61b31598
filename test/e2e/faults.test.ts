import t from 'tap';
import { deployment, REBALANCE } from '../support/objects.js';
import { Site, startCluster } from '../support/site.js';
import { until } from '../support/until.js';

const cluster = await startCluster(t);
const { plane } = cluster;
const GROUPS = { a: [1000, 1000, 1000], b: [1000, 1000], c: [1000, 1000] };
const bound = (site) => site.pods().filter(({ spec }) => spec.nodeName).length;

/** With `rebalance` on, so that a wrong count would show as an eviction too. */
async function burst(t, replicas, { qps, flags = [], weights = { a: 1, b: 2, c: 7 } } = {}) {
  const site = await Site.open(t, cluster, {
    groups: GROUPS,
    bare: true,
    flags,
    stanza: { ignorable: false },
  });
  await site.startExtender();
  await site.startScheduler(undefined, qps && { clientConnection: { qps, burst: qps } });
  await site.setPolicy('web', weights, REBALANCE);
  await site.api.create(deployment('web', replicas));
  return site;
}

async function expectExact(t, site, split) {
  await site.expectSplit(split, 'web', 300_000);
  await site.condition('Balanced', 'Balanced');
  t.same(await site.events('Evicted'), []);
}

t.test('the extender is killed while binds are queued', async (t) => {
  // The first 150 seats differ from the next 50, so a seat that is handed out twice shows in the split.
  const weights = { a: { weight: 1, maxReplicas: 50 }, b: { weight: 2, maxReplicas: 100 }, c: 0 };
  const site = await burst(t, 150, { qps: 10, weights });
  await until('a queue of binds', async () => (await site.reservations()) > 100);
  await site.extender.process.stop('SIGKILL');
  await site.scale(200);
  await site.startExtender();
  t.ok(bound(site) < 150, 'the new process started before the queue had drained');
  await expectExact(t, site, [50, 100, 50]);
});

t.test('the API server answers 429 for a while', async (t) => {
  const site = await burst(t, 300);
  await until('the first binds', () => bound(site) > 20);
  let refused = 0;
  site.proxy.refuse = () => (refused++ < 40 ? 429 : undefined);
  site.proxy.cutConnections();
  await expectExact(t, site, [30, 60, 210]);
  await site.untilCosted(300);
  t.ok(refused > 40);
});

t.test('a burst of 2,000 whose binds lag far behind the decisions', async (t) => {
  const site = await burst(t, 2000);
  await until('a long queue of binds', async () => (await site.reservations()) > 500);
  await expectExact(t, site, [200, 400, 1400]);
  t.same(await site.events('FailedScheduling'), []);
});

t.test('the API server restarts in the middle of a burst, and the token has rotated', async (t) => {
  const tokenFile = plane.write('token', plane.adminToken);
  const restart = async (token) => {
    await plane.stopApiServer();
    plane.tokens = [token];
    plane.write('token', token);
    await plane.startApiServer();
  };
  await restart('first-token');
  await plane.untilCrdsServe();
  const site = await burst(t, 400, { flags: [`--kubeconfig=${plane.writeKubeconfig({ tokenFile })}`] });
  await until('the first binds', () => bound(site) > 50);
  await restart('second-token');
  await expectExact(t, site, [40, 80, 280]);
  await site.untilCosted(400);
});
