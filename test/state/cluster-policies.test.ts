import t from 'tap';
import { policyOf } from '../../src/split/governed.js';
import { FakeCluster, NODES } from '../support/fake-cluster.js';
import {
  clusterPolicy,
  deployment,
  GATED,
  merge,
  namespace,
  OPTED_OUT,
  PINNING,
  policy,
  selecting,
  template,
} from '../support/objects.js';
import { admit, webhookFor } from '../support/reviews.js';

/** Deployment web, under cluster policy `all` alone. */
function fleet(spec?) {
  const cluster = new FakeCluster();
  cluster.state.policies.namespaced.remove(policy('web'));
  cluster.put(namespace('default'));
  cluster.put(clusterPolicy('all', undefined, spec));
  const { resolver, workloads } = cluster.state;
  return { cluster, winner: (name = 'web') => resolver.policyFor(workloads.get(`Deployment/${name}`))?.name };
}

t.test(
  'any namespaced policy beats a cluster policy, and among those the closest and then the oldest wins',
  async (t) => {
    const { cluster, winner } = fleet();
    cluster.put(merge(clusterPolicy('older'), { metadata: { creationTimestamp: '2020-01-01T00:00:00Z' } }));
    t.equal(winner(), 'older');
    cluster.put(clusterPolicy('named', undefined, selecting('Deployment', 'web')));
    t.equal(winner(), 'named');
    cluster.put(policy('all', undefined, selecting('Deployment')));
    t.same(cluster.state.resolver.keysFor(cluster.state.workloads.get('Deployment/web')), [
      'default/all',
      'named',
      'older',
      'all',
    ]);
  },
);

t.test("a namespace's labels take effect at once, and its workloads are announced", async (t) => {
  const { cluster, winner } = fleet({ namespaceSelector: { matchLabels: { spot: 'yes' } } });
  const told = [];
  cluster.state.resolver.changes.add((changed) => told.push(...[...changed].map(({ name }) => name)));
  const after = (labels) => (cluster.put(namespace('default', labels)), winner());
  t.same([{}, { spot: 'yes' }, { spot: 'yes', ...OPTED_OUT }].map(after), [undefined, 'all', undefined]);
  t.same(told, ['web', 'web']);
});

t.test("a platform's own namespaces are never covered", async (t) => {
  const { cluster, winner } = fleet();
  const labels = {
    keda: { 'kubernetes.azure.com/managedby': 'aks' },
    system: { 'control-plane': 'true' },
    own: { 'control-plane': 'controller-manager' },
  };
  const names = [
    'openshift-ingress',
    'gmp-system',
    'gke-managed-cim',
    'keda',
    'system',
    'own',
    'openshifters',
  ];
  for (const name of names) {
    cluster.put(namespace(name, labels[name]));
    cluster.put(deployment(name, 1, { metadata: { namespace: name } }));
  }
  t.same(names.filter(winner), ['own', 'openshifters']);
});

t.test('kube-system and our own namespace are never covered', async (t) => {
  const { cluster, winner } = fleet();
  const names = ['kube-system', 'kube-apportion', 'tools'];
  for (const name of names) {
    cluster.put(namespace(name));
    cluster.put(deployment(name, 1, { metadata: { namespace: name } }));
  }
  t.same(names.map(winner), [undefined, undefined, 'all']);
  cluster.put(merge(clusterPolicy('all'), { status: { ownNamespace: 'tools' } }));
  t.same(names.map(winner), [undefined, 'all', undefined], 'a command goes by the stored status');
});

t.test('a label or an annotation opts a workload out of cluster policies alone', async (t) => {
  const { cluster, winner } = fleet();
  for (const field of ['labels', 'annotations']) {
    const metadata = { [field]: OPTED_OUT };
    for (const more of [{ metadata }, template({ metadata })]) {
      cluster.scale(10, more);
      t.equal(winner(), undefined);
    }
  }
  const waiting = { metadata: { annotations: { 'kube-apportion/require-policy': 'true' } } };
  t.same(await cluster.passed(cluster.pod(waiting)), NODES);
  cluster.put(policy('web'));
  t.equal(winner(), 'web');
});

t.test('an invalid cluster policy holds no pod', async (t) => {
  const { cluster } = fleet();
  cluster.put(clusterPolicy('all', { spot: -1 }));
  t.same(await cluster.passed(cluster.pod()), NODES);
});

t.test('a pod waits for a namespace that the watch has not shown, unless none can be read', async (t) => {
  const { cluster } = fleet(PINNING);
  const { state, clock } = cluster;
  state.namespaces.remove(namespace('default'));
  const pod = cluster.pod();
  t.has(await clock.runUntil(admit(webhookFor(cluster), pod)), GATED);
  const kind = () => policyOf(state, { pod: state.pods.read(pod), attempt: true }).kind;
  t.equal(kind(), 'held');
  state.namespaces.unreadable = 'no rights';
  t.equal(kind(), 'free');
  cluster.put(namespace('default'));
  t.equal(kind(), 'managed');
});

t.test('status stays bounded at ten thousand workloads, each with a problem or left alone', async (t) => {
  const { cluster } = fleet();
  const kinds = [
    { metadata: { labels: OPTED_OUT } },
    ...[{ gpu: 'true' }, { group: 'spot' }].map((nodeSelector) => template({ spec: { nodeSelector } })),
    {},
  ];
  for (let i = 0; i < 500; i++) cluster.put(namespace(`team-${i}`));
  for (let i = 0; i < 10_000; i++)
    cluster.put(
      deployment(`app-${i}`, 3, merge({ metadata: { namespace: `team-${i % 500}` } }, kinds[i % 4])),
    );
  const status = await cluster.statusOf('all');
  t.match(status, {
    workloadCount: 5001,
    desired: 15_010,
    leftAloneCount: 5000,
    workloads: { length: 50, 0: { namespace: 'default', name: 'web' } },
    leftAlone: { length: 50, 49: { reason: 'NoNodeFits' } },
  });
  t.ok(JSON.stringify(status).length < 40_000);
});
