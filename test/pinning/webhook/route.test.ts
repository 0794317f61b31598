import t from 'tap';
import { FakeCluster } from '../../support/fake-cluster.js';
import {
  deployment,
  GATED,
  merge,
  nodeGroup,
  ownedBy,
  PINNING,
  pod,
  policy,
  reviewOf,
  SPOT_TAINT,
  workload,
} from '../../support/objects.js';
import { admit, webhookFor } from '../../support/reviews.js';

const pinning = () => new FakeCluster(undefined, PINNING);
const unseen = (name) => merge(workload('ReplicaSet', name, 1), { metadata: { uid: name } });

t.test('a selected pod gains the gate and nothing else, once', async (t) => {
  const cluster = pinning();
  const app = webhookFor(cluster);
  const plain = cluster.pod({ spec: { future: { field: 1 } } });
  const gated = await admit(app, plain);
  t.strictSame(gated, merge(plain, GATED));
  t.strictSame(await admit(app, gated), gated);
  t.strictSame(
    (await admit(app, cluster.pod({ spec: { schedulingGates: [{ name: 'queue' }] } }))).spec.schedulingGates,
    [{ name: 'queue' }, ...GATED.spec.schedulingGates],
  );
  t.equal(cluster.state.reservations.size, 0);
});

t.test('every other pod is left alone, at once', async (t) => {
  const cluster = pinning();
  const other = cluster.put(workload('ReplicaSet', 'api-1', 1, ownedBy(cluster.put(deployment('api', 1)))));
  const cases = {
    'without an owner': [pod('bare', { metadata: { labels: { app: 'web' } } })],
    'of another workload': [pod('api', ownedBy(other))],
    'of another workload, whatever else it holds': [pod('api', ownedBy(other), { spec: { tolerations: 7 } })],
    'of an unseen owner that no policy can select': [pod('new', ownedBy(unseen('api-2')))],
    'of a Job': [
      pod('job', ownedBy({ apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'web', uid: 'job' } })),
    ],
    'with a node': [cluster.pod({ spec: { nodeName: 'spot-0' } })],
    'that is a mirror': [cluster.pod({ metadata: { annotations: { 'kubernetes.io/config.mirror': 'x' } } })],
    'that the leader could not read': [cluster.pod({ spec: { containers: 7 } })],
    'that is being updated': [cluster.pod(), { operation: 'UPDATE' }],
    'that is no pod': [cluster.pod(), { kind: { group: 'example.test', kind: 'Pod' } }],
    'in our own namespace': [cluster.pod(), {}, { ownNamespace: 'default' }],
    'while no replica leads': [cluster.pod(), {}, { hasLeader: () => false }],
  };
  for (const [what, [object, request, options]] of Object.entries(cases))
    t.strictSame(await admit(webhookFor(cluster, options), object, request), object, `a pod ${what}`);

  const app = webhookFor(cluster);
  const isChanged = async (object, namespace) =>
    'schedulingGates' in (await admit(app, object, { namespace })).spec;
  for (const namespace of ['kube-system', 'shop']) {
    const inIt = { metadata: { namespace, uid: namespace } };
    const set = cluster.put(workload('StatefulSet', 'db', 1, inIt));
    cluster.put(
      merge(
        policy('db', undefined, {
          ...PINNING,
          resourceSelectors: [{ apiVersion: 'apps/v1', kind: 'StatefulSet' }],
        }),
        inIt,
      ),
    );
    t.equal(await isChanged(pod('db-0', ownedBy(set)), namespace), namespace === 'shop', namespace);
  }
  cluster.state.sync = 'loading';
  t.notOk(await isChanged(cluster.pod(), 'default'), 'before the cluster has been read');
  const plain = new FakeCluster();
  t.notOk(
    (await admit(webhookFor(plain), plain.pod())).spec.schedulingGates,
    'under a policy without inject',
  );
});

t.test('an unseen owner is awaited for a second, and then its pod is gated', async (t) => {
  const cluster = pinning();
  const { clock } = cluster;
  const app = webhookFor(cluster);
  t.has(await clock.runUntil(admit(app, pod('a', ownedBy(unseen('web-2'))))), GATED);
  t.equal(clock.monotonic(), 1000);

  clock.after(20, () => cluster.put(unseen('web-3')));
  t.notOk((await clock.runUntil(admit(app, pod('b', ownedBy(unseen('web-3')))))).spec.schedulingGates);
});

t.test(
  'inject: SchedulerName redirects the default scheduler only, and adds each toleration once',
  async (t) => {
    const cluster = new FakeCluster(undefined, { inject: 'SchedulerName' });
    const own = { key: 'old', operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 5 };
    for (const name of ['spot', 'on-demand'])
      cluster.put(nodeGroup(name, { nodes: [], podOverrides: { tolerations: [SPOT_TAINT] } }));
    const usual = cluster.pod({ spec: { schedulerName: 'default-scheduler', tolerations: [own] } });
    t.strictSame(
      await admit(webhookFor(cluster), usual),
      merge(usual, { spec: { schedulerName: 'ours', tolerations: [own, SPOT_TAINT] } }),
    );
    t.strictSame(await admit(webhookFor(cluster, { schedulerNames: [], noExtender: true }), usual), usual);
    const onGke = cluster.pod({ spec: { schedulerName: 'gke.io/optimize-utilization-scheduler' } });
    t.equal((await admit(webhookFor(cluster), onGke)).spec.schedulerName, 'ours', "GKE's is nobody's choice");
    const foreign = cluster.pod({ spec: { schedulerName: 'volcano' } });
    t.strictSame(await admit(webhookFor(cluster), foreign), foreign);
  },
);

t.test('a malformed review is refused with its cause', async (t) => {
  const cluster = pinning();
  const app = webhookFor(cluster);
  const good = reviewOf(cluster.pod());
  for (const [payload, statusCode, cause] of [
    ['', 400, /empty/],
    ['{"request":', 400, /JSON/],
    ['[]', 400, /must be an AdmissionReview/],
    [{ ...good, apiVersion: 'admission.k8s.io/v1beta1' }, 400, /apiVersion/],
    [{ ...good, request: undefined }, 400, /request/],
    [reviewOf(cluster.pod(), { uid: '' }), 400, /request\.uid/],
    [reviewOf(null), 400, /request\.object/],
    [reviewOf(cluster.pod({ spec: { schedulingGates: 'x' } })), 400, /spec\.schedulingGates/],
    [' '.repeat(17 * 2 ** 20), 413, /webhook's limit/],
  ]) {
    const reply = await app.inject({ method: 'POST', url: '/mutate', payload });
    t.match({ statusCode: reply.statusCode, ...reply.json() }, { statusCode, Error: cause });
  }
});
