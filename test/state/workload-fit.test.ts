import fc from 'fast-check';
import t from 'tap';
import { PolicyReport } from '../../src/reports/policy-report.js';
import { FakeCluster, NODES } from '../support/fake-cluster.js';
import {
  clusterPolicy,
  isIn,
  merge,
  namespace,
  node,
  nodeGroup,
  PINNING,
  policy,
  requiring,
  spill,
  SPOT_TAINT,
  template,
} from '../support/objects.js';

const on = (nodeSelector) => ({ spec: { nodeSelector } });

/** Web's shares under a policy, or undefined if that leaves it alone. */
function sharesUnder({ state }, key) {
  const web = state.workloads.get('Deployment/web');
  return state.fit.rulesFor(state.policies.get(key), web.template)?.seatsFor(web).split(10);
}

function withPod(pod, spec?) {
  const cluster = new FakeCluster(undefined, spec);
  cluster.put(namespace('default'));
  cluster.put(clusterPolicy('all', undefined, spec));
  cluster.scale(10, template(pod));
  return cluster;
}

t.test(
  'an entry that the workload contradicts gets no seats, whatever its minimum and its nodes',
  async (t) => {
    const notSpot = requiring({ matchExpressions: [{ key: 'group', operator: 'NotIn', values: ['spot'] }] });
    const either = requiring(
      ...['spot', 'on-demand'].map((group) => ({ matchExpressions: [isIn('group', group)] })),
    );
    t.same(
      [on({ group: 'on-demand' }), notSpot, either].map((pod) => sharesUnder(withPod(pod), 'default/web')),
      [
        [0, 10],
        [0, 10],
        [7, 3],
      ],
    );

    const cluster = withPod(on({ group: 'spot' }));
    cluster.put(policy('web', { spot: 0, 'on-demand': { weight: 1, minReplicas: 2 } }));
    t.same(sharesUnder(cluster, 'default/web'), [10, 0]);
    cluster.run({ 'spot-0': 9 });
    const reply = await cluster.post('filter?dryRun=true', { Pod: cluster.pod(), NodeNames: NODES });
    t.match(reply, {
      NodeNames: ['spot-0', 'spot-1'],
      FailedAndUnresolvableNodes: { 'on-demand-0': 'on-demand is ruled out by' },
    });
  },
);

t.test(
  'a group that lists its nodes is contradicted only while all of them exist and none suits',
  async (t) => {
    const cluster = withPod(on({ disk: 'ssd' }));
    const after = (object) => (cluster.put(object), sharesUnder(cluster, 'default/web'));
    t.same(after(nodeGroup('spot', { nodes: ['spot-0', 'late'] })), [7, 3]);
    t.same(after(node('late', 'none')), [0, 10]);
    t.same(after(node('late', 'none', 1, { metadata: { labels: { disk: 'ssd' } } })), [7, 3]);
  },
);

t.test('a selector that admission added to the pod counts too', async (t) => {
  const cluster = withPod({});
  cluster.run({ 'on-demand-0': 3 });
  t.same(await cluster.passed(cluster.pod(on({ group: 'on-demand' })), ['on-demand-0']), ['on-demand-0']);
  const report = (key) => {
    const counted = new PolicyReport(cluster.state, cluster.state.policies.get(key));
    return Object.assign(counted, { workloads: counted.count() });
  };
  const newest = { metadata: { creationTimestamp: '2030-01-01T00:00:00Z' } };
  const added = cluster.run({ 'on-demand-0': 7 }, on({ group: 'on-demand' }), newest);
  t.match(report('default/web').total, { placed: 10, misplaced: 0 });
  for (const one of added)
    cluster.put(merge(one, on({ group: 'outside' }), { spec: { nodeName: 'outside-0' } }));
  cluster.state.policies.namespaced.remove(policy('web'));
  t.match(report('all'), { workloads: { length: 0 }, leftAlone: [{ name: 'web', reason: 'NoNodeFits' }] });
  t.same(await cluster.passed(cluster.pod(on({ group: 'outside' })), ['outside-0']), ['outside-0']);
});

t.test(
  "only a cluster policy goes by today's nodes, and for one entry only if it would not spill",
  async (t) => {
    for (const [spec, wanted] of [
      [{}, [0, 10]],
      [spill(), [7, 3]],
    ]) {
      const cluster = withPod(on({ disk: 'ssd' }), spec);
      let told = 0;
      cluster.state.resolver.changes.add(() => told++);
      t.equal(sharesUnder(cluster, 'all'), undefined);
      cluster.put(node('on-demand-1', 'on-demand', 1, { metadata: { labels: { disk: 'ssd' } } }));
      t.same([sharesUnder(cluster, 'all'), sharesUnder(cluster, 'default/web'), told], [wanted, [7, 3], 1]);
      cluster.put(node('on-demand-2', 'on-demand'));
      t.equal(told, 1, 'a node that changes no answer is no news');
    }
  },
);

