import t from 'tap';
import {
  deployment,
  merge,
  node,
  nodeGroup,
  ownedBy,
  pod,
  policy,
  selecting,
  template,
  workload,
} from '../support/objects.js';
import { cli } from '../support/processes.js';

const ARGO = 'argoproj.io/v1alpha1';
const GROUPS = ['spot', 'on-demand'].flatMap((name) => [nodeGroup(name), node(name, name)]);
const POLICY = policy('web', undefined, selecting('Rollout', 'web', ARGO));
const rollout = (replicas, more = {}) => ({
  ...workload('Rollout', 'web', replicas, more),
  apiVersion: ARGO,
});
const ON_DEMAND_ONLY = template({ spec: { nodeSelector: { group: 'on-demand' } } });

async function run(command, objects) {
  const input = JSON.stringify([...GROUPS, ...objects]);
  const { code, stdout, stderr } = await cli([...command, '-', '-o', 'json'], { input });
  const [{ workloads = [], problems = [] } = {}] = stdout ? JSON.parse(stdout).policies : [];
  const splits = workloads.map(
    ({ kind, name, entries }) => `${kind}/${name} ${entries.map((one) => `${one.placed}/${one.desired}`)}`,
  );
  return { code, stderr, splits, reasons: problems.map(({ reason }) => reason) };
}
const plan = (...objects) => run(['plan', '--check'], objects);

t.test('a Rollout without ReplicaSets has its split, and its hand-written pods', async (t) => {
  const placed = pod('p', { metadata: { labels: { app: 'web' } }, spec: { nodeName: 'spot' } });
  for (const command of [
    ['plan', '--check'],
    ['status', '--from'],
  ]) {
    const shown = await run(command, [rollout(10), placed, POLICY]);
    t.hasStrict(shown, { code: 0, stderr: '', splits: ['Rollout/web 1/7,0/3'] });
    t.notOk(shown.reasons.includes('NoMatch'));
  }
  t.hasStrict(await plan(POLICY, merge(rollout(10), { metadata: { name: 'wbe' } })), {
    code: 1,
    reasons: ['NoMatch'],
  });
  t.match(await plan(POLICY, rollout('ten')), { code: 1, stderr: '(Rollout): spec.replicas must be' });
  t.hasStrict(
    await plan(policy('web'), deployment('web', 10), rollout('ten')),
    { code: 0, stderr: '' },
    'a kind that no policy names is passed over',
  );
});

t.test("workloadRef gives it a Deployment's template", async (t) => {
  const workloadRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'base' };
  const referring = { ...rollout(10), spec: { replicas: 10, workloadRef } };
  t.hasStrict(await plan(POLICY, referring, deployment('base', 0, ON_DEMAND_ONLY)), {
    stderr: '',
    splits: ['Rollout/web 0/0,0/10'],
  });
  t.match(await plan(POLICY, referring), {
    splits: ['Rollout/web 0/7,0/3'],
    stderr: 'Deployment base was not found',
  });
});

t.test('one that has ReplicaSets changes them, and gets no other', async (t) => {
  const stored = (replicas, age) =>
    workload('ReplicaSet', `web-${age}`, replicas, ownedBy(merge(rollout(1), { metadata: { uid: 'live' } })));
  for (const [before, proposed, split] of [
    [[10], rollout(20), '0/14,0/6'],
    [[20], rollout(10), '0/7,0/3'],
    [[5, 15], rollout(10), '0/7,0/3'],
    [[0], rollout(10), '0/7,0/3'],
    [[10], rollout(undefined), '0/7,0/3'],
    [[10], rollout(10, ON_DEMAND_ONLY), '0/0,0/10'],
  ])
    t.strictSame((await plan(POLICY, ...before.map(stored), proposed)).splits, [`Rollout/web ${split}`]);
});

t.test("another project's kind is taken to own ReplicaSets, with a warning until one shows it", async (t) => {
  const type = { apiVersion: 'example.com/v1', kind: 'Canary' };
  const objects = [
    policy('web', undefined, selecting(type.kind, 'web', type.apiVersion)),
    merge(rollout(10), type),
  ];
  t.match(await plan(...objects), {
    code: 0,
    splits: ['Canary/web 0/7,0/3'],
    stderr: '(Canary): assuming that it owns ReplicaSets',
  });
  const other = ownedBy({ ...type, metadata: { name: 'other', uid: 'other' } });
  const set = workload('ReplicaSet', 'other-1', 1, merge(other, { metadata: { resourceVersion: '1' } }));
  t.hasStrict(await plan(...objects, set), { code: 0, stderr: '' });
});
