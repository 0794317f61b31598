import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parse, stringify } from 'yaml';
import { BEFORE_RELEASE } from '../support/before-release.js';
import { planeProgram } from '../support/binaries.js';
import {
  deploymentOf,
  EXCEPTION,
  EXCEPTION_POLICY,
  fleetNode,
  FOLLOWERS,
  LEDGER,
  NAMESPACES,
} from '../support/fleet.js';
import { isReady } from '../support/kubelet.js';
import {
  clusterPolicy,
  deployment,
  namespace,
  node,
  nodeGroup,
  PINNING,
  selecting,
  spill,
  SPOT_TAINT,
  template,
  workload,
} from '../support/objects.js';
import { PinningCluster, startPinningPlane } from '../support/pinning-cluster.js';
import { BIN, cli, metric, ROOT, run, succeed } from '../support/processes.js';
import { groupOf, isGated, pinOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

const shared = await startPinningPlane(t);
const { plane, kubelet } = shared;
const env = { KUBECONFIG: plane.kubeconfig };
const json = async (args, input?) => JSON.parse((await cli([...args, '-o', 'json'], { env, input })).stdout);
const fleetStatus = async (name) => (await plane.api.get('ClusterPropagationPolicy', name)).status;
const on = (nodeSelector) => template({ spec: { nodeSelector } });

async function promtool(tests, ...rule_files) {
  return run('promtool', ['test', 'rules', plane.write('promtool.yaml', stringify({ rule_files, tests }))]);
}

/** What two replicas would give Prometheus for half an hour. */
async function scrapeSeries({ url }, prefix) {
  const lines = (await (await fetch(`${url}/metrics`)).text())
    .split('\n')
    .filter((line) => line.startsWith(`kube_apportion_${prefix}`));
  return ['a', 'b'].flatMap((replica) =>
    lines.map((line) => {
      const [series, value] = line.split(' ');
      return { series: series.replace('{', `{pod="${replica}",`), values: `${value}+0x30` };
    }),
  );
}

t.test('a default under either way strands no workload that has constraints of its own', async (t) => {
  const cluster = await PinningCluster.open(t, shared, { flags: ['--scheduler-name=ours'] });
  await cluster.startScheduler(undefined, { profiles: [{ schedulerName: 'ours' }] });
  await cluster.api.create(node('gpu-0', 'gpu', 100, { metadata: { labels: { gpu: 'true' } } }));
  await cluster.api.patch('Node', 'on-demand-0', { metadata: { labels: { disk: 'ssd' } } });
  const name = (app) => `${cluster.namespace}/Deployment/${app}`;

  for (const inject of ['NodeAffinity', 'SchedulerName']) {
    const [web, train, steady, fast] = ['web', 'train', 'steady', 'fast'].map(
      (app) => `${app}-${inject.toLowerCase()}`,
    );
    await plane.api.create(clusterPolicy('all', undefined, { inject }));
    await until('its status', () => fleetStatus('all'));
    await cluster.api.createAll([
      deployment(web, 10),
      deployment(train, 2, on({ gpu: 'true' })),
      deployment(steady, 10, on({ group: 'on-demand' })),
      deployment(fast, 4, on({ disk: 'ssd' })),
    ]);
    await cluster.expectSplit([7, 3], web);
    await cluster.expectSplit([0, 10], steady);
    await cluster.expectSplit([0, 4], fast);
    await untilEqual('the pods on the other node', () => cluster.pods(train).filter(isReady).map(groupOf), [
      'gpu',
      'gpu',
    ]);
    t.strictSame(
      cluster.pods(train).map(({ spec }) => [spec.schedulerName, spec.affinity, spec.nodeSelector]),
      [0, 1].map(() => ['default-scheduler', undefined, { gpu: 'true' }]),
    );

    const status = await until('a settled status', async () => {
      const stored = await fleetStatus('all');
      return stored.ready === 24 && stored;
    });
    t.match(status, { misplaced: 0, leftAloneCount: 1, leftAlone: [{ name: train, reason: 'NoNodeFits' }] });
    const conditions = Object.fromEntries(status.conditions.map((one) => [one.type, one]));
    t.equal(conditions.Balanced.status, 'True');
    t.match(conditions.WorkloadsFit.message, `${name(train)} is left alone`);
    t.match(
      conditions.WorkloadsFit.message,
      `${name(steady)}: spot is ruled out by the workload's node selector`,
    );
    t.match(status.workloads.find((one) => one.name === fast).entries[0], {
      desired: 0,
      excluded: 'has no node that meets',
    });
    await until(
      'an Event on the policy',
      async () => (await plane.api.list('Event', { fieldSelector: 'reason=NoNodeFits' })).length > 0,
    );
    await plane.api.delete('ClusterPropagationPolicy', 'all');
    await cluster.api.delete('Deployment');
    await untilEqual('the pods to go', () => cluster.pods().length, 0);
  }
});

t.test('a taint, a rollout without room and an unmet minimum are each named for what they are', async (t) => {
  const cluster = await PinningCluster.open(t, shared, { groups: { spot: [7], 'on-demand': [3] } });
  const pending = async () =>
    (
      await until('a refused pod', () =>
        cluster
          .pods()
          .find(({ spec, status }) => !spec.nodeName && status.conditions?.[0].reason === 'Unschedulable'),
      )
    ).metadata.name;
  const advice = async () =>
    (await json(['explain', await pending(), '-n', cluster.namespace])).advice.join(' ');
  const floor = { spot: 7, 'on-demand': { weight: 3, minReplicas: 2 } };
  await cluster.api.patch('Node', 'spot-0', { spec: { taints: [SPOT_TAINT] } });
  await cluster.setPolicy('web', floor, PINNING);
  await cluster.api.create(
    deployment('web', 10, { spec: { strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } } }),
  );
  await cluster.expectSplit([0, 3, 7]);
  const tainted = await advice();
  t.match(tainted, 'have the taint spot=true:NoSchedule. Add a toleration');
  t.notMatch(tainted, /add a node/i);
  t.match(await cli(['plan', '--live', '--check', '-n', cluster.namespace], { env }), {
    code: 1,
    stdout: 'Check failed: UntoleratedTaint',
  });

  await cluster.api.patch('Node', 'spot-0', { spec: { taints: null } });
  await cluster.expectSplit([7, 3]);
  await cluster.condition('MinimumsMet', 'MinimumsMet');
  await cluster.roll('2');
  t.match(await advice(), /no room for a surge.*Raise the workload's maxUnavailable/);

  await cluster.api.delete('Deployment');
  await untilEqual('the pods to go', () => cluster.pods().length, 0);
  await Promise.all([cluster.setRoom('spot-0', 20), cluster.setRoom('on-demand-0', 0)]);
  await cluster.setPolicy('web', floor, spill(0));
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([10, 0]);
  t.equal(
    await cluster.condition('MinimumsMet', 'BelowMinimum'),
    'Deployment/web: on-demand has 0 of its minimum of 2',
  );
  const labels = { severity: 'warning', policy: `${cluster.namespace}/web`, entry: 'on-demand' };
  const summary = `A workload of policy ${labels.policy} has fewer pods on on-demand than its minimum.`;
  const alertname = 'KubeApportionBelowMinimum';
  const test = {
    interval: '1m',
    input_series: await scrapeSeries(cluster.extender, 'pods_below_minimum'),
    alert_rule_test: [
      { alertname, eval_time: '5m', exp_alerts: [] },
      { alertname, eval_time: '11m', exp_alerts: [{ exp_labels: labels, exp_annotations: { summary } }] },
    ],
  };
  t.match(await promtool([test], join(ROOT, 'charts/kube-apportion/alerts.yaml')), {
    code: 0,
    stdout: 'SUCCESS',
  });
});

t.test('alerts tell of idle nodes, and of a share below the plan', async (t) => {
  const steady = (series) =>
    Object.entries(series).map(([name, value]) => ({
      series: `kube_apportion_${name}`,
      values: `${value}+0x400`,
    }));
  const spot = '{policy="all",group="spot"}';
  const rules = parse(readFileSync('charts/kube-apportion/alerts.yaml', 'utf8')).groups[0].rules;
  const tests = [
    [
      'KubeApportionNodesIdle',
      { severity: 'info' },
      (cpu) => ({
        [`usage_requested_cpu_cores${spot}`]: cpu,
        [`usage_requested_memory_bytes${spot}`]: 1,
        nodes_cpu_cores: 10,
        nodes_memory_bytes: 10,
      }),
    ],
    [
      'KubeApportionShareBelowPlan',
      { severity: 'warning', group: 'spot' },
      (cpu) => ({ [`usage_requested_cpu_cores${spot}`]: cpu, [`usage_planned_cpu_cores${spot}`]: 10 }),
    ],
  ].flatMap(([alertname, exp_labels, seriesAt]) => {
    const summary = rules
      .find(({ alert }) => alert === alertname)
      .annotations.summary.replace(/\{\{.*\}\}/, 'spot');
    return [4, 9].map((cpu) => ({
      interval: '1m',
      input_series: steady(seriesAt(cpu)),
      alert_rule_test: [
        {
          alertname,
          eval_time: '370m',
          exp_alerts: cpu === 4 ? [{ exp_labels, exp_annotations: { summary } }] : [],
        },
      ],
    }));
  });
  t.match(await promtool(tests, join(ROOT, 'charts/kube-apportion/alerts.yaml')), {
    code: 0,
    stdout: 'SUCCESS',
  });
});

t.test(
  'an install without the new CRD or rights goes on, says what to apply, and takes them up',
  async (t) => {
    const cluster = await PinningCluster.open(t, shared, { bare: true });
    const crd = 'charts/kube-apportion/crds/clusterpropagationpolicies.yaml';
    await plane.kubectl('delete', '-f', crd);
    // The released chart's rights, and those for the webhook.
    const rules = [
      {
        apiGroups: [''],
        resources: ['nodes', 'pods', 'persistentvolumes', 'persistentvolumeclaims', 'events', 'secrets'],
      },
      {
        apiGroups: ['apps', 'group.kubeedge.io', 'policy.kubeedge.io', 'admissionregistration.k8s.io'],
        resources: ['*'],
      },
    ].map((rule) => ({ ...rule, verbs: ['*'] }));
    await plane.api.create({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: 'old' },
      rules,
    });
    await plane.kubectl('create', 'clusterrolebinding', 'old', '--clusterrole=old', '--user=old');
    const kubeconfig = plane.writeKubeconfig({ token: plane.adminToken, as: 'old' });
    await cluster.startExtender(`--kubeconfig=${kubeconfig}`);
    const { process, url } = cluster.extender;
    t.match(process.stderr, /ClusterPropagationPolicy CRD is not installed: kubectl apply -f charts/);
    t.match(process.stderr, /grant list and watch on jobs/);
    t.match(await cli(['usage', '-A', '--kubeconfig', kubeconfig]), {
      code: 0,
      stderr: 'CRD is not installed: kubectl apply',
    });

    const { resourceSelectors } = selecting('Deployment');
    await cluster.setPolicy('web', undefined, {
      ...PINNING,
      resourceSelectors: [...resourceSelectors, { apiVersion: 'batch/v1', kind: 'Job' }],
    });
    await cluster.api.create(deployment('web', 10));
    await cluster.expectSplit([7, 3]);
    t.match(await cluster.condition('Selecting', 'Unreadable'), 'grant list and watch on jobs');
    t.equal(await metric(url, 'watch_age_seconds{resource="jobs"'), 0, 'no watch counts as stale');

    await plane.api.patch('ClusterRole', 'old', {
      rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }],
    });
    await plane.kubectl('apply', '-f', crd);
    await plane.untilCrdsServe();
    await cluster.api.create(deployment('other', 0));
    await plane.api.create(clusterPolicy('all'));
    await untilEqual('the cluster policy to apply', async () => (await fleetStatus('all')).leftAloneCount, 2);
    await cluster.condition('Selecting', 'Selecting');
    t.equal(process.stderr.match(/going on without clusterpropagationpolicies/g).length, 1);
  },
);

