import t from 'tap';
import { BEFORE_RELEASE } from '../support/before-release.js';
import { E2eCluster, startSharedPlane } from '../support/e2e-cluster.js';
import { deployment, REBALANCE } from '../support/objects.js';
import { until } from '../support/until.js';

const shared = await startSharedPlane(t);
const { plane } = shared;
const GROUPS = { a: [1000, 1000, 1000], b: [1000, 1000], c: [1000, 1000] };

const OPTIONS = { groups: GROUPS, stanza: { ignorable: false } };

/** With `rebalance` on, so that a wrong count would show as an eviction too. */
async function burst(t, replicas, flags = []) {
  const cluster = await E2eCluster.open(t, shared, { ...OPTIONS, flags });
  await cluster.setPolicy('web', { a: 1, b: 2, c: 7 }, REBALANCE);
  await cluster.api.create(deployment('web', replicas));
  return cluster;
}

async function expectExact(t, cluster, split) {
  await cluster.expectSplit(split, 'web', 300_000);
  await cluster.condition('Balanced', 'Balanced');
  t.same(await cluster.events('Evicted'), []);
}

t.test('the extender is killed while binds are queued', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { ...OPTIONS, bare: true });
  await cluster.startExtender();
  const binds = await cluster.startProxiedScheduler({ clientConnection: { qps: 500, burst: 500 } });
  let release;
  const released = new Promise((resolve) => (release = resolve));
  let count = 0;
  binds.hold = ({ url }) => (url.endsWith('/binding') && ++count > 30 ? released : undefined);
  // The first 150 seats differ from the next 50, so a seat that is handed out twice shows in the split.
  await cluster.setPolicy(
    'web',
    { a: { weight: 1, maxReplicas: 50 }, b: { weight: 2, maxReplicas: 100 }, c: 0 },
    REBALANCE,
  );
  await cluster.api.create(deployment('web', 150));
  await until('every bind to be sent', () => count === 150);
  await cluster.restartExtender();
  await cluster.scale(200);
  await until(
    'a verdict on each new pod',
    () =>
      count - 150 + cluster.pods().filter(({ spec, status }) => !spec.nodeName && status.conditions).length >=
      50,
  );
  release();
  await expectExact(t, cluster, [50, 100, 50]);
});

t.test('the API server answers 429 for a while', async (t) => {
  const cluster = await burst(t, 300);
  await until('the first binds', () => cluster.bound > 20);
  let refused = 0;
  cluster.proxy.refuse = () => (refused++ < 40 ? 429 : undefined);
  cluster.proxy.cutConnections();
  await expectExact(t, cluster, [30, 60, 210]);
  await cluster.untilCosted(300);
  t.ok(refused > 40);
});

t.test('a burst of 2,000 at the default 50 binds a second', BEFORE_RELEASE, async (t) => {
  const cluster = await burst(t, 2000);
  await expectExact(t, cluster, [200, 400, 1400]);
  t.same(await cluster.events('FailedScheduling'), []);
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
  const cluster = await burst(t, 400, [`--kubeconfig=${plane.writeKubeconfig({ tokenFile })}`]);
  await until('the first binds', () => cluster.bound > 50);
  await restart('second-token');
  await expectExact(t, cluster, [40, 80, 280]);
  await cluster.untilCosted(400);
});
