import t from 'tap';
import { BEFORE_RELEASE } from '../support/before-release.js';
import { E2eCluster, startSharedPlane } from '../support/e2e-cluster.js';
import { deployment, GATED, merge, node, PINNING, pod, template, workload } from '../support/objects.js';
import { cli, metric } from '../support/processes.js';
import { pinOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

const shared = await startSharedPlane(t);
const { plane } = shared;

const requesting = (cpu) => ({
  spec: { containers: [{ name: 'main', image: 'app', resources: { requests: { cpu } } }] },
});
const ageOf = ({ url }, resource) => metric(url, `watch_age_seconds{resource="${resource}"}`);
const filter = async ({ url }, Pod, NodeNames) =>
  (
    await fetch(`${url}/filter?dryRun=true`, { method: 'POST', body: JSON.stringify({ Pod, NodeNames }) })
  ).json();

t.test('the right to watch CronJobs is withdrawn, and pins and status go on', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { bare: true });
  const groups = ['', 'apps', 'group.kubeedge.io', 'policy.kubeedge.io'];
  const rulesWith = (...resources) => [
    { apiGroups: groups, resources: ['*'], verbs: ['*'] },
    { apiGroups: ['batch'], resources, verbs: ['list', 'watch'] },
  ];
  await plane.api.create({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRole',
    metadata: { name: 'ours' },
    rules: rulesWith('jobs', 'cronjobs'),
  });
  await plane.kubectl('create', 'clusterrolebinding', 'ours', '--clusterrole=ours', '--user=ours');
  const { proxy } = cluster;
  await cluster.startExtender(
    `--kubeconfig=${plane.writeKubeconfig({ token: plane.adminToken, as: 'ours' }, proxy.url)}`,
  );
  await cluster.setPolicy('web', undefined, PINNING);

  await plane.api.patch('ClusterRole', 'ours', { rules: rulesWith('jobs') });
  const question = ['auth', 'can-i', 'list', 'cronjobs', '--as=ours'];
  await until('the right to go', async () => (await plane.tryKubectl(question)).code !== 0);
  // Rights are checked only as a watch starts, which would take up to a minute.
  proxy.cutConnections();
  await until('a denial', () =>
    proxy.exchanges.some(({ reply = '' }) => /cronjobs.*is forbidden/.test(reply)),
  );
  await cluster.api.create(deployment('web', 10, template(GATED)));
  // Status is written only while no watch counts as broken.
  t.equal(await untilEqual('pins', async () => (await cluster.status()).workloads[0].pinned, 10), 10);
});

