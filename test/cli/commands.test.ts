import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parse } from 'yaml';
import { fakeApi, kubeconfigFor } from '../support/fake-api.js';
import {
  deployment,
  merge,
  node,
  nodeGroup,
  ownedBy,
  pod,
  policy,
  READY,
  selecting,
  workload,
} from '../support/objects.js';
import { BIN, cli, Process, run, scratch } from '../support/processes.js';

const EXAMPLE = ['--from', 'examples/cluster'];
const json = async (args, input?) => JSON.parse((await cli([...args, '-o', 'json'], { input })).stdout);
const web = (name, nodeName?, ...more) =>
  pod(
    name,
    { metadata: { labels: { app: 'web' } }, spec: { nodeName }, status: { conditions: nodeName && [READY] } },
    ...more,
  );
const shop = (...more) =>
  JSON.stringify([
    node('s', 'spot', 1),
    node('o', 'on-demand'),
    node('x', 'none'),
    nodeGroup('spot'),
    nodeGroup('on-demand'),
    deployment('web', 3),
    policy('web'),
    ...more,
  ]);

t.test('plan shows the split, and the difference from a dump', async (t) => {
  t.equal(
    (await cli(['plan', 'examples/cluster/policy.yaml', '--replicas', '1,9-10'])).stdout,
    'Policy shop/web\nREPLICAS   spot   on-demand\n1          0      1\n9          6      3\n10         7      3\n',
  );
  const proposal = merge(
    policy('web', { spot: { weight: 3, maxReplicas: 3 }, 'on-demand': { weight: 7, maxReplicas: 7 } }),
    { metadata: { namespace: 'shop' } },
  );
  t.has(await json(['plan', '-', '--replicas=12', ...EXAMPLE], JSON.stringify(proposal)), {
    policies: [
      {
        splits: [{ replicas: 12, shares: [3, 7], waiting: 2 }],
        workloads: [{ misplaced: 4, moves: [{ from: 'spot', to: 'on-demand', pods: 4 }] }],
      },
    ],
  });
  t.match(await cli(['plan', '-'], { input: JSON.stringify(policy('web', { spot: { wieght: 1 } })) }), {
    code: 1,
    stdout: /^$/,
    stderr: 'wieght is not a known field',
  });
  t.match(await cli(['plan', 'examples/cluster/nodes.yaml']), { code: 1, stderr: 'no PropagationPolicy' });
});

t.test("another project's PropagationPolicy is named with its API group and ours", async (t) => {
  const karmada = { ...policy('web'), apiVersion: 'policy.karmada.io/v1alpha1' };
  const stderr =
    /^warning: standard input.* policy\.karmada\.io\/v1alpha1 .* policy\.kubeedge\.io\/v1alpha1\n/;
  for (const [args, code] of [
    [['plan', '-'], 1],
    [['plan', '-', ...EXAMPLE], 0],
    [['status', '--from', '-'], 0],
  ])
    t.match(await cli(args, { input: JSON.stringify(karmada) }), { code, stderr }, args.join(' '));
  const input = JSON.stringify([karmada, policy('web')]);
  t.match(await cli(['plan', '-'], { input }), { code: 0, stderr: /^$/ }, 'beside one of ours');
});

t.test('plan counts against lowered replicas, and tells a scale-down from a shortage', async (t) => {
  const set = workload('ReplicaSet', 'web-a', 3, ownedBy(deployment('web', 3)));
  const dump = join(scratch(), 'dump.json');
  writeFileSync(dump, shop(set, ...['s', 's', 'x'].map((node, i) => web(`p${i}`, node, ownedBy(set)))));
  const { stdout } = await cli(['plan', '-', '--from', dump], {
    input: JSON.stringify(deployment('web', 1)),
  });
  t.match(stdout, '2 pods would be misplaced: 2 only until the scale-down is done.');
});

t.test('plan warns of a selector that can never match, with no cluster', async (t) => {
  const cases = [
    [selecting('DaemonSet', 'web'), ['selector DaemonSet/web: pods of a DaemonSet are not apportioned']],
    [
      selecting('deployment', 'web'),
      ['selector deployment/web: write apiVersion: apps/v1 and kind: Deployment'],
    ],
    [
      selecting('StatefulSet', 'web', 'v1'),
      ['selector StatefulSet/web: write apiVersion: apps/v1 and kind: StatefulSet'],
    ],
    [selecting('Deployment', 'web', 'example.test/v1'), []],
    [selecting('Deployment', 'web'), []],
  ];
  for (const [spec, wanted] of cases) {
    const { policies } = await json(['plan', '-'], JSON.stringify(policy('web', undefined, spec)));
    t.same(
      policies[0].problems.map(({ message }) => message),
      wanted,
    );
  }
});

