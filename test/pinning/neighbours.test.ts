/** Other controllers, admission rules and workloads' own faults. */
import t from 'tap';
import { ApiError } from '../../src/kube/errors.js';
import { ALL_SPOT, MINUTE } from '../support/drought.js';
import {
  deployment,
  job,
  JOBS,
  labelled,
  merge,
  PINNING,
  pod,
  pooling,
  selecting,
  template,
  withSite,
  workload,
} from '../support/objects.js';
import { SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { enforceQuota } from '../support/simulated/quota.js';
import { isGated, pinOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

async function open(t, spec = {}, weights?) {
  const cluster = await SimulatedPinningCluster.open(t);
  await cluster.setPolicy('web', weights, merge(PINNING, spec));
  const { admission } = cluster.shared.plane.server;
  const refuse = (test) => {
    const admit = (one) => (test(one) ? Promise.reject(new ApiError(403, 'denied')) : one);
    admission.add(admit);
    return () => admission.delete(admit);
  };
  return { cluster, admission, refuse };
}

const cpuOf = ({ spec }) => spec.containers[0].resources.requests.cpu;
const LARGER = { spot: withSite(1, 'spot', { requests: { cpu: '3' } }) };

/** It runs beside the test, which alone steps the clock. */
async function makePool(cluster) {
  for (let at = 0; at < 4; at++)
    while (!(await cluster.api.create(pod(`web-${at}`, labelled({ app: 'web' }))).catch(() => false)))
      await cluster.shared.plane.clock.sleep(1000);
}

for (const [what, weights, test] of [
  ['our gate', undefined, isGated],
  ["an entry's resources", LARGER, (one) => cpuOf(one) === '3'],
])
  for (const [kind, spec, make] of [
    ['Deployment', {}, ({ api }) => api.create(deployment('web', 4))],
    ['StatefulSet', selecting('StatefulSet'), ({ api }) => api.create(workload('StatefulSet', 'web', 4))],
    ['Job', JOBS, ({ api }) => api.create(job('web', 4))],
    ['pool', pooling({ app: 'web' }), (cluster) => void makePool(cluster)],
  ])
    t.test(`where admission refuses ${what}, a ${kind}'s pods are made without the policy`, async (t) => {
      const { cluster, refuse } = await open(t, spec, weights);
      refuse(test);
      await make(cluster);
      await untilEqual('bound pods', () => cluster.bound, 4, 20_000);
      await until('the reason', async () =>
        /4 pods without a pin.*were not stored/.test(await cluster.condition('Scheduled', 'CreationRefused')),
      );
      t.notOk(cluster.pods().some(pinOf));
    });

t.test('a pod that requires its policy is never left unchanged', async (t) => {
  const { cluster, refuse } = await open(t);
  refuse(isGated);
  await cluster.api.create(
    deployment(
      'web',
      1,
      template({ metadata: { annotations: { 'kube-apportion/require-policy': 'true' } } }),
    ),
  );
  await cluster.pass(MINUTE);
  t.same(cluster.pods(), []);
});

t.test('a quota that is used up costs no pod its pin', async (t) => {
  const { cluster } = await open(t);
  enforceQuota(cluster.shared.plane, cluster.namespace, { pods: '1' });
  await cluster.api.create(deployment('web', 2));
  const seen = cluster.trackPods();
  for (let round = 0; round < 12; round++) {
    await cluster.pass(10_000 + round * 500);
    await cluster.api.delete('Pod', cluster.pods()[0].metadata.name);
  }
  await cluster.pass(5000);
  t.same(
    [...seen.values()].map((one) => Boolean(pinOf(one))),
    Array(13).fill(true),
  );
});

for (let seconds = 10; seconds < 15; seconds++)
  t.test(`a refusal of ${seconds} s that is not over our change costs one pod its pin at most`, async (t) => {
    const { cluster, refuse } = await open(t);
    const allow = refuse(() => true);
    await cluster.api.create(deployment('web', 10));
    await cluster.pass(seconds * 1000);
    allow();
    await untilEqual('bound pods', () => cluster.bound, 10);
    t.ok(cluster.pods().filter(pinOf).length >= 9);
  });

for (const [resources, cpu] of [
  [{ requests: { cpu: '2' } }, '1'],
  [{ requests: { cpu: '3' } }, '3'],
  [{ limits: { cpu: '2' } }, '1'],
])
  t.test(`an entry's request stays within the pod's own ${JSON.stringify(resources)}`, async (t) => {
    const { cluster } = await open(t, {}, LARGER);
    await cluster.api.create(deployment('web', 1, template({ spec: { resources } })));
    await cluster.expectSplit([1, 0]);
    t.equal(String(cpuOf(cluster.pods()[0])), cpu);
    if (cpu === '1')
      t.match(
        await cluster.condition('WorkloadsFit', 'ResourcesInvalid'),
        "its cpu would be above the pod's own",
      );
  });

t.test('a request may be a fraction', async (t) => {
  const { cluster } = await open(t, {}, { spot: withSite(1, 'spot', { requests: { cpu: 0.7 } }) });
  await cluster.api.create(deployment('web', 1));
  await cluster.expectSplit([1, 0]);
  t.equal(cpuOf(cluster.pods()[0]), '0.7');
});

t.test('values for a sidecar that is added after our webhook are reported', async (t) => {
  const containers = [{ name: 'proxy', env: [{ name: 'SITE', value: 'spot' }] }];
  const { cluster, admission } = await open(t, {}, { spot: { weight: 1, containers } });
  admission.add((one) => merge(one, { spec: { containers: [...one.spec.containers, { name: 'proxy' }] } }));
  await cluster.api.create(deployment('web', 1));
  await cluster.expectSplit([1, 0]);
  await cluster.pass(2000);
  t.match(
    await cluster.condition('WorkloadsFit', 'ContainerMissing'),
    'container proxy is added by a webhook that runs after ours',
  );
});

t.test('a pod that Kueue manages keeps its images', async (t) => {
  const { cluster } = await open(t, {}, ALL_SPOT);
  await cluster.api.patch('NodeGroup', 'spot', { spec: { podOverrides: { imageRegistry: 'mirror.test' } } });
  await cluster.api.createAll([
    deployment('web', 1),
    deployment('queued', 1, template(labelled({ 'kueue.x-k8s.io/managed': 'true' }))),
  ]);
  await cluster.expectSplit([2, 0]);
  t.same(
    ['web', 'queued'].map((app) => cluster.pods(app)[0].spec.containers[0].image.startsWith('mirror.test/')),
    [true, false],
  );
});

t.test('a group in which no pod becomes ready is named, and gets no more pods', async (t) => {
  const { cluster } = await open(t, { rebalance: {} }, { spot: 3, 'on-demand': 1 });
  for (const name of ['spot-0', 'spot-1']) cluster.shared.kubelet.broken.add(name);
  await cluster.api.create(deployment('web', 8));
  await cluster.pass(9 * MINUTE);
  await cluster.condition('WorkloadsFit', 'WorkloadsFit');
  await cluster.pass(MINUTE);
  t.match(
    await cluster.condition('WorkloadsFit', 'NeverReady'),
    'none of its 6 pods in spot has become ready',
  );
  t.match(await cluster.command('status'), 'in spot has become ready');
  await cluster.setPolicy('web', ALL_SPOT, merge(PINNING, { rebalance: {} }));
  await cluster.pass(30 * MINUTE);
  t.same(cluster.split(), [0, 2, 6]);
});
