import t from 'tap';
import { planGated } from '../../src/pinning/gated.js';
import { pinRequest } from '../../src/pinning/patches.js';
import { planRefusedPods } from '../../src/pinning/plan.js';
import { storedView } from '../../src/pinning/view.js';
import { PolicyReport } from '../../src/reports/policy-report.js';
import { policyOf } from '../../src/split/governed.js';
import { FakeCluster, refused } from '../support/fake-cluster.js';
import {
  cronJob,
  GATED,
  isIn,
  job,
  JOBS,
  merge,
  node,
  nodeGroup,
  ownedBy,
  PINNING,
  policy,
  requiring,
  spill,
  SPOT_TAINT,
} from '../support/objects.js';

function withJob(weights?, spec = {}, more = {}) {
  const cluster = new FakeCluster(weights, merge(JOBS, PINNING, spec));
  const { state } = cluster;
  cluster.owner = cluster.put(job('batch', 10, more));
  const pinFor = (...more) => {
    const pod = state.pods.get(cluster.put(cluster.pod(GATED, ...more)).metadata.uid);
    const { pin } = planGated(storedView(state, 0), pod, false).option;
    const { spec } = pinRequest(pod.unbound.toPin, { pod, pin, annotations: {}, now: 0 }).body;
    const {
      requiredDuringSchedulingIgnoredDuringExecution: required,
      preferredDuringSchedulingIgnoredDuringExecution: preferred,
    } = spec.affinity.nodeAffinity;
    const groupsIn = ({ matchExpressions }) => matchExpressions.at(-1).values.join('|');
    return {
      groups: pin.groups,
      required: required.nodeSelectorTerms.map(groupsIn),
      preferred: preferred?.flatMap(({ preference }) =>
        preference.matchExpressions ? groupsIn(preference) : [],
      ),
      tolerations: spec.tolerations,
    };
  };
  return { cluster, state, pinFor };
}

t.test('seats are counted against the pods that a Job runs at once', async (t) => {
  const replicas = (more) => withJob(undefined, {}, more).state.workloads.revision('Job/batch').replicas;
  const ended = { status: { conditions: [{ type: 'Failed', status: 'True' }] } };
  t.same(
    [
      {},
      { spec: { completions: 4 } },
      { spec: { completions: 30 } },
      { spec: { parallelism: null } },
      ended,
    ].map(replicas),
    [10, 4, 10, 1, 0],
  );
});

t.test(
  "a selector for Jobs also selects a CronJob's, and those of other controllers by themselves",
  async (t) => {
    const labelSelector = { matchLabels: { tier: 'batch' } };
    const { cluster, state } = withJob(undefined, {
      resourceSelectors: [{ apiVersion: 'batch/v1', kind: 'Job', labelSelector }],
    });
    const metadata = { labels: labelSelector.matchLabels };
    const nightly = cluster.put(cronJob('nightly', 20, { spec: { jobTemplate: { metadata } } }));
    cluster.put(job('nightly-1', 3, ownedBy(nightly)));
    cluster.put(
      job(
        'scaled',
        1,
        merge(
          { metadata },
          ownedBy({ apiVersion: 'keda.sh/v1', kind: 'ScaledJob', metadata: { name: 's', uid: 's' } }),
        ),
      ),
    );
    cluster.put(
      job('ended', 1, { metadata, status: { conditions: [{ type: 'Complete', status: 'True' }] } }),
    );
    t.same(
      new PolicyReport(state, state.policies.get('default/web'))
        .count()
        .map(({ status }) => `${status.kind}/${status.name}`),
      ['CronJob/nightly', 'Job/scaled'],
    );
    t.equal(state.workloads.revision('Job/nightly-1').replicas, 3);
  },
);

t.test('the pod of an unseen Job waits only if a policy may select it, and Jobs can be read', async (t) => {
  const kindUnder = (spec, unreadable?) => {
    const cluster = new FakeCluster(undefined, spec);
    const owner = job('web-1', 1, { metadata: { uid: 'unseen' } });
    cluster.state.workloads.storeOf(owner).unreadable = unreadable;
    return policyOf(cluster.state, {
      pod: cluster.state.pods.read(cluster.pod(ownedBy(owner))),
      attempt: true,
    }).kind;
  };
  t.same([kindUnder(JOBS), kindUnder({}), kindUnder(JOBS, 'no rights')], ['held', 'free', 'free']);
});

