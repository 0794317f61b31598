import t from 'tap';
import { parse } from 'yaml';
import { balanced, deploymentOf, EXCEPTION, EXCEPTION_POLICY, FOLLOWERS, LEDGER } from '../support/fleet.js';
import {
  deployment,
  merge,
  node,
  nodeGroup,
  OPTED_OUT,
  ownedBy,
  pod,
  policy,
  template,
} from '../support/objects.js';
import { cli } from '../support/processes.js';

const FLEET = [...balanced([...FOLLOWERS, EXCEPTION]), EXCEPTION_POLICY];
const text = async (args, objects) =>
  (
    await cli([...args, '--from', '-', 'examples/autoscaled/karpenter.yaml', 'examples/fleet.yaml'], {
      input: JSON.stringify(objects),
    })
  ).stdout;
const json = async (args, objects) => JSON.parse(await text([...args, '-o', 'json'], objects));

t.test('a fleet of balanced workloads is shown to be 71% spot, and less by CPU and memory', async (t) => {
  const shown = await text(['usage'], FLEET);
  t.match(
    shown,
    /^PODS +NOW +BY WEIGHT +PLANNED\nspot +71% +92 +83% +108 +71% +92 +█{14}░{3}\non-demand +29% +38 /,
  );
  // 36 pods of 500m, 32 of 250m and 24 of 100m; the whole fleet asks for 61.2.
  t.match(shown, /CPU.*\nspot +46% +28.4 +61% +37.1 +46% +28.4 .*\n.*\ntotal +61.2/);
  t.match(shown, /MEMORY.*\nspot +48% +58 +75% +90 +48% +58 .*\n.*\ntotal +120/);
  const report = await json(['usage'], FLEET);
  t.has(report.groups[0], {
    name: 'spot',
    requested: { pods: 92, cpu: 28_400, memory: 58 * 2 ** 30, share: { pods: 0.7077 } },
  });
  t.same(parse(await text(['usage', '-o', 'yaml'], FLEET)), report);
});

t.test(
  'its parts add up, and pods without a policy or outside its groups have rows of their own',
  async (t) => {
    const onSpot = (name, ...more) =>
      pod(name, { metadata: { namespace: 'default' }, spec: { nodeName: 'spot-0' } }, ...more);
    const objects = [
      ...FLEET,
      ...balanced([LEDGER]),
      merge(deploymentOf(LEDGER), { metadata: { annotations: OPTED_OUT } }),
      node('gpu', 'gpu'),
      merge(
        FLEET.find(({ metadata }) => metadata.name === 'app-0-0'),
        { spec: { nodeName: 'gpu' } },
      ),
      onSpot('bare'),
      onSpot('done', { status: { phase: 'Succeeded' } }),
      onSpot(
        'agent',
        ownedBy({ apiVersion: 'apps/v1', kind: 'DaemonSet', metadata: { name: 'agent', uid: 'agent' } }),
      ),
    ];
    const shown = await text(['usage'], objects);
    t.match(shown, /\n\(outside\) +1% +1 +0% +0 +0% +0\n\(no policy\) +2% +3 .*\ntotal +133 +133 +133/);
    t.match(shown, 'No policy: 2 pods on on-demand, 1 pod on spot');
    const podsBy = async (by) =>
      Object.fromEntries(
        (await json(['usage', '--by', by], objects)).parts.map(({ name, total }) => [
          name,
          total.requested.pods,
        ]),
      );
    t.same(await podsBy('policy'), { 'payments/checkout': 10, 'spot-default': 120, null: 3 });
    t.same(await podsBy('namespace'), {
      default: 1,
      mail: 19,
      media: 24,
      payments: 38,
      search: 25,
      shop: 26,
    });
    t.equal((await json(['usage', '-n', 'shop'], objects)).total.requested.pods, 26);
  },
);

