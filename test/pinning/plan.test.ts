import t from 'tap';
import { planGated } from '../../src/pinning/gated.js';
import { planRefusedPods } from '../../src/pinning/plan.js';
import { storedView } from '../../src/pinning/view.js';
import { word } from '../../src/reasons/reason.js';
import { pinsOfEntry } from '../../src/split/pod-forms.js';
import { FakeCluster, NODES, refused } from '../support/fake-cluster.js';
import {
  GATED,
  isIn,
  localVolume,
  merge,
  mounting,
  node,
  nodeGroup,
  ownedBy,
  PINNING,
  requiring,
  selecting,
  spill,
  SPOT_TAINT,
  template,
  workload,
} from '../support/objects.js';

const MINUTE = 60_000;

/** No node has room. Times count from when the scheduler refused the pods. */
function full(weights, spec) {
  const cluster = new FakeCluster(weights, merge(PINNING, spec));
  const { state } = cluster;
  for (const name of NODES) cluster.put(node(name, name.slice(0, -2), 0));
  const pinned = (group, name, ...more) => {
    const entry = state.policies.get('default/web').compiled.entries.find((one) => one.name === group);
    const [{ hash }] = pinsOfEntry(
      state,
      entry,
      more.some(({ spec }) => spec?.affinity),
    );
    const annotations = { 'kube-apportion/node-groups': group, 'kube-apportion/pinned': `${name}/${hash}/0` };
    return cluster.put(
      cluster.pod({ metadata: { name, uid: name, annotations } }, refused('no room'), ...more),
    );
  };
  const review = (now) => {
    const actions = [...planRefusedPods(storedView(state, now), cluster.owner.metadata.uid)];
    const replaced = actions.filter(({ kind }) => kind === 'replace');
    return { actions, evicted: replaced.map(({ pod }) => pod.name) };
  };
  return { cluster, pinned, review };
}

t.test(
  'a pinned pod spills after five minutes unless the policy says otherwise, and never under Wait',
  async (t) => {
    const { pinned, review } = full(undefined, { placement: { whenFull: 'Spill' } });
    pinned('spot', 'a');
    t.match(review(5 * MINUTE - 1), { actions: [{ kind: 'wait', forMs: 1 }] });
    t.same(review(5 * MINUTE).evicted, ['a']);

    const waiting = full({ spot: 1, 'on-demand': 0 }, {});
    waiting.pinned('spot', 'a');
    t.same(waiting.review(1000 * MINUTE).evicted, []);
  },
);

t.test('a pod that is bound or preempting, or has a pin from its template, is never replaced', async (t) => {
  const { pinned, review } = full(undefined, spill(1));
  pinned('spot', 'bound', { spec: { nodeName: 'spot-0' } });
  pinned('spot', 'preempting', { status: { nominatedNodeName: 'spot-0' } });
  pinned('spot', 'pasted', { metadata: { uid: 'another' } });
  pinned('spot', 'refused');
  t.same(review(MINUTE).evicted, ['refused']);
});

t.test('no more pods are replaced than a maximum lets spill', async (t) => {
  const weights = { spot: 7, 'on-demand': { weight: 3, maxReplicas: 3 } };
  for (const kind of ['Deployment', 'StatefulSet']) {
    const { cluster, pinned, review } = full(weights, merge(spill(1), selecting(kind, 'web')));
    cluster.owner = kind === 'Deployment' ? cluster.scale(5) : cluster.put(workload(kind, 'web', 5));
    for (const ordinal of [1, 4])
      cluster.put(cluster.pod({ metadata: { name: `web-${ordinal}` }, spec: { nodeName: 'on-demand-0' } }));
    for (const ordinal of [0, 2, 3]) pinned('spot', `web-${ordinal}`, ownedBy(cluster.owner));
    t.equal(review(MINUTE).evicted.length, 1, kind);
  }
});

t.test(
  'the extender passes a pinned pod all its nodes, and counts its seat without a reservation',
  async (t) => {
    const { cluster, pinned } = full(undefined, {});
    const pods = Array.from({ length: 7 }, (_, index) => pinned('spot', `pinned-${index}`));
    t.same(await cluster.passed(pods[0], ['spot-0', 'spot-1']), ['spot-0', 'spot-1']);
    t.equal(cluster.state.reservations.size, 0);
    t.same(await cluster.passed(cluster.pod()), ['on-demand-0', 'on-demand-1']);
  },
);

t.test('a pod spills by its own affinity, also one that its template lacks', async (t) => {
  const { cluster, pinned, review } = full(undefined, spill(1));
  cluster.scale(1);
  cluster.put(node('spot-0', 'spot', 9, { metadata: { labels: { arch: 'arm64' } } }));
  cluster.put(node('on-demand-0', 'on-demand', 9, { metadata: { labels: { arch: 'amd64' } } }));
  pinned('spot', 'a', requiring({ matchExpressions: [isIn('arch', 'amd64'), isIn('group', 'spot')] }));
  t.match(
    review(MINUTE).actions.map(({ why }) => word(why)),
    ['so its replacement may use on-demand'],
  );
});

t.test("a pin is not out of date because a StatefulSet's newer template has affinity", async (t) => {
  const { cluster, pinned, review } = full(undefined, selecting('StatefulSet', 'web'));
  const newer = template(requiring({ matchExpressions: [isIn('arch', 'amd64')] }));
  cluster.owner = cluster.put(workload('StatefulSet', 'web', 1, newer));
  pinned('spot', 'web-0');
  t.same(review(MINUTE).evicted, []);
});

t.test("a pooled entry's pod is pinned to the group of its volume, even while that is full", async (t) => {
  const { cluster } = full({ 'spot+on-demand': 1 }, {});
  const { state } = cluster;
  cluster.put(
    nodeGroup('spot', { matchLabels: { group: 'spot' }, podOverrides: { tolerations: [SPOT_TAINT] } }),
  );
  for (const object of localVolume('data', 'on-demand-0')) cluster.put(object);
  const pod = state.pods.get(cluster.put(cluster.pod(GATED, mounting('data'))).metadata.uid);
  t.same(planGated(storedView(state, 0), pod, false).option.pin.groups, ['on-demand']);
});

t.test('a volume does not pin a pod to an entry that its affinity rules out', async (t) => {
  const cluster = new FakeCluster(undefined, PINNING);
  const { state } = cluster;
  for (const object of localVolume('data', 'spot-0')) cluster.put(object);
  const notSpot = requiring({ matchExpressions: [{ key: 'group', operator: 'NotIn', values: ['spot'] }] });
  const pod = state.pods.get(cluster.put(cluster.pod(GATED, mounting('data'), notSpot)).metadata.uid);
  t.match(planGated(storedView(state, 0), pod, false), {
    kind: 'ungate',
    why: { code: 'VolumeOutside' },
  });
});
