/** Pools, and an entry's containers. */
import t from 'tap';
import { DELETION_COST } from '../../src/api/annotations.js';
import { BEFORE_RELEASE } from '../support/before-release.js';
import { isReady } from '../support/kubelet.js';
import {
  deployment,
  job,
  labelled,
  merge,
  node,
  nodeGroup,
  ownedBy,
  PINNING,
  pod,
  policy,
  pooling,
  REBALANCE,
  spill,
  template,
  withSite,
  workload,
} from '../support/objects.js';
import { PinningCluster, startPinningPlane } from '../support/pinning-cluster.js';
import { cli, metric } from '../support/processes.js';
import { groupOf, pinOf, siteOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

const shared = await startPinningPlane(t);
const STEP = { role: 'step' };
const names = (length, prefix) => Array.from({ length }, (_, at) => `${prefix}-${at}`);
const finish = (cluster, pods) =>
  Promise.all(
    pods.map(({ metadata }) =>
      cluster.api.patch('Pod', metadata.name, { status: { phase: 'Succeeded', conditions: [] } }, '/status'),
    ),
  );
const requestOf = ({ spec }) => spec.containers[0].resources.requests.cpu;
const kinds = (pods) =>
  [...new Set(pods.map((one) => `${groupOf(one)} ${siteOf(one)} ${requestOf(one)}`))].sort();

for (const inject of ['NodeAffinity', 'SchedulerName']) {
  t.test(
    `with ${inject}, one-pod Jobs, bare pods and an operator's pods are split as one pool`,
    async (t) => {
      const cluster = await PinningCluster.open(t, shared, { flags: ['--scheduler-name=ours'] });
      if (inject === 'SchedulerName')
        await cluster.startScheduler(undefined, { profiles: [{ schedulerName: 'ours' }] });
      const seen = cluster.trackPods();
      await cluster.setPolicy('web', undefined, merge({ inject }, pooling(STEP), REBALANCE));
      const rounds = inject === 'NodeAffinity' ? 10 : 2;
      for (let round = 0; round < rounds; round++) {
        await cluster.api.createAll(
          names(10, `step-${round}`).map((name) => job(name, 1, template(labelled(STEP)))),
        );
        t.same(await untilEqual('the split', () => cluster.split(), [7, 3]), [7, 3]);
        await finish(cluster, cluster.pods());
        await untilEqual(
          'the pool to empty',
          async () => [cluster.pods().length, await cluster.metric('pods_placed{')],
          [0, 0],
        );
      }

      const operator = await cluster.api.create(pod('operator', { spec: { nodeName: 'on-demand-0' } }));
      const ofPool = labelled({ ...STEP, app: 'step' });
      await cluster.api.createAll([
        ...names(10, 'bare').map((name) => pod(name, ofPool)),
        ...names(10, 'owned').map((name) => pod(name, ofPool, ownedBy(operator))),
      ]);
      await cluster.expectSplit([14, 6], 'step');
      await untilEqual('the status', async () => (await cluster.status()).split, 'spot 14/14, on-demand 6/6');
      t.match(
        await cluster.command('explain', 'owned-0'),
        /Workload: Pool\/role=step Policy: \S+\/web .* Placed:/,
      );
      t.same([seen.size, cluster.evictions], [10 * rounds + 21, 0]);
      t.notOk([...seen.values()].some(({ metadata }) => metadata.annotations?.[DELETION_COST]));
    },
  );
}

t.test("a pool takes neither a selected Deployment's pods nor a DaemonSet's", async (t) => {
  const cluster = await PinningCluster.open(t, shared);
  await cluster.setPolicy('pool', { spot: 1 }, merge(PINNING, pooling(STEP)));
  await cluster.setPolicy('web', undefined, PINNING);
  const daemonSet = await cluster.api.create(
    merge(workload('DaemonSet', 'agent', undefined, template(labelled(STEP))), {
      spec: { template: { spec: { nodeSelector: { no: 'node' } } } },
    }),
  );
  t.teardown(() => cluster.api.delete('DaemonSet', 'agent'));
  const agent = await cluster.api.create(pod('agent', labelled(STEP), ownedBy(daemonSet)), { dryRun: 'All' });
  t.same([agent.spec.schedulingGates, agent.metadata.annotations], [undefined, undefined]);
  await cluster.api.createAll(['web', 'other'].map((name) => deployment(name, 10, template(labelled(STEP)))));
  await cluster.expectSplit([7, 3], 'web');
  await cluster.expectSplit([10, 0], 'other');
});

t.test(
  'a burst through two replicas, and a rollout, give each pod the values of its entry',
  BEFORE_RELEASE,
  async (t) => {
    const groups = { a: [200], b: [200], c: [400] };
    const cluster = await PinningCluster.open(t, shared, { groups, flags: ['--leader-elect'] });
    await cluster.extender.process.logged(/became the leader/);
    const standby = await cluster.startReplica();
    cluster.balancer.rotates = true;
    await cluster.setPolicy(
      'web',
      { a: withSite(1, 'a', { requests: { cpu: '700m' } }), b: withSite(2, 'b'), c: 7 },
      PINNING,
    );
    await until(
      'the standby to know the policy',
      async () =>
        (await metric(standby.url, 'pods_desired{')) === 0 &&
        (await (await fetch(`${standby.url}/metrics`)).text()).includes('entry="c"'),
    );
    const seen = cluster.trackPods();
    await cluster.api.create(deployment('web', 300));
    await cluster.expectSplit([30, 60, 210], 'web', 300_000);
    const inBurst = seen.size - 300;
    const reviews = ({ url }, outcome) =>
      metric(url, `request_duration_seconds_count{verb="mutate",outcome="${outcome}"`);
    t.ok((await reviews(cluster.extender, 'gated')) > 0, 'the leader proposed some');
    t.ok((await reviews(standby, 'relayed')) > 0, 'the standby passed some on to the leader');
    await cluster.roll('v2');
    await until(
      'the new pods',
      () => cluster.pods().filter((one) => isReady(one) && one.metadata.labels.version).length === 300,
      300_000,
    );
    await cluster.expectSplit([30, 60, 210], 'web', 300_000);
    t.comment(`replaced: ${inBurst} in the burst, ${seen.size - 600 - inBurst} in the rollout`);
    t.same(kinds([...seen.values()].filter(groupOf)), ['a a 700m', 'b b 1', 'c undefined 1']);
    t.ok(seen.size <= 630, `${seen.size - 600} of 600 were replaced`);
  },
);

t.test('a pod that spills gets the values of its new entry, and room is judged with those', async (t) => {
  const cluster = await PinningCluster.open(t, shared, { groups: { spot: [8], 'on-demand': [100] } });
  const text = '$(HOME) "~/x" \\ {{ . }}\n<ü>';
  const weights = { spot: withSite(7, 'spot', { requests: { cpu: 2 } }), 'on-demand': withSite(3, text) };
  await cluster.setPolicy('web', weights, merge(PINNING, spill(1), REBALANCE));
  const fromField = { name: 'SITE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } };
  const main = { name: 'main', image: 'app', env: [fromField], resources: { requests: { cpu: '1' } } };
  await cluster.api.create(deployment('web', 10, template({ spec: { containers: [main] } })));
  await cluster.expectSplit([4, 6]);
  t.same(kinds(cluster.pods()), [`on-demand ${text} 1`, 'spot spot 2']);
  // One more core would do for a pod as it is on-demand, but not as it would be on spot.
  await cluster.setRoom('spot-0', 9);
  t.match(await cluster.condition('Rebalancing', 'NoRoom'), 'short of cpu');
  await cluster.setRoom('spot-0', 14);
  await cluster.expectSplit([7, 3]);
  t.same(kinds(cluster.pods()), [`on-demand ${text} 1`, 'spot spot 2']);
});

t.test('mistakes in containers are named, and pods are still made', async (t) => {
  const cluster = await PinningCluster.open(t, shared);
  const weights = {
    spot: withSite(7, 'spot', { requests: { cpu: 3, 'example.test/gpu': '500m', cpus: 1 } }),
    'on-demand': { weight: 3, containers: [{ name: 'mian', env: [{ name: 'SITE', value: 'x' }] }] },
  };
  await cluster.setPolicy('web', weights, PINNING);
  const main = { name: 'main', image: 'app', resources: { requests: { cpu: '1' }, limits: { cpu: '2' } } };
  await cluster.api.create(deployment('web', 10, template({ spec: { containers: [main] } })));
  await cluster.expectSplit([7, 3]);
  t.same(kinds(cluster.pods()), ['on-demand undefined 1', 'spot spot 1']);
  const told = await cluster.condition('WorkloadsFit', 'ContainerMissing');
  for (const part of [
    'container named mian; try main',
    'cpu request would be above its limit',
    'one whole number',
    'cpus is no resource',
  ])
    t.match(told, part);
  t.match(await cli(['plan', '--check', '--kubeconfig', shared.plane.kubeconfig, '-n', cluster.namespace]), {
    code: 1,
    stdout: 'Check failed: ContainerMissing, ResourcesInvalid',
  });

  await t.rejects(
    cluster.api.create(policy('other', { spot: withSite(1, 'x') })),
    /inject must be NodeAffinity where an entry has containers/,
  );
  for (const cpu of [-1, '-1', 'lots'])
    await t.rejects(
      cluster.api.create(policy('other', { spot: withSite(1, 'x', { requests: { cpu } }) }, PINNING)),
      /requests.cpu/,
    );
  await t.rejects(cluster.api.create(nodeGroup('dear', { cost: { cpuHour: '-1' } })), /spec.cost.cpuHour/);
});

t.test('the recipes for Spark, a workflow engine and mixed architectures', async (t) => {
  const cluster = await PinningCluster.open(t, shared, { groups: { spot: [], 'on-demand': [] } });
  await cluster.api.delete('NodeGroup');
  const machine = (type, arch) =>
    node(
      `${type}-0`,
      type,
      100,
      labelled({ 'karpenter.sh/capacity-type': type, 'kubernetes.io/arch': arch }),
    );
  await cluster.api.createAll([machine('spot', 'arm64'), machine('on-demand', 'amd64')]);
  const apply = (...files) =>
    shared.plane.kubectl(
      'apply',
      '-n',
      cluster.namespace,
      ...files.map((file) => `--filename=examples/${file}.yaml`),
    );
  await apply('autoscaled/karpenter', 'recipes/spark', 'recipes/workflow-engine');
  for (const name of ['spark-executors', 'spark-drivers', 'workflows'])
    await cluster.condition('GroupsReady', 'GroupsReady', name);

  const driver = await cluster.api.create(pod('driver', labelled({ app: 'driver', 'spark-role': 'driver' })));
  await cluster.api.createAll([
    ...names(10, 'executor').map((name) =>
      pod(name, labelled({ app: 'executor', 'spark-role': 'executor' }), ownedBy(driver)),
    ),
    ...names(10, 'step').map((name) =>
      pod(name, labelled({ app: 'step', 'workflows.argoproj.io/workflow': name })),
    ),
  ]);
  await cluster.expectSplit([0, 1], 'driver');
  await cluster.expectSplit([8, 2], 'executor');
  await cluster.expectSplit([7, 3], 'step');

  await apply('recipes/mixed-architectures');
  await cluster.condition('GroupsReady', 'GroupsReady', 'encoder');
  // Its first pods may have been made before the policy was seen.
  await cluster.roll('v2', 'encoder');
  await cluster.untilRolledOut('encoder');
  await cluster.expectSplit([6, 2], 'encoder');
  t.same([...new Set(cluster.pods('encoder').map((one) => `${pinOf(one)} ${requestOf(one)}`))].sort(), [
    'amd64 500m',
    'arm64 700m',
  ]);
});
