import fc from 'fast-check';
import t from 'tap';
import { PolicyReport } from '../../src/reports/policy-report.js';
import { closeness } from '../../src/seats/selection.js';
import { FakeCluster } from '../support/fake-cluster.js';
import { deployment, ownedBy, policy, workload } from '../support/objects.js';

const deployments = (fields) => ({
  resourceSelectors: [{ apiVersion: 'apps/v1', kind: 'Deployment', ...fields }],
});

t.test(
  'among 2,000 policies of a namespace, a workload and its policy find each other directly',
  async (t) => {
    const cluster = new FakeCluster();
    const { policies, resolver, workloads } = cluster.state;
    const told = [];
    for (let i = 0; i < 2000; i++) {
      const labels = { tier: 'front', app: `app-${i}` };
      const selector = i % 2 ? { name: `app-${i}` } : { labelSelector: { matchLabels: labels } };
      cluster.put(deployment(`app-${i}`, 1, { metadata: { labels } }));
      cluster.put(policy(`app-${i}`, undefined, deployments(selector)));
    }
    resolver.changes.add((changed) => told.push(...[...changed].map(({ name }) => name)));
    for (const name of ['app-1000', 'app-1001']) {
      t.match([...resolver.candidatesFor(policies.get(`default/${name}`))], { length: 1, 0: { name } });
      let reads = 0;
      const counted = new Proxy(workloads.get(`Deployment/${name}`), {
        get: (own, key) => (reads++, own[key]),
      });
      t.same(resolver.keysFor(counted), [`default/${name}`]);
      t.ok(reads < 50, `${reads} reads of the workload`);
    }
    cluster.put(policy('app-7', undefined, deployments({ name: 'app-8' })));
    t.same(told, ['app-7', 'app-8'], 'an edit concerns only the workloads that it selects or selected');
  },
);

t.test('the indexes agree with trying every selector on every workload, through any edits', async (t) => {
  const letter = fc.constantFrom('a', 'b', 'c');
  const labels = fc.dictionary(letter, letter);
  const expression = fc.oneof(
    fc.record({
      key: letter,
      operator: fc.constantFrom('In', 'NotIn'),
      values: fc.array(letter, { minLength: 1 }),
    }),
    fc.record({ key: letter, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
  );
  const labelSelector = fc.record({
    matchLabels: labels,
    matchExpressions: fc.array(expression, { maxLength: 2 }),
  });
  const kind = fc.constantFrom('Deployment', 'StatefulSet', 'Rollout');
  const selector = fc.record(
    { apiVersion: fc.constant('apps/v1'), kind, name: letter, labelSelector },
    { requiredKeys: ['apiVersion', 'kind'] },
  );
  const object = fc.oneof(
    fc
      .tuple(letter, fc.array(selector, { minLength: 1, maxLength: 3 }))
      .map(([name, resourceSelectors]) => policy(name, undefined, { resourceSelectors })),
    fc.tuple(kind, letter, labels).map(([kind, name, labels]) => {
      const own = workload(kind, name, 1, { metadata: { labels, uid: `${kind}/${name}` } });
      return kind === 'Rollout' ? workload('ReplicaSet', `${name}-1`, 1, ownedBy(own)) : own;
    }),
  );
  const agrees = (steps) => {
    const cluster = new FakeCluster();
    const { state } = cluster;
    for (const [one, removes] of steps) {
      const stored = cluster.put(one);
      if (removes === 0) state.storeOf(stored).remove(stored);
    }
    const all = new Set(state.workloads.owners().map((owner) => state.workloads.workloadOf(owner)));
    const uids = (some) =>
      some
        .map(({ uid }) => uid)
        .sort()
        .join();
    return [...state.policies.values()].every((one) => {
      const wanted = [...all].filter((it) =>
        one.selectors.some((selector) => closeness(selector, it) < Infinity),
      );
      const byKey = [...all].filter((it) => state.resolver.keysFor(it).includes(`default/${one.name}`));
      const report = new PolicyReport(state, one);
      report.count();
      return uids(report.selected) === uids(wanted) && uids(byKey) === uids(wanted);
    });
  };
  const steps = fc.array(fc.tuple(object, fc.nat(4)), { maxLength: 25, size: 'max' });
  t.doesNotThrow(() => fc.assert(fc.property(steps, agrees), { seed: 1, numRuns: 200 }));
});