t.test("the guide's commands take a running fleet from preview to removal", BEFORE_RELEASE, async (t) => {
  const cluster = await PinningCluster.open(t, shared, { groups: {} });
  const guide = readFileSync('docs/fleet.md', 'utf8');
  const blocks = (language) =>
    [...guide.matchAll(new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``, 'g'))].map(([, text]) => text);
  const commands = blocks('sh');
  const bin = join(plane.folder, 'bin');
  mkdirSync(bin);
  symlinkSync(BIN, join(bin, 'kube-apportion'));
  symlinkSync(await planeProgram('kubectl'), join(bin, 'kubectl'));
  const shell = { ...env, PATH: `${bin}:${process.env.PATH}`, KUBECACHEDIR: join(plane.folder, 'kubectl') };
  const next = () =>
    succeed('timeout', ['300', 'bash', '-euo', 'pipefail', '-c', commands.shift()], { env: shell });

  const services = [...FOLLOWERS, EXCEPTION, LEDGER];
  const podsOf = ({ name }) => kubelet.podsOf(name).filter(isReady);
  const onSpot = (service) => podsOf(service).filter((pod) => groupOf(pod) === 'spot').length;
  const untilRunning = (some) =>
    untilEqual(
      'the pods',
      () => some.map((one) => podsOf(one).length),
      some.map(({ replicas }) => replicas),
    );
  await plane.api.createAll([...NAMESPACES, 'monitoring'].map((name) => namespace(name)));
  await plane.api.createAll([
    fleetNode('on-demand'),
    nodeGroup('on-demand', { matchLabels: { 'karpenter.sh/capacity-type': 'on-demand' } }),
    EXCEPTION_POLICY,
  ]);
  await until(
    "the exception's status",
    async () => (await plane.api.in('payments').get('PropagationPolicy', 'checkout')).status,
  );
  // The smaller workloads start on on-demand alone. The scheduler spreads the larger ones over both.
  const [small, large] = [
    services.filter(({ replicas }) => replicas < 5),
    services.filter(({ replicas }) => replicas >= 5),
  ];
  await plane.api.createAll(small.map(deploymentOf));
  await untilRunning(small);
  await plane.api.create(fleetNode('spot'));
  await plane.api.createAll(large.map(deploymentOf));
  await untilRunning(large);
  const dips = new Set();
  kubelet.observers.add(({ metadata }) => {
    const service = services.find(({ name }) => name === metadata.labels?.app);
    if (service && podsOf(service).length < service.replicas) dips.add(service.name);
  });
  const uids = (some) => some.flatMap((one) => podsOf(one).map(({ metadata }) => metadata.uid)).sort();
  const before = uids(services);
  const untouched = uids([EXCEPTION, LEDGER]);

  t.match(
    await next(),
    /pods? would be misplaced[^]*Check passed[^]*PODS +NOW +BY WEIGHT +PLANNED\nspot .* 70% +93 /,
  );
  await next();
  t.same(uids(services), before, 'so far nothing has moved');
  await next();
  t.match(
    await cli(['plan', 'examples/autoscaled/eks.yaml', 'examples/fleet.yaml', '--live', '--check'], { env }),
    {
      code: 1,
      stdout: /redefined to select\s+eks.amazonaws.com\/capacityType=SPOT[^]*failed: LabelUnmatched/,
    },
    "another platform's groups would not pass",
  );
  await next();
  await untilEqual(
    'every split',
    () => services.map(onSpot),
    services.map((one) => one.onSpot),
  );
  await untilRunning(services);
  t.same([...dips], [], 'no workload was ever short of a pod');
  t.same(uids([EXCEPTION, LEDGER]), untouched);
  const status = await fleetStatus('spot-default');
  t.match(status, {
    workloadCount: 28,
    ownNamespace: 'kube-apportion',
    leftAlone: [
      { name: 'checkout', reason: 'Superseded' },
      { name: 'ledger', reason: 'OptedOut' },
    ],
  });
  t.match(
    await next(),
    /spot-default +True[^]*No problems found[^]*Total: 4 policies, 29 workloads, 130\/130 placed.*\n +spot 92 \(71%\)[^]*Namespace shop/,
  );

  // Summed here from the API server's pods, with none of the product's code.
  const sums = {};
  for (const pod of kubelet.pods.values()) {
    if (!isReady(pod)) continue;
    const { cpu, memory } = pod.spec.containers[0].resources.requests;
    const sum = (sums[pod.metadata.labels.app === 'ledger' ? 'none' : groupOf(pod)] ??= {
      pods: 0,
      cpu: 0,
      memory: 0,
    });
    sum.pods++;
    sum.cpu += parseInt(cpu) * (cpu.endsWith('m') ? 1 : 1000);
    sum.memory += parseInt(memory) * (memory.endsWith('Mi') ? 2 ** 20 : 2 ** 30);
  }
  const usage = await json(['usage', '-A']);
  t.hasStrict(usage, {
    groups: ['spot', 'on-demand'].map((name) => ({ name, requested: sums[name], planned: sums[name] })),
    withoutPolicy: { requested: sums.none },
  });
  t.equal(await metric(cluster.extender.url, 'usage_requested_memory_bytes'), usage.total.requested.memory);
  const [cpuShare, keptOff] = blocks('promql');
  const allCpu = sums.spot.cpu + sums['on-demand'].cpu + sums.none.cpu;
  const test = {
    interval: '1m',
    input_series: await scrapeSeries(cluster.extender, 'usage_'),
    promql_expr_test: [
      {
        expr: `round(1000 * (${cpuShare}))`,
        exp_samples: [
          { labels: '{group="spot"}', value: Math.round((1000 * sums.spot.cpu) / allCpu) },
          { labels: '{group="on-demand"}', value: Math.round((1000 * (allCpu - sums.spot.cpu)) / allCpu) },
        ],
      },
      { expr: `round(sum(${keptOff}))`, exp_samples: [{ labels: '{}', value: 0.9 * 120 - 92 }] },
    ],
  };
  t.match(await promtool([test]), { code: 0, stdout: 'SUCCESS' });

  for (const [name, cpuHour] of [
    ['spot', '0.01'],
    ['on-demand', '0.04'],
  ])
    await plane.api.patch('NodeGroup', name, { spec: { cost: { cpuHour } } });
  const cents = Math.round((sums.spot.cpu + 4 * (allCpu - sums.spot.cpu)) / 10);
  const hourly = () => metric(cluster.extender.url, 'usage_requested_hourly_cost');
  await untilEqual('the cost of 100 hours', async () => Math.round(10_000 * (await hourly())), cents);
  const [, lastMonth] = /```promql\n([^]*?)```/.exec(readFileSync(join(ROOT, 'docs/cost.md'), 'utf8'));
  // promtool loads 10,000 samples at most, so this is one namespace.
  const ofShop = 'usage_requested_hourly_cost{workload_namespace="shop"';
  const series = await scrapeSeries(cluster.extender, ofShop);
  const shopHourly = await metric(cluster.extender.url, ofShop);
  const month = {
    interval: '1h',
    input_series: series.map((one) => ({ ...one, values: one.values.replace('x30', 'x800') })),
    promql_expr_test: [
      {
        expr: `round(${lastMonth})`,
        eval_time: '750h30m',
        exp_samples: [{ labels: '{}', value: Math.round(30 * 24 * shopHourly) }],
      },
    ],
  };
  t.match(await promtool([month]), { code: 0, stdout: 'SUCCESS' });

  const late = (name, app, replicas) => deployment(app, replicas, { metadata: { namespace: name } });
  await plane.api.create(namespace('new'));
  await plane.api.createAll([
    late('new', 'newcomer', 10),
    late('monitoring', 'agent', 2),
    late('kube-apportion', 'own', 1),
  ]);
  await untilRunning([
    { name: 'newcomer', replicas: 10 },
    { name: 'agent', replicas: 2 },
    { name: 'own', replicas: 1 },
  ]);
  t.equal(onSpot({ name: 'newcomer' }), 9, 'a new namespace follows it');
  t.same(
    ['agent', 'own'].flatMap((name) => podsOf({ name }).map(pinOf)),
    [undefined, undefined, undefined],
  );
  await untilEqual('the workloads', async () => (await fleetStatus('spot-default')).workloadCount, 29);
  await plane.kubectl('label', 'namespace', 'monitoring', 'kube-apportion/ignore-');
  await untilEqual(
    'the workloads after a relabelling',
    async () => (await fleetStatus('spot-default')).workloadCount,
    30,
  );

  const seated = () =>
    [...kubelet.pods.values()].filter(
      ({ metadata }) =>
        !metadata.deletionTimestamp && metadata.annotations?.['controller.kubernetes.io/pod-deletion-cost'],
    ).length;
  t.ok(seated() >= 130);
  await next();
  t.notMatch(await plane.kubectl('get', 'pods', '-A', '-o', 'json'), 'pod-deletion-cost');
  t.same([...dips, ...[...kubelet.pods.values()].filter(isGated)], []);
  await cluster.api.create(
    workload('ReplicaSet', 'earlier', 0, template({ spec: { schedulerName: 'kube-apportion' } })),
  );
  t.match(await next(), /^NAMESPACE.*\n\S+ +earlier +0 +kube-apportion +<none>\n$/);
  t.same(commands, [], 'every command was run');
});