t.test('status draws bars, names problems and can be checked', async (t) => {
  const { code, stdout } = await cli(['status', '--from', '-', 'web', '--check'], {
    input: shop(web('a', 'o'), web('b', 'o'), web('c', 'x')),
  });
  t.equal(code, 1);
  t.match(
    stdout,
    /spot +0\/2 +0 +0 +0 +░░\n +on-demand +2\/1 +2 +0 +1 +█\+\n +\(outside\) +1\/0 .*\+\n +! Deployment\/web: 2 pods misplaced/,
  );
  t.equal(
    (
      await cli(['status', '--check', '--from', '-'], {
        input: shop(web('a', 's'), web('b', 's'), web('c', 'o')),
      })
    ).code,
    0,
  );
  t.same(parse((await cli(['status', ...EXAMPLE, '-o', 'yaml'])).stdout), await json(['status', ...EXAMPLE]));
  t.match(await cli(['status', 'wbe', ...EXAMPLE]), { code: 1, stderr: 'no policy "wbe"; try web' });
});

t.test('explain solves the common puzzles', async (t) => {
  const requiring = {
    metadata: { labels: { app: 'other' }, annotations: { 'kube-apportion/require-policy': 'true' } },
  };
  const cases = [
    [
      [web('p', 's')],
      { state: 'Placed', seat: 1, entry: 'spot', workload: 'Deployment/web', policy: 'default/web' },
    ],
    [
      [web('p', 'x')],
      {
        state: 'Misplaced',
        summary: /none of the policy's node groups/,
        advice: [/schedulerName: default-scheduler|Delete the pod/],
      },
    ],
    [
      [web('p'), web('a', 's'), web('b', 'o')],
      {
        state: 'Waiting',
        entries: [{ verdict: /short of cpu/ }, { verdict: /has its share/ }],
        advice: [/Add a node to spot/, /Spill/],
      },
    ],
    [[web('p'), policy('web', { gone: 1 })], { advice: [/Create NodeGroup gone/] }],
    [
      [web('p'), policy('web', { gone: 1, spot: 1 })],
      { summary: /seems to have room/, advice: [/No scheduler/, /Create NodeGroup gone/] },
    ],
    [[web('p'), nodeGroup('spot', {}), policy('web', { spot: 1 })], { advice: [/it is empty/] }],
    [
      [web('p'), web('a', 'o'), policy('web', { 'on-demand': { weight: 1, maxReplicas: 1 } })],
      { advice: [/Raise maxReplicas/] },
    ],
    [
      [web('p', 's'), policy('all', undefined, selecting('Deployment'))],
      { policy: 'default/web', outranked: ['default/all'] },
    ],
    [
      [pod('p', requiring), deployment('other', 1)],
      { state: 'Waiting', summary: /No policy selects Deployment\/other/ },
    ],
    [[pod('p')], { state: 'Unmanaged', policy: null }],
  ];
  for (const [objects, wanted] of cases)
    t.match(await json(['explain', 'pod/p', '--from', '-'], shop(...objects)), wanted);
  t.match(await json(['explain', 'p', '--scheduler-name=ours', '--from', '-'], shop(web('p', 'o'))), {
    advice: ['Set schedulerName: ours'],
  });
  const onGke = shop(
    merge(web('p', 'o'), { spec: { schedulerName: 'gke.io/optimize-utilization-scheduler' } }),
    policy('web', undefined, { inject: 'SchedulerName' }),
  );
  for (const command of [['explain', 'p'], ['status']]) {
    const said = JSON.stringify(await json([...command, '--scheduler-name=ours', '--from', '-'], onGke));
    t.match(said, 'webhook');
    t.notMatch(said, /set schedulerName/i, 'with inject, no template needs an edit');
  }
  t.match(await cli(['explain', ...EXAMPLE, 'web-1']), {
    code: 0,
    stdout: /Placed: It is part of the share of spot/,
  });
});