t.test("with Spill, a Job's pin admits the fallback groups and prefers its seat's", async (t) => {
  t.match(withJob().pinFor(), { required: { length: 1, 0: 'spot' }, preferred: undefined });
  const { cluster, pinFor } = withJob(undefined, spill());
  cluster.put(merge(nodeGroup('on-demand'), { spec: { podOverrides: { tolerations: [SPOT_TAINT] } } }));
  const own = {
    spec: {
      affinity: {
        nodeAffinity: {
          preferredDuringSchedulingIgnoredDuringExecution: [
            { weight: 1, preference: { matchExpressions: [isIn('disk', 'ssd')] } },
          ],
        },
      },
    },
  };
  t.strictSame(pinFor(own), {
    groups: ['spot'],
    required: ['spot', 'on-demand'],
    preferred: ['ssd', 'spot'],
    tolerations: [SPOT_TAINT],
  });
  t.same(
    pinFor(requiring({ matchExpressions: [{ key: 'group', operator: 'Exists' }] })).required,
    ['spot|on-demand'],
    'in one term, for a pod that has terms',
  );
});

t.test('a fallback that no pin can admit is taken only when the seat has no room', async (t) => {
  const cases = {
    'a maximum': [{ spot: 7, 'on-demand': { weight: 3, maxReplicas: 3 } }, {}],
    'another registry': [undefined, { imageRegistry: 'mirror.example' }],
  };
  for (const [name, [weights, podOverrides]] of Object.entries(cases)) {
    const { cluster, pinFor } = withJob(weights, spill());
    cluster.put(merge(nodeGroup('on-demand'), { spec: { podOverrides } }));
    t.same(pinFor().required, ['spot'], name);
    for (const spot of ['spot-0', 'spot-1']) cluster.put(node(spot, 'spot', 0));
    cluster.run({ 'on-demand-0': 2 });
    t.same(pinFor().groups, ['on-demand']);
    cluster.run({ 'on-demand-0': 1 });
    t.same(pinFor().required, [weights ? 'spot' : 'on-demand']);
  }
});

t.test("a Job's refused pod is not replaced, even for a pin that is out of date", async (t) => {
  const { cluster, state } = withJob(undefined, spill(0));
  const annotations = { 'kube-apportion/node-groups': 'spot', 'kube-apportion/pinned': 'p/outdated/0' };
  cluster.put(cluster.pod({ metadata: { uid: 'p', annotations } }, refused('no room')));
  const plan = (owner) => [...planRefusedPods(storedView(state, 1e9), owner)].map(({ kind }) => kind);
  t.same(plan('Job/batch'), []);
  cluster.put(policy('web', undefined, PINNING));
  cluster.owner = cluster.scale(10);
  cluster.put(cluster.pod({ metadata: { uid: 'p', annotations } }, refused('no room')));
  t.same(plan('ReplicaSet/web-1'), ['replace'], "as a ReplicaSet's is");
});

t.test('with no room anywhere, such a pod waits where a node would suit it', async (t) => {
  const { cluster, pinFor } = withJob({ spot: 7, 'on-demand': { weight: 3, maxReplicas: 3 } }, spill());
  cluster.put(node('on-demand-0', 'on-demand', 1, { metadata: { labels: { gpu: 'yes' } } }));
  cluster.run({ 'on-demand-0': 1 });
  t.same(pinFor({ spec: { nodeSelector: { gpu: 'yes' } } }).groups, ['on-demand']);
});

t.test('near its end a Job lacks no pods, and its shares add up to those that it has', async (t) => {
  const sharesWith = (counts) => {
    const { cluster, state } = withJob();
    cluster.run(counts);
    const [{ status }] = new PolicyReport(state, state.policies.get('default/web')).count();
    return [...status.entries.map(({ desired }) => desired), status.misplaced];
  };
  t.same([{ 'on-demand-0': 2 }, { 'on-demand-0': 6 }].map(sharesWith), [
    [0, 2, 0],
    [3, 3, 3],
  ]);
});

t.test('a CronJob whose status lists its running Jobs is read', async (t) => {
  const { cluster, state } = withJob();
  cluster.put(cronJob('nightly', 4, { status: { active: [{ name: 'nightly-1' }] } }));
  t.equal(state.workloads.get('CronJob/nightly').replicas, 4);
});
