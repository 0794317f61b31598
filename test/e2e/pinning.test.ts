import t from 'tap';
import { Autoscaler } from '../support/autoscaler.js';
import {
  deployment,
  GATED,
  isIn,
  merge,
  node,
  nodeGroup,
  PINNING,
  pod,
  requiring,
  selecting,
  SPOT_TAINT,
  template,
  workload,
} from '../support/objects.js';
import { PinningCluster, startPinningPlane } from '../support/pinning-cluster.js';
import { cli, metric } from '../support/processes.js';
import { termsOf } from '../support/reference-affinity.js';
import { groupOf, isGated, pinOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

const selectsNodes = (pod) => termsOf(pod) ?? pod.spec.nodeSelector;

const shared = await startPinningPlane(t);
const { plane } = shared;
const labelled = (labels) => ({ metadata: { labels } });
const override = (cluster, group, podOverrides) =>
  cluster.api.patch('NodeGroup', group, { spec: { podOverrides } });

const UNREACHABLE = { key: 'node.kubernetes.io/unreachable', operator: 'Exists', effect: 'NoExecute' };

t.test('an autoscaler adds tainted spot nodes for an unedited Deployment', async (t) => {
  const cluster = await PinningCluster.open(t, shared, { groups: { spot: [], 'on-demand': [100] } });
  const autoscaler = new Autoscaler(cluster, [
    node('on-demand', 'on-demand', 4),
    node('spot', 'spot', 4, { spec: { taints: [SPOT_TAINT] } }),
  ]);
  await override(cluster, 'spot', {
    tolerations: [SPOT_TAINT, { ...UNREACHABLE, tolerationSeconds: 86_400 }],
    labels: { centre: 'spot', app: 'other' },
    annotations: { note: '$patch: "delete"' },
    imageRegistry: 'mirror.example',
  });
  await cluster.setPolicy('web', undefined, PINNING);
  const own = { key: 'own', operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 7 };
  const initContainers = [{ name: 'init', image: 'other.example:5000/team/init:1' }];
  await cluster.api.create(deployment('web', 20, template({ spec: { tolerations: [own], initContainers } })));
  await cluster.expectSplit([14, 6]);
  await autoscaler.stop();
  t.same(autoscaler.added, ['spot-100', 'spot-101', 'spot-102', 'spot-103']);
  t.equal((await cluster.api.get('Deployment', 'web')).metadata.generation, 1);

  const [onSpot, onDemand] = ['spot', 'on-demand'].map((group) =>
    cluster.pods().find((one) => groupOf(one) === group),
  );
  t.strictSame([onSpot.spec.nodeSelector, onSpot.spec.affinity], [{ group: 'spot' }, undefined]);
  t.has(onSpot, {
    metadata: { labels: { centre: 'spot', app: 'web' }, annotations: { note: '$patch: "delete"' } },
    spec: {
      tolerations: [own],
      containers: [{ image: 'mirror.example/library/app', resources: { requests: { cpu: '1' } } }],
      initContainers: [{ image: 'mirror.example/team/init:1' }],
    },
  });
  t.same(
    [onSpot, onDemand].map(
      ({ spec }) => spec.tolerations.find(({ key }) => key === UNREACHABLE.key).tolerationSeconds,
    ),
    [86_400, 300],
  );
  t.same([onDemand.metadata.labels.centre, onDemand.spec.containers[0].image], [undefined, 'app']);
  await cluster.condition('Balanced', 'Balanced');
  t.match(await cluster.status(), { workloads: [{ gated: 0, pinned: 20 }] });
  t.equal(await metric(cluster.extender.url, 'pins_total'), 20);
});

t.test('a burst of 300 is exact with one write a pod, and so is each scale-down', async (t) => {
  const cluster = await PinningCluster.open(t, shared, { groups: { a: [300], b: [300], c: [300] } });
  await cluster.setPolicy('web', { a: 1, b: 2, c: 7 }, PINNING);
  await cluster.api.create(deployment('web', 300));
  await cluster.expectSplit([30, 60, 210]);
  for (const [replicas, split] of [
    [100, [10, 20, 70]],
    [10, [1, 2, 7]],
    [3, [0, 1, 2]],
  ]) {
    await cluster.scale(replicas);
    await cluster.expectSplit(split);
  }
  await cluster.condition('Balanced', 'Balanced');
  t.equal(cluster.podWrites, 300);
});

t.test('a quota that refuses half of the pods, and dry runs, take no seat', async (t) => {
  const cluster = await PinningCluster.open(t, shared);
  await cluster.setPolicy('web', undefined, PINNING);
  // No controller keeps a quota's status here, but the API server adds to it as it admits pods.
  const setQuota = (pods, used) =>
    cluster.api.patch('ResourceQuota', 'pods', { status: { hard: { pods }, used } }, '/status');
  await cluster.api.create({
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { name: 'pods' },
    spec: { hard: { pods: '5' } },
  });
  await setQuota('5', { pods: '0' });
  await cluster.api.create(deployment('web', 10));
  const { metadata } = await until('a pod', () => cluster.pods()[0]);
  const copy = pod('dry', {
    metadata: { labels: metadata.labels, ownerReferences: metadata.ownerReferences },
  });
  const outcomes = new Set();
  const withDryRuns = (read) => async () => {
    outcomes.add(
      await cluster.api
        .create(copy, { dryRun: 'All' })
        .then(isGated, ({ message }) => (/exceeded quota/.test(message) ? 'refused' : message)),
    );
    return read();
  };
  await untilEqual(
    'half of the pods',
    withDryRuns(() => cluster.split()),
    [3, 2],
  );
  await until(
    'a refusal',
    withDryRuns(() => outcomes.has('refused')),
  );
  await setQuota('100');
  await untilEqual(
    'the split',
    withDryRuns(() => cluster.split()),
    [7, 3],
  );
  t.ok(outcomes.has(true), 'the dry runs were gated too');
  t.equal(await cluster.reservations(), 0);
  t.equal(cluster.podWrites, 10);
});

t.test(
  "a pod's own terms hold in an entry that pools groups of different labels, one of them full",
  async (t) => {
    const cluster = await PinningCluster.open(t, shared, { groups: { a: [], b: [], 'on-demand': [] } });
    await cluster.api.patch('NodeGroup', 'b', { spec: { matchLabels: { group: null, pool: 'b' } } });
    await cluster.api.createAll([
      node('a-0', 'a', 2, labelled({ zone: 'x' })),
      node('a-1', 'a', 100, labelled({ zone: 'z' })),
      node('b-0', 'none', 100, labelled({ pool: 'b', disk: 'ssd' })),
      node('b-1', 'none', 100, labelled({ pool: 'b' })),
      node('on-demand-0', 'on-demand', 100, labelled({ zone: 'x' })),
    ]);
    await until('the groups', async () => (await cluster.api.get('NodeGroup', 'b')).status?.nodeCount === 2);
    await cluster.setPolicy(
      'web',
      { 'a+b': 7, 'on-demand': 3 },
      merge(PINNING, { placement: { spillAfterSeconds: 1 } }),
    );
    const own = [isIn('zone', 'x'), isIn('disk', 'ssd')];
    await cluster.api.create(
      deployment('web', 10, template(requiring(...own.map((one) => ({ matchExpressions: [one] }))))),
    );
    await cluster.expectSplit([2, 5, 3]);
    t.same([...new Set(cluster.pods().map(({ spec }) => spec.nodeName))].sort(), [
      'a-0',
      'b-0',
      'on-demand-0',
    ]);
    const inB = cluster.pods().find((one) => pinOf(one) === 'b');
    t.strictSame(
      [inB.spec.nodeSelector, termsOf(inB)],
      // The webhook has repeated them for each group that an open pin might admit.
      [{ pool: 'b' }, [...own, ...own].map((one) => ({ matchExpressions: [one] }))],
    );

    // Only the scheduler knows that a node is ruled out by a host port, so the pod must try it to find out.
    await cluster.api.delete('Deployment', 'web');
    await cluster.expectSplit([0, 0, 0]);
    await cluster.api.create(node('b-2', 'none', 100, labelled({ pool: 'b', disk: 'ssd' })));
    await cluster.api.create(
      pod('rival', {
        spec: {
          nodeName: 'a-0',
          containers: [{ name: 'main', image: 'app', ports: [{ containerPort: 80, hostPort: 80 }] }],
        },
      }),
    );
    const { containers } = (await cluster.api.get('Pod', 'rival')).spec;
    await cluster.api.create(
      deployment(
        'web',
        3,
        template(
          merge(requiring(...own.map((one) => ({ matchExpressions: [one] }))), { spec: { containers } }),
        ),
      ),
    );
    await cluster.expectSplit([0, 2, 1], 'web');
  },
);

t.test(
  'pods past every maximum stay gated and say why, until the policy allows them or is deleted',
  async (t) => {
    const cluster = await PinningCluster.open(t, shared);
    const capped = (maxReplicas) => ({
      spot: { weight: 7, maxReplicas },
      'on-demand': { weight: 3, minReplicas: 2, maxReplicas: 2 },
    });
    await cluster.setPolicy('web', capped(3), PINNING);
    await cluster.api.create(deployment('web', 10));
    await cluster.expectSplit([3, 2, 5]);
    await untilEqual(
      'the Events',
      async () =>
        (await cluster.events('PodsGated')).filter(({ involvedObject }) => involvedObject.kind === 'Pod')
          .length,
      5,
    );
    await until('the status', async () =>
      /5 pods gated: .* at its maximum/.test(await cluster.condition('Scheduled', 'PodsGated')),
    );
    const flags = ['--kubeconfig', plane.kubeconfig, '-n', cluster.namespace];
    t.match((await cli(['status', ...flags])).stdout, /pinned: 5, gated: 5[^]*5 pods gated/);
    t.match(
      (await cli(['explain', cluster.pods().find(isGated).metadata.name, ...flags])).stdout,
      'It stays gated: every entry',
    );
    t.equal(await metric(cluster.extender.url, 'pods_gated'), 5);
    t.ok((await metric(cluster.extender.url, 'oldest_gated_pod_age_seconds')) >= 1);

    await cluster.setPolicy('web', capped(5));
    await cluster.expectSplit([5, 2, 3]);
    await cluster.api.delete('PropagationPolicy', 'web');
    await untilEqual('bound pods', () => cluster.bound, 10);
    t.equal(cluster.pods().filter(pinOf).length, 7, 'the last three were ungated without a pin');
  },
);

t.test(
  "a pod is pinned once another controller's gate is lifted, and a gate in the template needs no webhook",
  async (t) => {
    const cluster = await PinningCluster.open(t, shared);
    await cluster.setPolicy('web', undefined, PINNING);
    await cluster.api.create(
      deployment('web', 10, template({ spec: { schedulingGates: [{ name: 'example.test/queue' }] } })),
    );
    await untilEqual('gated pods', () => cluster.pods().filter(isGated).length, 10);
    for (const { metadata, spec } of cluster.pods()) {
      t.same(spec.schedulingGates, [{ name: 'example.test/queue' }, ...GATED.spec.schedulingGates]);
      await cluster.api.patch('Pod', metadata.name, GATED);
    }
    await cluster.expectSplit([7, 3]);

    cluster.balancer.stop();
    await cluster.setPolicy('api');
    await cluster.api.createAll([
      deployment('api', 10, template(GATED)),
      deployment('free', 1, template(GATED)),
      pod('bare', GATED),
    ]);
    const waits = merge(GATED, { metadata: { annotations: { 'kube-apportion/require-policy': 'true' } } });
    await cluster.api.create(deployment('late', 3, template(waits)));
    await cluster.expectSplit([7, 3], 'api');
    await untilEqual('bound pods', () => cluster.bound, 22);
    await untilEqual('the Events', async () => (await cluster.events('PodsGated')).length, 3);
    t.notOk(cluster.pods('free').some(selectsNodes));
    await cluster.setPolicy('late');
    await cluster.expectSplit([2, 1], 'late');
  },
);

t.test(
  'a StatefulSet keeps its ordinals, but a pod whose volume is in another zone runs with its volume',
  async (t) => {
    const cluster = await PinningCluster.open(t, shared, { groups: { spot: [], 'on-demand': [] } });
    const zone = 'topology.kubernetes.io/zone';
    await cluster.api.createAll([
      node('spot-0', 'spot', 9, labelled({ [zone]: 'a' })),
      node('on-demand-0', 'on-demand', 9, labelled({ [zone]: 'b' })),
    ]);
    await until(
      'the groups',
      async () => (await cluster.api.get('NodeGroup', 'spot')).status?.nodeCount === 1,
    );
    const claim = {
      accessModes: ['ReadWriteOnce'],
      storageClassName: '',
      resources: { requests: { storage: '1Gi' } },
    };
    for (const [ordinal, zones] of [['b'], ['a', 'b'], ['a', 'b'], ['a', 'b'], ['a', 'b']].entries()) {
      await cluster.api.create({
        apiVersion: 'v1',
        kind: 'PersistentVolume',
        metadata: { name: `${cluster.namespace}-${ordinal}` },
        spec: {
          accessModes: claim.accessModes,
          capacity: { storage: '1Gi' },
          local: { path: '/data' },
          claimRef: { namespace: cluster.namespace, name: `data-db-${ordinal}` },
          nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [isIn(zone, ...zones)] }] } },
        },
      });
    }
    // A scheduler that refuses a pod just as its claim is bound may not try it again for five minutes. The first
    // ordinal's claim is left to come late, because a pod that was pinned before then is replaced.
    for (const name of ['data-db-1', 'data-db-2', 'data-db-3', 'data-db-4']) {
      await cluster.api.create({
        apiVersion: 'v1',
        kind: 'PersistentVolumeClaim',
        metadata: { name },
        spec: claim,
      });
      await until(
        name,
        async () => (await cluster.api.get('PersistentVolumeClaim', name)).status.phase === 'Bound',
      );
    }
    await cluster.setPolicy('db', undefined, merge(PINNING, selecting('StatefulSet', 'db')));
    const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: claim }];
    await cluster.api.create(
      workload('StatefulSet', 'db', 5, { spec: { podManagementPolicy: 'Parallel', volumeClaimTemplates } }),
    );
    await cluster.expectSplit([2, 3]);
    const groups = cluster
      .pods()
      .sort((a, b) => a.metadata.name.localeCompare(b.metadata.name))
      .map(groupOf);
    t.same(groups, ['on-demand', 'on-demand', 'spot', 'spot', 'on-demand']);
    t.match(await cluster.condition('Balanced', 'Misplaced', 'db'), '1 pod misplaced');
  },
);