t.test('nodes lists each node once, in order, and flags absent names', async (t) => {
  const down = node('d', 'spot', 3, { spec: { unschedulable: true }, status: { conditions: [] } });
  const input = shop(
    down,
    web('a', 's'),
    web('done', 's', { status: { phase: 'Succeeded' } }),
    nodeGroup('spot', { nodes: ['s', 's', 'lost'], matchLabels: { group: 'spot' } }),
  );
  t.equal(
    (await cli(['nodes', 'spot', '--from', '-'], { input })).stdout,
    [
      'NAME      STATE               PODS      CPU    MEMORY   STORAGE   GROUPS',
      'd         NotReady,Cordoned   0/5000    0%     0%       -         spot',
      's         Ready               1/5000    100%   0%       -         spot',
      '2 nodes   1 Ready             1/10000   25%    0%       -',
      '',
      '! spot lists lost, which is not in the cluster\n',
    ].join('\n'),
  );
  t.same(
    (await json(['nodes', '--from', '-'], input)).nodes.map(({ name }) => name),
    ['d', 'o', 's', 'x'],
  );
});

t.test('a wrong call exits 2 with a suggestion', async (t) => {
  const calls = [
    [['stats'], 'Did you mean status?'],
    [['status', '--chek'], 'Did you mean --check?'],
    [['status', '-o', 'wide'], 'table, json, yaml'],
    [['status', '--watch', ...EXAMPLE], 'cannot be used with'],
    [['plan', 'x', '--replicas', '5-1'], 'Try 1,2,5,10'],
    [['plan'], 'name a policy file'],
    [['explain'], 'name a pod'],
    [['serve', '--port', 'http'], 'whole number'],
    [['serve', '--tls-cert-file', 'x'], 'give all of'],
    [['serve', '--webhook-port=1', '--webhook-key-file=x'], 'give both'],
    [['serve', '--webhook-cert-file=x', '--webhook-key-file=x'], 'needs --webhook-port'],
    [['serve', '--webhook-port=1', '--read-only'], 'the webhook needs --webhook-cert-file'],
    [['serve', '--no-extender', '--scheduler-name=x'], 'cannot be used with'],
    [[], 'Usage:'],
  ];
  for (const [args, stderr] of calls) t.match(await cli(args), { code: 2, stderr }, args.join(' '));
  t.match(await cli(['explain', '--help']), { code: 0, stdout: 'Examples:' });
  t.equal((await cli(['--version'])).stdout.trim(), JSON.parse(readFileSync('package.json', 'utf8')).version);
  t.match(await cli(['status']), { code: 1, stderr: /^error: no cluster configured: .*\n$/ });
});

t.test("the cluster's text cannot drive the terminal, and a closed pipe is no error", async (t) => {
  const name = 'a\u001b[2J\u009b31m\u0007';
  const input = shop(node(name, 'spot'));
  for (const args of [['nodes'], ['nodes', '-o', 'json'], ['nodes', '-o', 'yaml'], ['nodes', name]]) {
    const { stdout, stderr } = await cli([...args, '--from', '-'], { input });
    t.notMatch(stdout + stderr, /[^\n\P{Cc}]/u);
    t.match(stdout + stderr, /\\u009b/);
  }
  const many = shop(...Array.from({ length: 3000 }, (_, i) => node(`n${i}`, 'spot')));
  t.same(
    await run('bash', ['-o', 'pipefail', '-c', '"$0" nodes --from - | head -c 4', BIN], { input: many }),
    { code: 0, stdout: 'NAME', stderr: '' },
  );
});

t.test('explain shows the pod alone to somebody who may not list nodes', async (t) => {
  const { client } = await fakeApi(t, ({ url: { pathname }, response }) => {
    if (pathname.endsWith('/nodes')) return response.writeHead(403).end('{}');
    const list = { metadata: { resourceVersion: '1' }, items: [] };
    response.end(JSON.stringify(pathname.endsWith('/pods/a') ? web('a', 's') : list));
  });
  t.match(await json(['explain', 'a', '--kubeconfig', kubeconfigFor(client.connection.server)]), {
    state: 'Unknown',
    summary: 'It has no pin, and runs on s.',
    advice: ['because you may not list nodes.'],
  });
});

t.test('a cluster that is slow to load shows progress on standard error', async (t) => {
  let release;
  const promise = new Promise((resolve) => (release = resolve));
  const { client } = await fakeApi(t, ({ response }) =>
    promise.then(() => response.end('{"metadata":{"resourceVersion":"1"},"items":[]}')),
  );
  const kubeconfig = kubeconfigFor(client.connection.server);
  const command = new Process(BIN, ['status', '--kubeconfig', kubeconfig, '--context', 'a']);
  await command.logged(/Reading the cluster: 0 objects/);
  release();
  t.same([await command.ended, command.stdout], [0, 'No policies found.\n']);
});