t.test("a cluster policy leaves alone a workload that could have only an entry's maximum", async (t) => {
  const cluster = withPod(on({ group: 'on-demand' }));
  const weights = { spot: 7, 'on-demand': { weight: 3, maxReplicas: 4 } };
  for (const object of [clusterPolicy('all', weights), policy('web', weights)]) cluster.put(object);
  t.same([sharesUnder(cluster, 'all'), sharesUnder(cluster, 'default/web')], [undefined, [0, 4]]);
});

t.test('taints on every node leave a workload alone, unless the policy brings the toleration', async (t) => {
  const cluster = withPod({});
  for (const name of NODES) cluster.put(node(name, name.slice(0, -2), 1, { spec: { taints: [SPOT_TAINT] } }));
  cluster.put(merge(nodeGroup('spot'), { spec: { podOverrides: { tolerations: [SPOT_TAINT] } } }));
  t.equal(sharesUnder(cluster, 'all'), undefined);
  cluster.put(clusterPolicy('all', undefined, PINNING));
  t.same(sharesUnder(cluster, 'all'), [7, 3]);
});

t.test('groups that are still empty are followed, and missing ones are not', async (t) => {
  const cluster = withPod(on({ 'kubernetes.io/os': 'linux' }));
  for (const name of NODES) cluster.state.nodes.remove(node(name, ''));
  t.same(sharesUnder(cluster, 'all'), [7, 3]);
  for (const name of ['spot', 'on-demand']) cluster.state.groups.remove(nodeGroup(name));
  t.equal(sharesUnder(cluster, 'all'), undefined);
});

t.test(
  'the answers that are kept agree with fresh ones through any changes, and each change is announced',
  async (t) => {
    const group = fc.constantFrom('spot', 'on-demand');
    const name = fc.constantFrom(...NODES);
    const object = fc.oneof(
      {
        weight: 4,
        arbitrary: fc
          .tuple(name, group, fc.constantFrom('ssd', 'hdd'), fc.subarray([SPOT_TAINT]))
          .map(([name, group, disk, taints]) =>
            node(name, group, 1, { metadata: { labels: { disk } }, spec: { taints } }),
          ),
      },
      fc
        .tuple(
          group,
          fc.oneof(
            fc.constant(undefined),
            fc.constant({ matchLabels: { disk: 'hdd' } }),
            fc.record({ nodes: fc.array(name, { maxLength: 2 }) }),
          ),
        )
        .map(([name, spec]) => nodeGroup(name, spec)),
    );
    const apply = (cluster, [one, removes]) =>
      removes === 0 ? cluster.state.storeOf(one).remove(one) : cluster.put(one);
    const answers = (cluster) =>
      JSON.stringify(['all', 'default/web'].map((key) => sharesUnder(cluster, key)));
    const agrees = (pod, steps) => {
      const [asked, fresh] = [withPod(pod), withPod(pod)];
      let told;
      asked.state.resolver.changes.add(() => (told = true));
      for (const step of steps) {
        const before = answers(asked);
        told = false;
        for (const cluster of [asked, fresh]) apply(cluster, step);
        if (answers(asked) !== before && !told) return false;
      }
      return answers(asked) === answers(fresh);
    };
    const steps = fc.array(fc.tuple(object, fc.nat(2)), { maxLength: 20, size: 'max' });
    t.doesNotThrow(() =>
      fc.assert(fc.property(fc.constantFrom({}, on({ disk: 'ssd' })), steps, agrees), {
        seed: 1,
        numRuns: 300,
      }),
    );
  },
);

t.test('a cluster policy still applies while every node is marked for removal', async (t) => {
  const sharesWith = (key) => {
    const cluster = withPod({});
    for (const name of NODES)
      cluster.put(node(name, name.slice(0, -2), 9, { spec: { taints: [{ key, effect: 'NoSchedule' }] } }));
    return sharesUnder(cluster, 'all');
  };
  t.same(['karpenter.sh/disrupted', 'aws-node-termination-handler/spot-itn', 'dedicated'].map(sharesWith), [
    [7, 3],
    [7, 3],
    undefined,
  ]);
});
