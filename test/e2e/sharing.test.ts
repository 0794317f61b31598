/** What else can refuse, rewrite or delay a pod between our webhook and its node. The cases run side by side. */
import t from 'tap';
import { enforce, mutate, RULES } from '../support/admission.js';
import { MoveScene } from '../support/move-scene.js';
import {
  clusterPolicy,
  deployment,
  job,
  JOBS,
  merge,
  node,
  PINNING,
  selecting,
  spill,
  SPOT_TAINT,
  template,
  withSite,
  workload,
} from '../support/objects.js';
import { PinningCluster, startPinningPlane } from '../support/pinning-cluster.js';
import { termsOf } from '../support/reference-affinity.js';
import { fallbackOf, pinOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

const shared = await startPinningPlane(t);
const host = await PinningCluster.open(t, shared, { groups: {} });
t.jobs = 8;

/** A scene whose unpinned pods stay on its own nodes, as if it had the cluster to itself. */
async function open(t, spec = {}) {
  const scene = await MoveScene.beside(t, host, { spec: merge({ rebalance: undefined }, spill(300), spec) });
  for (const group of [scene.spot, scene.onDemand])
    await scene.api.patch('Node', `${group}-0`, { metadata: { labels: { scene: scene.namespace } } });
  const own = template({ spec: { nodeSelector: { scene: scene.namespace } } });
  return { scene, own };
}

async function taintSpot(scene, podOverrides = { tolerations: [SPOT_TAINT] }) {
  await scene.api.patch('Node', `${scene.spot}-0`, { spec: { taints: [SPOT_TAINT] } });
  await scene.api.patch('NodeGroup', scene.spot, { spec: { podOverrides } });
}

const untilBound = (scene, pods) => untilEqual('bound pods', () => scene.bound, pods);
const untilSaid = (scene, type, reason, pattern) =>
  until(`${type} to say ${pattern}`, async () => pattern.test(await scene.condition(type, reason)));

async function expectEventOnEachPod(t, scene, reason, pods = scene.pods()) {
  const untold = async () => {
    const told = (await scene.events(reason)).map(({ involvedObject }) => involvedObject.uid);
    return pods.filter(({ metadata }) => !told.includes(metadata.uid)).length;
  };
  t.equal(await untilEqual('pods without the Event', untold, 0), 0, `each pod has an Event ${reason}`);
}

t.test('where a node selector may not change, the pin is node affinity', async (t) => {
  const { scene, own } = await open(t);
  await enforce(scene.api, RULES.noNewSelector);
  await scene.weigh(7, 3);
  await scene.api.create(deployment('web', 10, own));
  await scene.expectSplit([7, 3]);
  t.equal(scene.pods().filter(termsOf).length, 10);
});

t.test('where both forms of a pin are refused, the pods run without a pin, and say why', async (t) => {
  const { scene, own } = await open(t);
  const seen = scene.trackPods();
  const lift = await enforce(
    scene.api,
    `(${RULES.noNewSelector}) && ${RULES.noAffinity}`,
    'no affinity here',
  );
  await scene.weigh(7, 3);
  await scene.api.create(deployment('web', 10, own));
  await untilBound(scene, 10);
  t.same([seen.size, scene.pods().filter(pinOf)], [10, []]);
  const why = /10 pods without a pin, because the pin was refused: .*no affinity here/;
  await untilSaid(scene, 'Scheduled', 'PinRefused', why);
  t.match(await scene.command('status'), why);
  t.match(
    await scene.command('explain', scene.pods()[0].metadata.name),
    /has no pin, because .*no affinity here/,
  );
  await expectEventOnEachPod(t, scene, 'PinRefused');

  await lift();
  await scene.roll('v2');
  await scene.untilRolledOut();
  await scene.expectSplit([7, 3]);
  await scene.condition('Scheduled', 'Scheduled');
});

t.test("where a toleration is refused, only that group's pods lose their pins", async (t) => {
  const { scene, own } = await open(t);
  await taintSpot(scene);
  await enforce(scene.api, RULES.noSpotToleration, 'spot is not for you');
  await scene.weigh(7, 3);
  await scene.api.create(deployment('web', 10, own));
  await scene.expectSplit([0, 10]);
  t.equal(scene.pods().filter(pinOf).length, 3);
  await untilSaid(scene, 'Scheduled', 'PinRefused', /7 pods without a pin.*spot is not for you/);
});

for (const [name, make, spec] of [
  ['Deployment', (own) => deployment('web', 4, own), {}],
  ['StatefulSet', (own) => workload('StatefulSet', 'web', 4, own), selecting('StatefulSet')],
  ['Job that may not fail once', (own) => job('web', 4, own), JOBS],
]) {
  t.test(`where no pod's spec may change, the gated pods of a ${name} are replaced once`, async (t) => {
    const { scene, own } = await open(t, spec);
    const seen = scene.trackPods();
    await enforce(scene.api, RULES.noSpecChange, 'pods are frozen');
    await scene.weigh(7, 3);
    await scene.api.create(make(own));
    await untilBound(scene, 4);
    t.equal(seen.size, name === 'StatefulSet' ? 5 : 8);
    await untilSaid(scene, 'Scheduled', 'PinRefused', /4 pods without a pin.*pods are frozen/);
    await expectEventOnEachPod(t, scene, 'PinRefused');
    if (spec === JOBS) t.notOk((await scene.api.get('Job', 'web')).status.failed);
  });
}

for (const [kind, make, spec] of [
  ['Deployment', (own) => deployment('web', 3, own), {}],
  ['StatefulSet', (own) => workload('StatefulSet', 'web', 3, own), selecting('StatefulSet')],
  ['Job', (own) => job('web', 3, own), JOBS],
])
  t.test(`where a gate is refused, a ${kind}'s pods are created without one`, async (t) => {
    const { scene, own } = await open(t, spec);
    await enforce(scene.api, RULES.noGate);
    await scene.weigh(7, 3);
    await scene.api.create(make(own));
    await untilBound(scene, 3);
    await untilSaid(scene, 'Scheduled', 'CreationRefused', /3 pods without a pin.*were not stored/);
    t.notOk(scene.pods().some(pinOf));
  });

t.test('where no pod may be updated at all, a Job spends one try, and runs', async (t) => {
  const { scene, own } = await open(t, JOBS);
  const lift = await enforce(scene.api, "request.operation == 'CREATE'");
  await scene.weigh(7, 3);
  await scene.api.create(job('web', 1, merge(own, { spec: { backoffLimit: 1 } })));
  t.equal(await untilBound(scene, 1), 1);
  await lift();
});

t.test(
  "the API server takes an entry's request that is a fraction, and a pod's own resources bound it",
  async (t) => {
    const { scene, own } = await open(t);
    const resources = { requests: { cpu: 0.7, memory: '2Gi' } };
    await scene.setPolicy('web', { [scene.spot]: withSite(1, 'spot', resources) }, PINNING);
    const podLevel = template({ spec: { resources: { requests: { cpu: '1', memory: '1Gi' } } } });
    await scene.api.create(deployment('web', 1, merge(own, podLevel)));
    await scene.expectSplit([1, 0]);
    t.same(scene.pods()[0].spec.containers[0].resources.requests, { cpu: '700m' });
    await untilSaid(scene, 'WorkloadsFit', 'ResourcesInvalid', /its memory would be above the pod's own/);
  },
);

t.test(
  'where the deletion cost is refused, pods keep their pins, and status quotes the refusal',
  async (t) => {
    const { scene, own } = await open(t);
    const lift = await enforce(scene.api, RULES.noDeletionCost, 'costs are ours');
    await scene.weigh(7, 3);
    await scene.api.create(deployment('web', 10, own));
    await scene.expectSplit([7, 3]);
    const why = /the deletion cost of 10 pods was refused: .*costs are ours/;
    await untilSaid(scene, 'ScaleDownOrdered', 'DeletionCostRefused', why);
    t.match(await scene.command('status'), why);
    await lift();
    await scene.roll('v2');
    await scene.condition('ScaleDownOrdered', 'ScaleDownOrdered');
    await scene.untilCosted(10);
  },
);

t.test('pods whose pins a later webhook resets run, and count where they land', async (t) => {
  const { scene, own } = await open(t, { rebalance: {} });
  const seen = scene.trackPods();
  await mutate(t, scene.api, (pod) => {
    delete pod.spec.affinity;
    delete pod.spec.nodeSelector?.group;
  });
  await scene.api.patch('Node', `${scene.spot}-0`, { spec: { unschedulable: true } });
  await scene.weigh(7, 3);
  await scene.api.create(deployment('web', 10, own));
  await scene.expectSplit([0, 10]);
  await untilSaid(scene, 'Scheduled', 'PinRemoved', /10 pods without a pin, because .* removed the pin/);
  t.match(await scene.status(), { misplaced: 7, workloads: [{ pinned: 0 }] });
  await expectEventOnEachPod(t, scene, 'PinRemoved');
  await scene.api.patch('Node', `${scene.spot}-0`, { spec: { unschedulable: false } });
  await scene.condition('Rebalancing', 'PinsFail');
  t.equal(seen.size, 10, 'no pod is moved, since its replacement would land anywhere');
});

t.test(
  'where a later webhook resets the node selector alone, the next pods are pinned by affinity',
  async (t) => {
    const { scene, own } = await open(t);
    await mutate(t, scene.api, (pod) => void delete pod.spec.nodeSelector?.group);
    await scene.weigh(7, 3);
    await scene.api.create(deployment('web', 1, own));
    await scene.condition('Scheduled', 'PinRemoved');
    await scene.scale(10);
    await scene.expectSplit([7, 3]);
    t.equal(scene.pods().filter(termsOf).length, 9);
  },
);

for (const [what, reason, change, pods = 2] of [
  ['puts the gate back', 'PinRefused', (pod, old) => void (pod.spec = old.spec)],
  [
    'takes the toleration away',
    'PinAltered',
    (pod, old) => void (pod.spec.tolerations = old.spec.tolerations),
  ],
  [
    'overwrites the selector',
    'PinRemoved',
    (pod, old) =>
      old.spec.schedulingGates && (pod.spec.nodeSelector.group = `${pod.metadata.namespace}-on-demand`),
    // A second pod's reason would depend on whether it was pinned before the first lost its pin.
    1,
  ],
]) {
  t.test(`pods run although a later webhook ${what}`, async (t) => {
    const { scene, own } = await open(t);
    await taintSpot(scene);
    await mutate(t, scene.api, (pod, old) => old && change(pod, old));
    await scene.weigh(1, 0);
    await scene.api.create(deployment('web', pods, own));
    await scene.expectSplit([0, pods]);
    await untilSaid(scene, 'Scheduled', reason, new RegExp(`${pods} pods? without a pin`));
  });
}

t.test(
  'a pod is pinned last, by the selector that another controller adds as it lifts its gate',
  async (t) => {
    const { scene, own } = await open(t);
    const seen = scene.trackPods();
    const name = 'kueue.x-k8s.io/admission';
    await scene.weigh(7, 3);
    await scene.api.create(
      deployment('web', 6, merge(own, template({ spec: { schedulingGates: [{ name }] } }))),
    );
    await untilEqual('gated pods in the status', async () => (await scene.status()).workloads[0]?.gated, 6);
    t.match(
      await scene.command('explain', scene.pods()[0].metadata.name),
      `is pinned when its other gates (${name})`,
    );
    for (const { metadata, spec } of scene.pods()) {
      const schedulingGates = spec.schedulingGates.filter((gate) => gate.name !== name);
      await scene.api.patch('Pod', metadata.name, {
        spec: { schedulingGates, nodeSelector: { group: scene.onDemand } },
      });
    }
    await scene.expectSplit([0, 6]);
    t.same([seen.size, scene.pods().map(pinOf)], [6, Array(6).fill(scene.onDemand)]);
  },
);

t.test('pods are placed and moved with a toleration that only admission gives them', async (t) => {
  const scene = await MoveScene.beside(t, host);
  const { namespace, spot, onDemand } = scene;
  for (const group of [spot, onDemand])
    await scene.api.patch('Node', `${group}-0`, { spec: { taints: [SPOT_TAINT] } });
  await shared.plane.api.create({
    apiVersion: 'node.k8s.io/v1',
    kind: 'RuntimeClass',
    metadata: { name: namespace },
    handler: 'any',
    scheduling: { tolerations: [SPOT_TAINT] },
  });
  const spec = {
    ...PINNING,
    rebalance: {},
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
  };
  const fleet = (weights) => clusterPolicy(namespace, { [spot]: weights[0], [onDemand]: weights[1] }, spec);
  const status = async () => (await scene.api.get('ClusterPropagationPolicy', namespace)).status;
  await scene.api.create(fleet([1, 3]));
  await until('its status', status);
  await scene.api.create(deployment('web', 4, template({ spec: { runtimeClassName: namespace } })));
  await scene.expectSplit([1, 3]);
  t.equal(scene.pods().filter(pinOf).length, 4);
  await scene.api.patch('ClusterPropagationPolicy', namespace, fleet([3, 1]));
  await scene.expectSplit([3, 1]);
  t.match(await status(), { workloadCount: 1, leftAloneCount: 0 });
});

t.test(
  "under a cluster policy whose groups match no node, a Deployment's and a Job's pods run",
  async (t) => {
    const scene = await MoveScene.beside(t, host, { spot: [], onDemand: [] });
    const { namespace, spot, onDemand } = scene;
    await scene.api.create(node(`${namespace}-other-0`, 'other'));
    const spec = merge(PINNING, spill(1), {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      resourceSelectors: [...selecting('Deployment').resourceSelectors, ...JOBS.resourceSelectors],
    });
    const status = async () => (await scene.api.get('ClusterPropagationPolicy', namespace)).status;
    await scene.api.create(clusterPolicy(namespace, { [spot]: 7, [onDemand]: 3 }, spec));
    await until('its status', status);
    await scene.api.createAll([deployment('web', 4), job('batch', 1)]);
    await untilBound(scene, 5);
    t.same(
      scene.pods().map((one) => fallbackOf(one).split(',').at(-1)),
      Array(5).fill('*'),
    );
  },
);