t.test('a maximum and a pooled entry are planned for, also before any pod exists', async (t) => {
  const objects = [
    nodeGroup('north'),
    policy('web', { 'spot+north': { weight: 7, maxReplicas: 4 }, 'on-demand': 3 }),
    deployment('web', 10),
  ];
  const { groups } = await json(['usage'], objects);
  t.same(
    groups.map(({ name, requested, weighted, planned }) => [name, requested.cpu, weighted.cpu, planned.cpu]),
    [
      ['spot', 0, 3500, 2000],
      ['north', 0, 3500, 2000],
      ['on-demand', 0, 3000, 6000],
    ],
  );
  const choosy = deployment('api', 10, template({ spec: { nodeSelector: { disk: 'ssd' } } }));
  t.equal(
    (await json(['usage'], [choosy])).groups[0].planned.pods,
    9,
    'files without nodes leave no workload alone',
  );
  t.equal(await text(['usage'], []), 'No workloads found.\n');
});

t.test('status ends with a total, shows only what is wrong on request, and fits 80 columns', async (t) => {
  const total =
    /\n\nTotal: 4 policies, 29 workloads, 130\/130 placed, 0 waiting, 0 misplaced\n +spot 92 \(71%\), on-demand 38 \(29%\)\n$/;
  t.match(await text(['status', '-A'], FLEET), total);
  t.match(await text(['status', '-A', '--problems'], FLEET), /^No problems found.\n\nTotal: 4 policies/);

  const [lost, moved] = ['app-1-0', 'app-2-0'].map((name) =>
    FLEET.find(({ metadata }) => metadata.name === name),
  );
  const objects = [
    ...FLEET.filter((one) => one !== lost),
    merge(moved, { spec: { nodeName: 'on-demand-0' } }),
    node('gpu-0', 'gpu', 1, { metadata: { labels: { gpu: 'true' } } }),
    deployment(
      'train',
      1,
      merge({ metadata: { namespace: 'default' } }, template({ spec: { nodeSelector: { gpu: 'true' } } })),
    ),
  ];
  const shown = await text(['status', '-A', '--problems'], objects);
  t.same(shown.match(/\w+\/Deployment\/[\w-]+/g), [
    'payments/Deployment/app-1',
    'search/Deployment/app-2',
    'default/Deployment/train',
  ]);
  t.match(
    shown,
    /app-2: spot \d\/\d, on-demand \d\/\d\n {4}! 1 pod misplaced\n {2}default\/Deployment\/train\n {4}! is left alone: its node selector/,
  );
  t.same(
    shown.split('\n').filter(({ length }) => length > 80),
    [],
  );
  t.match(await json(['status', '-n', 'shop'], objects), {
    policies: [{ name: 'spot-default', balanced: true, problems: { length: 0 } }],
    total: { placed: 26 },
  });
});

t.test('a default that waits for its first workload is not called unbalanced', async (t) => {
  const nodes = [node('s', 'spot')];
  t.match(await text(['status', 'spot-default'], nodes), /^Cluster policy spot-default: No workloads\n/);
  t.match(await text(['status', 'spot-default', '--problems'], nodes), /^No problems found/);
  t.match(await text(['status', 'web'], [policy('web')]), ': Not balanced', 'a name that matches nothing is');
});

t.test(
  'stored causes are shown one workload a line, and only for the namespace that is asked for',
  async (t) => {
    const causes = [
      ['shop/Deployment/a', '1 pod gated: no; really'],
      ['mail/Deployment/b', '1 pod gated: no'],
    ].map(([workload, message]) => ({ condition: 'Scheduled', reason: 'PodsGated', workload, message }));
    const stored = { ...policy('other'), kind: 'ClusterPropagationPolicy', status: { causes } };
    const objects = [...FLEET, merge(stored, { spec: { namespaceSelector: {} } })];
    t.match(
      await text(['status', 'other'], objects),
      '  ! shop/Deployment/a: 1 pod gated: no; really\n  ! mail/Deployment/b: 1 pod gated: no\n',
    );
    t.notMatch(await text(['status', '-n', 'mail'], objects), 'shop/');
  },
);
