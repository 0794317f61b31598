import t from 'tap';
import { E2eCluster, startSharedPlane } from '../support/e2e-cluster.js';
import { deployment, merge, pod, selecting, spill, template, workload } from '../support/objects.js';
import { CHART, Release } from '../support/release.js';
import { groupOf } from '../support/test-cluster.js';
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
