import { readdirSync } from 'node:fs';
import t from 'tap';
import { Autoscaler } from '../support/autoscaler.js';
import { BEFORE_RELEASE } from '../support/before-release.js';
import { deployment, isIn, node, requiring, template } from '../support/objects.js';
import { PinningCluster, startPinningPlane } from '../support/pinning-cluster.js';
import { untilEqual } from '../support/until.js';

const shared = await startPinningPlane(t);
const FOLDER = 'examples/autoscaled';
const AKS = 'kubernetes.azure.com/scalesetpriority';
const EKS = 'eks.amazonaws.com/capacityType';
const GKE = 'cloud.google.com/gke';
const KARPENTER = 'karpenter.sh/capacity-type';
const OS = 'kubernetes.io/os';

/** `taint` is one of its labels. */
function machine(name, labels, taint?) {
  const taints = taint ? [{ key: taint, value: labels[taint], effect: 'NoSchedule' }] : [];
  return node(name, 'any', 4, { metadata: { labels: { [OS]: 'linux', ...labels } }, spec: { taints } });
}

const onGke = (kind) => ({ [`${GKE}-provisioning`]: kind, [`${GKE}-${kind}`]: 'true' });
const GKE_STANDARD = { [`${GKE}-provisioning`]: 'standard' };
const BY_KARPENTER = { spot: { [KARPENTER]: 'spot' }, onDemand: { [KARPENTER]: 'on-demand' } };

const PLATFORMS = {
  AKS: { file: 'aks', spot: { [AKS]: 'spot' }, taint: AKS, onDemand: {} },
  EKS: { file: 'eks', spot: { [EKS]: 'SPOT' }, onDemand: { [EKS]: 'ON_DEMAND' } },
  GKE: { file: 'gke', spot: onGke('spot'), taint: `${GKE}-spot`, onDemand: GKE_STANDARD },
  'GKE with preemptible nodes': {
    file: 'gke',
    spot: onGke('preemptible'),
    taint: `${GKE}-preemptible`,
    onDemand: GKE_STANDARD,
  },
  Karpenter: { file: 'karpenter', ...BY_KARPENTER },
};

t.same(
  new Set(readdirSync(FOLDER)),
  new Set(
    [...Object.values(PLATFORMS).map(({ file }) => file), 'policy', 'policy-with-managed'].map(
      (name) => `${name}.yaml`,
    ),
  ),
);

/** `groups` are the prefixes of the nodes' names, by which the split is counted. */
async function applying(t, files, groups = [], more = {}) {
  const cluster = await PinningCluster.open(t, shared, {
    groups: Object.fromEntries(['spot', 'on-demand', ...groups].map((name) => [name, []])),
  });
  await cluster.api.delete('NodeGroup');
  const flags = files.map((file) => `--filename=${FOLDER}/${file}.yaml`);
  await shared.plane.kubectl('apply', '-n', cluster.namespace, ...flags);
  await cluster.condition('GroupsReady', 'GroupEmpty');
  await cluster.api.create(deployment('web', 0, more));
  return cluster;
}

const nodesIn = async ({ api }, group) => (await api.get('NodeGroup', group)).status?.nodeCount;

async function expectGrowth(cluster, { spot, taint, onDemand, source }, replicas, split) {
  const pools = [machine('spot', spot, taint), machine('on-demand', onDemand)];
  const autoscaler = new Autoscaler(cluster, pools, { source });
  try {
    await cluster.scale(replicas);
    await cluster.expectSplit(split);
  } finally {
    await autoscaler.stop();
  }
}

for (const [name, platform] of Object.entries(PLATFORMS)) {
  t.test(
    `${name} grows both pools from nothing`,
    ['GKE', 'Karpenter'].includes(name) ? {} : BEFORE_RELEASE,
    async (t) => {
      const cluster = await applying(t, [platform.file, 'policy']);
      await expectGrowth(cluster, platform, 10, [7, 3]);
    },
  );
}

t.test('a reserved node of Karpenter or EKS Auto Mode takes the on-demand pods', async (t) => {
  const cluster = await applying(t, ['karpenter', 'policy'], ['reserved']);
  await cluster.api.create(machine('reserved-0', { [KARPENTER]: 'reserved' }));
  await untilEqual('its group', () => nodesIn(cluster, 'on-demand'), 1);
  const platform = { ...BY_KARPENTER, source: 'eks-auto-mode/compute' };
  await expectGrowth(cluster, platform, 10, [7, 0, 3]);
  t.equal(cluster.evictions, 0);
});

// The policy's own wait, five minutes, is longer than these tests'.
for (const hasOwnTerms of [false, true]) {
  t.test(
    `Karpenter adds what a managed group lacks, ${hasOwnTerms ? 'with' : 'without'} affinity`,
    async (t) => {
      const own = hasOwnTerms ? template(requiring({ matchExpressions: [isIn(OS, 'linux')] })) : {};
      const cluster = await applying(t, ['karpenter', 'policy-with-managed'], ['managed'], own);
      await cluster.api.create(machine('managed-0', { [EKS]: 'ON_DEMAND' }));
      await untilEqual('its group', () => nodesIn(cluster, 'managed'), 1);
      // The managed node is filled before Karpenter's can compete with it.
      await cluster.scale(13);
      await cluster.expectSplit([0, 0, 4, 9]);
      await expectGrowth(cluster, { ...BY_KARPENTER, source: undefined }, 40, [28, 8, 4]);
      t.equal(cluster.evictions, 0);
    },
  );
}