t.test(
  'a node in two entries counts where its pod was pinned, and listed nodes are pinned by hostname',
  async (t) => {
    const cluster = await PinningCluster.open(t, shared, { groups: { spot: [] } });
    await cluster.api.createAll([
      node('spot-0', 'spot', 20, labelled({ 'kubernetes.io/hostname': 'short' })),
      nodeGroup('listed', { nodes: ['spot-0'] }),
    ]);
    await until(
      'the group',
      async () => (await cluster.api.get('NodeGroup', 'listed')).status?.nodeCount === 1,
    );
    await cluster.setPolicy('web', { spot: 7, listed: 3 }, PINNING);
    await cluster.api.create(deployment('web', 10));
    await cluster.expectSplit([10]);
    await untilEqual('the status', async () => (await cluster.status()).split, 'spot 7/7, listed 3/3');
    t.same(cluster.pods().find((one) => pinOf(one) === 'listed').spec.nodeSelector, {
      'kubernetes.io/hostname': 'short',
    });
  },
);

t.test('inject: SchedulerName sends unedited pods to the extender, with the tolerations', async (t) => {
  const cluster = await PinningCluster.open(t, shared, {
    groups: { spot: [], 'on-demand': [100] },
    flags: ['--scheduler-name=kube-apportion'],
  });
  await cluster.startScheduler(undefined, { profiles: [{ schedulerName: 'kube-apportion' }] });
  await cluster.api.create(node('spot-0', 'spot', 100, { spec: { taints: [SPOT_TAINT] } }));
  await override(cluster, 'spot', { tolerations: [SPOT_TAINT], imageRegistry: 'mirror.example' });
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([0, 10]);
  await cluster.setPolicy('web', undefined, { inject: 'SchedulerName' });
  t.match(await cluster.condition('Scheduled', 'WrongScheduler'), 'roll the workload');
  t.match(
    await cluster.condition('GroupsReady', 'OverridesIgnored'),
    'only inject: NodeAffinity applies imageRegistry',
  );
  const fewestAvailable = cluster.trackFewestAvailable();
  await cluster.setPolicy('web', undefined, { rebalance: { maxUnavailable: 7 } });
  await cluster.expectSplit([7, 3]);
  t.equal(fewestAvailable(), 10);
  await cluster.roll('v2');
  await cluster.untilRolledOut();
  await cluster.expectSplit([7, 3]);
  t.same([...new Set(cluster.pods().map(({ spec }) => spec.schedulerName))], ['kube-apportion']);
  t.notOk(cluster.pods().some(selectsNodes));
});
