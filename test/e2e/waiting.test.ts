import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { E2eCluster, groupOf, startSharedPlane } from '../support/e2e-cluster.js';
import { deployment, merge, pod, selecting, spill, template, workload } from '../support/objects.js';
import { CHART, Release } from '../support/release.js';
import { until } from '../support/until.js';

const shared = await startSharedPlane(t);
const STRICT = { stanza: { ignorable: false } };

t.test(
  'a pod spills although its StatefulSet has more pods than replicas, and the scale-down ends',
  async (t) => {
    const cluster = await E2eCluster.open(t, shared, { groups: { spot: [100], 'on-demand': [100] } });
    await cluster.setPolicy('web', { spot: 3, 'on-demand': 2 }, merge(spill(5), selecting('StatefulSet')));
    await cluster.api.create(workload('StatefulSet', 'db', 5));
    await cluster.expectSplit([3, 2]);
    await cluster.api.patch('Node', 'on-demand-0', { spec: { unschedulable: true } });
    await cluster.api.delete('Pod', 'db-1');
    await cluster.refusals(1, /may spill at/);
    await cluster.scale(4, 'db', 'StatefulSet');
    await cluster.expectSplit([3, 1]);
  },
);

t.test("the hold after a restart lasts while other pods' binds drain ahead of ours", async (t) => {
  const cluster = await E2eCluster.open(t, shared, { ...STRICT, bare: true });
  await cluster.startExtender();
  const proxy = await cluster.startProxiedScheduler({ clientConnection: { qps: 500, burst: 500 } });
  const binds = [];
  proxy.hold = ({ url }) =>
    url.endsWith('/binding') ? new Promise((resolve) => binds.push(resolve)) : undefined;
  await cluster.setPolicy('web', { spot: { weight: 1, maxReplicas: 20 }, 'on-demand': 0 });
  await cluster.api.create(workload('StatefulSet', 'db', 16, { spec: { podManagementPolicy: 'Parallel' } }));
  await until("the StatefulSet's binds", () => binds.length === 16);
  await cluster.api.create(deployment('web', 20));
  await until("the Deployment's binds", () => binds.length === 36);
  await cluster.restartExtender();
  // A slow scheduler, which takes longer over the first 16 binds than the hold may be quiet.
  for (const bind of binds.slice(0, 16)) await sleep(2000).then(bind);
  await cluster.scale(30);
  const refused = () => cluster.pods('web').filter(({ spec, status }) => !spec.nodeName && status.conditions);
  await until('an answer for each new pod', () => binds.length - 36 + refused().length >= 10);
  proxy.hold = () => undefined;
  for (const bind of binds) bind();
  await cluster.expectSplit([20, 10], 'web');
});

t.test("a new StatefulSet's pods pass while we cannot see it, if no policy could select it", async (t) => {
  const cluster = await E2eCluster.open(t, shared, STRICT);
  await cluster.setPolicy('web');
  cluster.proxy.hold = ({ url }) =>
    url.includes('/statefulsets') ? new Promise(() => undefined) : undefined;
  cluster.proxy.cutConnections();
  await cluster.api.create(workload('StatefulSet', 'db', 3));
  await until('its pods to be bound', () => cluster.bound === 3);
  t.same(await cluster.events('FailedScheduling'), []);
});

t.test("under the chart's scheduler, an edit lets a pod that fitted no node preempt", async (t) => {
  const release = await Release.prepare(shared.plane, 4, 'system');
  const cluster = await E2eCluster.open(t, shared, { groups: { spot: [1], 'on-demand': [1] }, bare: true });
  await release.helm('install', ...CHART, '--set=webhook.enabled=false');
  await cluster.api.create({
    apiVersion: 'scheduling.k8s.io/v1',
    kind: 'PriorityClass',
    metadata: { name: 'high' },
    value: 10,
  });
  await until('the priority class', () =>
    cluster.api.create(pod('firm', { spec: { nodeName: 'spot-0', priorityClassName: 'high' } })),
  );
  await cluster.api.create(pod('filler', { spec: { nodeName: 'on-demand-0' } }));
  await release.startPod(cluster);
  await cluster.setPolicy('web', { spot: 1 });
  await cluster.api.create(
    deployment('web', 1, template({ spec: { schedulerName: 'kube-apportion', priorityClassName: 'high' } })),
  );
  await cluster.refusals(1, /2 Insufficient cpu/);
  await until('its first requeue', () => cluster.pods('web')[0].metadata.annotations);
  await cluster.setPolicy('web', { 'on-demand': 1 });
  const began = Date.now();
  // The scheduler's own retry would come after five minutes.
  t.equal(await until('the bind', () => groupOf(cluster.pods('web')[0])), 'on-demand');
  t.comment(`bound after ${Date.now() - began} ms`);
});