// One extender serves all of these, so that the first cases run while the last one's watches are quiet.
t.test('while the API server is healthy', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { bare: true });
  await cluster.startExtender();
  const { api, extender, proxy } = cluster;
  const requestsFor = (pattern) => proxy.exchanges.filter(({ url }) => pattern.test(url)).length;
  // The first pin starts the watches of autoscalers' Events, so their lists are counted apart.
  const lists = () => requestsFor(/(?<!\/events)\?.*limit=500/);
  const listsAtStart = lists();
  const command = (...args) => cli([...args, '-n', cluster.namespace, '--kubeconfig', plane.kubeconfig]);

  await t.test('a pod with cpu: 1e400 is pinned, holds its seat and costs no list', async (t) => {
    await cluster.setPolicy('web', { spot: 1, 'on-demand': 1 }, PINNING);
    await api.create(deployment('web', 2, template(merge(requesting('1e400'), GATED))));
    await untilEqual('the pins', () => cluster.pods().map(pinOf).sort(), ['on-demand', 'spot']);

    const stored = await api.create(pod('huge', requesting('1e400'), { spec: { nodeName: 'spot-0' } }));
    for (let i = 0; i < 10; i++) await api.patch('Pod', 'huge', { metadata: { labels: { i: `${i}` } } });
    await cluster.scale(4);
    const pins = ['on-demand', 'on-demand', 'spot', 'spot'];
    await untilEqual('the pins', () => cluster.pods('web').map(pinOf).sort(), pins);
    t.equal(lists(), listsAtStart);
    t.same((await filter(extender, stored, ['spot-0'])).NodeNames, ['spot-0']);
    const { nodes } = JSON.parse((await command('nodes', '-o', 'json')).stdout);
    t.equal(nodes.find(({ name }) => name === 'spot-0').requested.cpu, 2 ** 63);
  });

  await t.test('a quantity is readable however the API server writes it', async (t) => {
    const spellings = [
      '1e307',
      '1E+400',
      '1e-400',
      '9'.repeat(400),
      '99999999Ei',
      '+1.500',
      '1.e3',
      '.',
      'Mi',
    ];
    for (const cpu of spellings) {
      const stored = await api.create(pod('odd', requesting(cpu)), { dryRun: 'All' });
      t.same((await filter(extender, stored, ['spot-0'])).NodeNames, ['spot-0'], cpu.slice(0, 20));
    }
  });

  await t.test('an unreadable object costs no list and one warning, and commands skip it', async (t) => {
    plane.controllerManager.child.kill('SIGSTOP');
    await api.create(workload('ReplicaSet', 'odd', 0));
    await api.patch('ReplicaSet', 'odd', { status: { observedGeneration: 2 ** 60 } }, '/status');
    for (let i = 0; i < 10; i++)
      await api.patch('ReplicaSet', 'odd', { metadata: { labels: { i: `${i}` } } });
    t.match(await command('status'), {
      code: 0,
      stdout: /web/,
      stderr: /skipped ReplicaSet shop-\d+\/odd: status/,
    });
    await api.delete('ReplicaSet', 'odd');
    await extender.process.logged(/"object":"shop-\d+\/odd"/);
    t.equal(lists(), listsAtStart);
  });

  await t.test(
    'a watch on a resource that never changes is renewed without a warning',
    BEFORE_RELEASE,
    async (t) => {
      const quiet = ['statefulsets', 'persistentvolumes', 'persistentvolumeclaims'];
      for (const resource of quiet) {
        await until(
          `a second watch on ${resource}`,
          () => requestsFor(new RegExp(`/${resource}\\?watch`)) > 1,
        );
        await until('its age to start again', async () => (await ageOf(extender, resource)) < 40);
      }
      t.equal(lists(), listsAtStart);
      t.equal(requestsFor(/\/events\?.*limit=500/), 3, 'one list for each autoscaler');
      t.same(
        extender.process.stderr.match(/.*("level":"warn"|watch interrupted|listing again).*/g)?.length,
        1,
      );
    },
  );
});

t.test('etcd is restored from an older snapshot', async (t) => {
  await plane.controllerManager.stop();
  const cluster = await E2eCluster.open(t, shared, { bare: true });
  const { proxy } = cluster;
  const late = await cluster.startReplica();
  const prompt = await cluster.startReplica('--read-only', `--kubeconfig=${plane.kubeconfig}`);
  await cluster.api.create(deployment('web', 10));
  await cluster.setPolicy('web');
  const Pod = { metadata: { namespace: cluster.namespace, labels: { app: 'web' } } };
  const expectNodes = async (replica, wanted, what) => {
    const passed = async () => (await filter(replica, Pod, ['spot-0', 'lost', 'new'])).NodeNames;
    t.same(await untilEqual(what, passed, wanted, 120_000), wanted, what);
  };
  const advanceVersion = async (writes) => {
    for (let i = 0; i < writes; i++)
      await cluster.api.patch('Node', 'on-demand-0', { metadata: { labels: { write: `${i}` } } });
  };

  const snapshot = plane.snapshotEtcd();
  await advanceVersion(100);
  await cluster.api.delete('Node', 'spot-0');
  await cluster.api.create(node('lost', 'spot'));
  for (const replica of [prompt, late]) await expectNodes(replica, ['lost'], 'before the restore');

  proxy.refuse = () => 503;
  await plane.restoreEtcd(snapshot);
  await until('the gap to show', async () => (await ageOf(prompt, 'nodes')) > 3);
  await plane.startApiServer();
  await cluster.api.create(node('new', 'spot'));
  await expectNodes(prompt, ['spot-0', 'new'], 'a replica that is ahead of the server');

  await advanceVersion(200);
  t.ok((await ageOf(late, 'nodes')) > 3);
  proxy.refuse = () => undefined;
  await expectNodes(late, ['spot-0', 'new'], 'a replica that the server has overtaken');
  await plane.untilCrdsServe();
});
