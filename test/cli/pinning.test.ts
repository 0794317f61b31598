import t from 'tap';
import { fakeApi, kubeconfigFor } from '../support/fake-api.js';
import {
  deployment,
  GATED,
  merge,
  node,
  nodeGroup,
  PINNING,
  pod,
  policy,
  requiring,
  SPOT_TAINT,
  template,
} from '../support/objects.js';
import { cli } from '../support/processes.js';

const GROUPS = [
  nodeGroup('spot', { matchLabels: { group: 'spot' }, podOverrides: { tolerations: [SPOT_TAINT] } }),
  nodeGroup('on-demand', { nodes: ['o'] }),
];
const run = async (args, ...objects) => (await cli(args, { input: JSON.stringify(objects) })).stdout;

t.test('plan shows the affinity that a pod would get, and warns of listed nodes', async (t) => {
  const zone = { key: 'zone', operator: 'In', values: ['a'] };
  const objects = [
    ...GROUPS,
    policy('web', undefined, PINNING),
    deployment('web', 3, template(requiring({ matchExpressions: [zone] }))),
  ];
  const text = await run(['plan', '-'], ...objects);
  t.match(text, 'spot: zone In (a) and group In (spot)\n    tolerations: [{"key":"spot"');
  t.match(text, 'on-demand: zone In (a) and kubernetes.io/hostname In (o)');
  t.has(JSON.parse(await run(['plan', '-', '-o', 'json'], ...objects)).policies[0], {
    inject: 'NodeAffinity',
    pins: [
      {
        entry: 'spot',
        nodeSelectorTerms: [{ matchExpressions: [zone, { key: 'group', values: ['spot'] }] }],
      },
      { entry: 'on-demand' },
    ],
    problems: [{ reason: 'PinnedByHostname' }],
  });
  t.notMatch(await run(['plan', '-'], ...GROUPS, policy('web')), 'affinity');
});

t.test('plan says which overrides inject: SchedulerName cannot apply', async (t) => {
  const group = nodeGroup('spot', { nodes: ['s'], podOverrides: { imageRegistry: 'mirror.test' } });
  t.match(
    await run(['plan', '-'], group, policy('web', undefined, { inject: 'SchedulerName' })),
    /only inject: NodeAffinity applies\s+imageRegistry/,
  );
});

t.test('status and explain tell gated pods from pinned ones', async (t) => {
  const web = (name, ...more) => pod(name, { metadata: { labels: { app: 'web' } } }, ...more);
  const objects = [
    ...GROUPS,
    node('o', 'on-demand'),
    policy('web', undefined, PINNING),
    deployment('web', 2),
    web('pinned', { metadata: { annotations: { 'kube-apportion/node-groups': 'spot' } } }),
    web('gated', GATED),
    pod('stray', GATED),
  ];
  const json = async (...args) => JSON.parse(await run([...args, '--from', '-', '-o', 'json'], ...objects));
  t.has((await json('status')).policies[0].workloads, [{ waiting: 2, gated: 1, pinned: 1 }]);
  t.match(await json('explain', 'gated'), { gated: true, pin: null, summary: 'to be pinned to on-demand' });
  t.match(await json('explain', 'pinned'), { gated: false, pin: ['spot'], summary: 'no node can take it' });
  t.match(await json('explain', 'stray'), { summary: 'ungated without a pin: no policy selects it' });
});

t.test('ungate goes on past a pod that it may not change, names it, and exits 1', async (t) => {
  const pods = new Map(
    ['a', 'b'].map((name) => [name, pod(name, GATED, { metadata: { namespace: 'shop' } })]),
  );
  const { client } = await fakeApi(t, ({ url, request, response }) => {
    const name = url.pathname.split('/').at(-1);
    if (request.method === 'GET') {
      const items = [...pods].map(([uid, one]) => merge(one, { metadata: { uid } }));
      return response.end(JSON.stringify({ metadata: { resourceVersion: '1' }, items }));
    }
    if (name === 'a') return response.writeHead(403).end(JSON.stringify({ message: 'frozen' }));
    pods.delete(name);
    response.end('{}');
  });
  t.match(await cli(['ungate', '--kubeconfig', kubeconfigFor(client.connection.server)]), {
    code: 1,
    stdout: 'shop/b ungated\n1 pod ungated\n',
    stderr: /shop\/a is still gated: .*frozen/,
  });
});
