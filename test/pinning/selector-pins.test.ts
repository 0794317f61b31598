/** A firm pin that is written as a node selector. */
import t from 'tap';
import { asNodeSelector, withPinAsAffinity } from '../../src/objects/selector-pin.js';
import { inDomain, pinnedAffinity, pinsOf, withFallback } from '../../src/seats/pins.js';
import { deployment, isIn, merge, PINNING, spill, template } from '../support/objects.js';
import { termsOf } from '../support/reference-affinity.js';
import { SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { groupOf, pinOf } from '../support/test-cluster.js';
import { untilEqual } from '../support/until.js';

const MINUTE = 60_000;
const KEYS = 'kube-apportion/selector-keys';
const pinFor = (spec) => pinsOf([{ name: 'spot', spec }], false, String)[0];
const SPOT = pinFor({ matchLabels: { type: 'spot' }, matchExpressions: [isIn('arch', 'arm64')] });
const MANY = Object.fromEntries(Array.from({ length: 17 }, (_, at) => [`key-${at}`, 'a']));

t.test('only exact labels that the pod does not name can be one', async (t) => {
  t.strictSame(asNodeSelector(SPOT, { os: 'linux' }), { type: 'spot', arch: 'arm64' });
  t.strictSame(asNodeSelector(inDomain(SPOT, 'zone', 'a'), {}), { type: 'spot', arch: 'arm64', zone: 'a' });
  for (const [name, pin, own = {}] of [
    ['a key of its own', SPOT, { type: 'spot' }],
    ['a key twice', inDomain(SPOT, 'arch', 'amd64')],
    ['two values', pinFor({ matchExpressions: [isIn('type', 'a', 'b')] })],
    ['another operator', pinFor({ matchExpressions: [{ key: 'type', operator: 'NotIn', values: ['a'] }] })],
    ['two terms', pinFor({ matchLabels: { type: 'spot' }, nodes: ['a'] })],
    ['an open pin', withFallback(SPOT, SPOT, 1)],
    ['too many labels', pinFor({ matchLabels: MANY })],
  ])
    t.equal(asNodeSelector(pin, own), undefined, name);
});

t.test('it is read as the affinity that it stands for', async (t) => {
  const added = asNodeSelector(SPOT, {});
  for (const affinity of [undefined, [{ matchExpressions: [isIn('zone', 'a')] }, {}]])
    t.strictSame(
      withPinAsAffinity({ nodeSelector: { os: 'linux', ...added }, affinity }, Object.keys(added).join()),
      { nodeSelector: { os: 'linux' }, affinity: pinnedAffinity(affinity, SPOT) },
    );
  const own = { nodeSelector: { os: 'linux' }, affinity: undefined };
  t.strictSame(withPinAsAffinity(own, 'gone,constructor,,'), own);
});

t.test('a forged annotation cannot multiply a large selector by many terms', async (t) => {
  const read = withPinAsAffinity({ nodeSelector: MANY, affinity: undefined }, Object.keys(MANY).join());
  t.strictSame([read.nodeSelector, read.affinity[0].matchExpressions.length], [{ 'key-16': 'a' }, 16]);
});

async function open(t, spec = {}) {
  const cluster = await SimulatedPinningCluster.open(t);
  await cluster.setPolicy('web', undefined, merge(PINNING, spec));
  return cluster;
}

t.test("it is not taken for the workload's own, so pods move out of its group", async (t) => {
  const cluster = await open(t, { rebalance: {} });
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([7, 3]);
  t.strictSame(
    cluster.pods().map(({ spec }) => [spec.nodeSelector, spec.affinity]),
    cluster.pods().map((pod) => [{ group: groupOf(pod) }, undefined]),
  );
  await cluster.setPolicy('web', { spot: 2, 'on-demand': 8 }, merge(PINNING, { rebalance: {} }));
  await cluster.expectSplit([2, 8], 'web', 10 * MINUTE);
});

t.test('where admission has changed the node selector, the pin stays out of it', async (t) => {
  const cluster = await open(t);
  for (const { metadata } of await cluster.api.list('Node'))
    await cluster.api.patch('Node', metadata.name, { metadata: { labels: { team: 'a' } } });
  cluster.shared.plane.server.admission.add((pod) => merge(pod, { spec: { nodeSelector: { team: 'a' } } }));
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([7, 3]);
  t.ok(cluster.pods().every((pod) => termsOf(pod) && !pod.spec.nodeSelector.group));
});

t.test('a template that was copied from a pinned pod keeps that selector, and loses no pod', async (t) => {
  const cluster = await open(t, spill(5));
  const seen = cluster.trackPods();
  const copied = template({
    metadata: { annotations: { 'kube-apportion/node-groups': 'spot', [KEYS]: 'group' } },
    spec: { nodeSelector: { group: 'spot' } },
  });
  await cluster.api.create(deployment('web', 4, copied));
  await untilEqual('running pods', () => cluster.bound, 4);
  await cluster.pass(MINUTE);
  t.same([cluster.pods().map(groupOf), cluster.pods().map(pinOf)], Array(2).fill(Array(4).fill('spot')));
  t.equal(seen.size, 4);
});

t.test(
  'our annotations take from a pod only what could be a pin, and nothing that admission requires',
  async (t) => {
    const cluster = await open(t);
    for (const { metadata } of await cluster.api.list('Node'))
      await cluster.api.patch('Node', metadata.name, { metadata: { labels: { team: 'a', site: 'a' } } });
    const { admission } = cluster.shared.plane.server;
    const ours = [...admission];
    const required = { nodeSelectorTerms: [{ matchExpressions: [isIn('site', 'a')] }] };
    const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: required } };
    admission.clear();
    admission.add((pod) => merge(pod, { spec: { nodeSelector: { team: 'a', group: 'spot' }, affinity } }));
    for (const one of ours) admission.add(one);
    const annotations = { 'kube-apportion/node-groups': 'spot', [KEYS]: 'team,group' };
    await cluster.api.create(deployment('web', 10, template({ metadata: { annotations } })));
    await cluster.expectSplit([7, 3]);
    t.strictSame(
      cluster.pods().map((pod) => [termsOf(pod)[0].matchExpressions, pod.spec.nodeSelector]),
      cluster.pods().map((pod) => [[isIn('site', 'a'), isIn('team', 'a')], { group: groupOf(pod) }]),
    );
  },
);

t.test("a pin that came with a pod which is already gated is not taken for the workload's own", async (t) => {
  const cluster = await open(t, { rebalance: {} });
  const { admission } = cluster.shared.plane.server;
  const copy = (pod) =>
    merge(pod, { metadata: { annotations: { [KEYS]: 'group' } }, spec: { nodeSelector: { group: 'spot' } } });
  admission.add(copy);
  await cluster.api.create(deployment('web', 4));
  await cluster.expectSplit([4, 0]);
  admission.delete(copy);
  await cluster.expectSplit([3, 1], 'web', 10 * MINUTE);
});
