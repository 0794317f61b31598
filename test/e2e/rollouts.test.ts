import t from 'tap';
import { isReady } from '../support/kubelet.js';
import { deployment, merge, ownedBy, PINNING, selecting, template, workload } from '../support/objects.js';
import { PinningCluster, startPinningPlane } from '../support/pinning-cluster.js';
import { groupOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

const shared = await startPinningPlane(t);
const strategy = (maxSurge, maxUnavailable) => ({
  spec: { strategy: { rollingUpdate: { maxSurge, maxUnavailable } } },
});
const FLOOR = { spot: 7, 'on-demand': { weight: 3, minReplicas: 2 } };

for (const way of ['pins', 'the extender']) {
  const inject = way === 'pins' ? PINNING : {};
  const scheduled = way === 'pins' ? {} : template({ spec: { schedulerName: 'kube-apportion' } });
  async function open(t, groups) {
    const cluster = await PinningCluster.open(t, shared, { groups });
    if (way !== 'pins')
      await cluster.startScheduler(undefined, { profiles: [{ schedulerName: 'kube-apportion' }] });
    return cluster;
  }

  t.test(`under ${way}, rollouts finish in a cluster that is exactly full`, async (t) => {
    const cluster = await open(t, { spot: [4, 3], 'on-demand': [3] });
    await cluster.setPolicy('web', undefined, inject);
    await cluster.api.create(deployment('web', 10, scheduled));
    let version = 0;
    for (const [weights, ...settings] of [
      [undefined, 0, 1],
      [undefined, 1, 1],
      [undefined, '25%', '25%'],
      [FLOOR, 1, 1],
    ]) {
      await cluster.setPolicy('web', weights);
      await untilEqual(
        'the seats',
        () =>
          new Set(
            cluster
              .pods()
              .map(({ metadata }) => metadata.annotations?.['kube-apportion/seat'])
              .filter(Boolean),
          ).size,
        10,
      );
      await cluster.api.patch('Deployment', 'web', strategy(...settings));
      await cluster.roll(`v${++version}`);
      await cluster.untilRolledOut();
      await cluster.expectSplit([7, 3]);
    }
    t.equal(cluster.evictions, 0);
  });

  t.test(`under ${way}, two revisions are at the split together`, async (t) => {
    const cluster = await open(t, { a: [100], b: [100], c: [100] });
    const weights = { a: 8, b: 1, c: 1 };
    await cluster.setPolicy('web', weights, inject);
    await cluster.api.create(deployment('web', 10, scheduled));
    await cluster.expectSplit([8, 1, 1]);
    await cluster.untilCosted(10);
    // The new pods never become available, so the rollout stops when five have been replaced.
    const halfway = merge(
      strategy(0, 5),
      { spec: { minReadySeconds: 500 } },
      template({ metadata: { labels: { version: 'v2' } } }),
    );
    await cluster.api.patch('Deployment', 'web', halfway);
    await untilEqual(
      'new pods',
      () => cluster.pods('web').filter((one) => one.metadata.labels.version && isReady(one)).length,
      5,
    );
    await cluster.expectSplit([8, 1, 1], 'web');

    // As Argo Rollouts does it: the canary grows first, and both ReplicaSets note the Rollout's replicas.
    const owner = await cluster.api.create({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'shop' },
    });
    await cluster.setPolicy('shop', weights, merge(selecting('ConfigMap', 'shop', 'v1'), inject));
    const revision = (hash, replicas) => {
      const labels = { app: 'shop', hash };
      const metadata = { annotations: { 'rollout.argoproj.io/desired-replicas': '10' } };
      const spec = { selector: { matchLabels: labels }, template: { metadata: { labels } } };
      return workload(
        'ReplicaSet',
        `shop-${hash}`,
        replicas,
        merge(ownedBy(owner), { metadata, spec }, scheduled),
      );
    };
    await cluster.api.create(revision('stable', 10));
    await cluster.expectSplit([8, 1, 1], 'shop');
    await cluster.api.create(revision('canary', 5));
    await until('the canary', () => cluster.pods('shop').filter(isReady).length === 15);
    await cluster.untilCosted(25);
    await cluster.scale(5, 'shop-stable', 'ReplicaSet');
    await cluster.expectSplit([8, 1, 1], 'shop');
    await untilEqual('the status', async () => (await cluster.status('shop')).split, 'a 8/8, b 1/1, c 1/1');
    await cluster.scale(10, 'shop-canary', 'ReplicaSet');
    await cluster.scale(0, 'shop-stable', 'ReplicaSet');
    await until('the canary alone', () =>
      cluster.pods('shop').every(({ metadata }) => metadata.labels.hash === 'canary'),
    );
    await cluster.expectSplit([8, 1, 1], 'shop');
  });

  t.test(`under ${way}, a minimum holds throughout a rollout that has room`, async (t) => {
    const cluster = await open(t, { spot: [100], 'on-demand': [100] });
    await cluster.setPolicy('web', { spot: 1, 'on-demand': { weight: 0, minReplicas: 2 } }, inject);
    await cluster.api.create(deployment('web', 10, merge(scheduled, strategy(1, 2))));
    await cluster.expectSplit([8, 2]);
    await cluster.untilCosted(10);
    let fewest = Infinity;
    shared.kubelet.observers.add(() => {
      fewest = Math.min(
        fewest,
        cluster.pods().filter((one) => isReady(one) && groupOf(one) === 'on-demand').length,
      );
    });
    await cluster.roll('v2');
    await cluster.untilRolledOut();
    await cluster.expectSplit([8, 2]);
    t.equal(fewest, 2);
  });
}
