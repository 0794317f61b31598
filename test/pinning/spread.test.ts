/** What the webhook and a pin do about a hard topology spread. The scheduler of these tests knows of none. */
import t from 'tap';
import {
  deployment,
  isIn,
  localVolume,
  merge,
  mounting,
  node,
  PINNING,
  spill,
  spreading,
  template,
} from '../support/objects.js';
import { termsOf } from '../support/reference-affinity.js';
import { SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { pinOf } from '../support/test-cluster.js';
import { untilEqual } from '../support/until.js';

const HOSTS = { topologyKey: 'kubernetes.io/hostname' };
const IN_POOL = { spec: { nodeSelector: { pool: 'main' } } };
const zoneOf = (pod) =>
  pod.spec.nodeSelector?.zone ??
  termsOf(pod)?.[0].matchExpressions.find(({ key }) => key === 'zone')?.values[0];

/** Each node is named by its group and its zone. Those of zone c are in another pool. */
async function open(t, names, spec = spill(300)) {
  const cluster = await SimulatedPinningCluster.open(t, { groups: { spot: [], 'on-demand': [] } });
  await cluster.api.createAll(
    names.map((name) => {
      const labels = { zone: name.at(-1), pool: name.endsWith('c') ? 'other' : 'main' };
      return node(name, name.slice(0, -2), 100, { metadata: { labels } });
    }),
  );
  await cluster.setPolicy('web', undefined, merge(PINNING, spec));
  return cluster;
}
const EVERYWHERE = ['spot', 'on-demand'].flatMap((group) => [...'abc'].map((zone) => `${group}-${zone}`));

for (const [what, replicas, constraint, more, wanted] of [
  ['a plain spread counts every node', 4, {}, {}, ['Ignore', 'pinned', 'any zone']],
  [
    'a soft one is left as it is',
    4,
    { whenUnsatisfiable: 'ScheduleAnyway' },
    {},
    [undefined, 'pinned', 'any zone'],
  ],
  ['so is one whose selector rules out a zone', 4, {}, IN_POOL, [undefined, 'pinned', 'one zone']],
  [
    'one over hosts counts every node while a host of its own stays empty',
    3,
    HOSTS,
    IN_POOL,
    ['Ignore', 'pinned', 'any zone'],
  ],
  ['beyond that, its pods get no pin', 4, HOSTS, IN_POOL, [undefined, 'unpinned', 'any zone']],
]) {
  t.test(what, async (t) => {
    const cluster = await open(t, EVERYWHERE);
    await cluster.api.create(
      deployment('web', replicas, template(merge(spreading('web', constraint), more))),
    );
    await untilEqual('bound pods', () => cluster.bound, replicas);
    const read = (pod) => [
      pod.spec.topologySpreadConstraints[0].nodeAffinityPolicy,
      pinOf(pod) ? 'pinned' : 'unpinned',
      zoneOf(pod) ? 'one zone' : 'any zone',
    ];
    t.strictSame(cluster.pods().map(read), Array(replicas).fill(wanted));
  });
}

t.test(
  'a pod that the scheduler refuses in the zone that it was sent to is left free to have another',
  async (t) => {
    const cluster = await open(t, ['spot-a', 'spot-b', 'on-demand-a', 'on-demand-b', 'on-demand-c'], {});
    const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'web' } } };
    const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
    await cluster.api.create(
      deployment('rival', 1, template({ spec: { affinity, nodeSelector: { zone: 'c' } } })),
    );
    await untilEqual('the rival', () => cluster.bound, 1);
    await cluster.setPolicy('web', { spot: 1, 'on-demand': { weight: 0, minReplicas: 1 } }, PINNING);
    const seen = cluster.trackPods();
    await cluster.api.create(deployment('web', 3, template(spreading('web', { maxSkew: 2 }))));
    await untilEqual('bound pods', () => cluster.bound, 4);
    const zones = [...seen.values()].filter((pod) => pinOf(pod) === 'on-demand').map(zoneOf);
    t.strictSame(zones, ['c', undefined]);
    t.same((await cluster.api.get('NodeGroup', 'on-demand')).status.shortages, undefined);
  },
);

t.test(
  'a refused pod is made again with its own spread, if a selector came after ours was widened',
  async (t) => {
    const cluster = await open(t, EVERYWHERE);
    cluster.shared.plane.server.admission.add((pod) => merge(pod, IN_POOL));
    for (const name of EVERYWHERE) await cluster.setRoom(name, 0);
    cluster.proxy.refuse = ({ url }) => (url.endsWith('/eviction') ? 503 : undefined);
    await cluster.api.create(deployment('web', 3, template(spreading('web'))));
    const policies = () =>
      cluster.pods().map(({ spec }) => spec.topologySpreadConstraints[0].nodeAffinityPolicy);
    await cluster.refusals(3);
    t.same(policies(), Array(3).fill('Ignore'));
    await cluster.restartExtender();
    cluster.proxy.refuse = () => undefined;
    await untilEqual('their spreads', policies, Array(3).fill(undefined));
    t.ok(await cluster.condition('Scheduled', 'PodsWaiting'));
    t.match((await cluster.status()).unpinned, [{ reason: 'SpreadWidened', bypassed: true }]);
  },
);

t.test("a spread that counts another workload's pods too does not count every node", async (t) => {
  const cluster = await open(t, EVERYWHERE);
  const labels = { app: undefined, service: 'shop' };
  const shared = merge(spreading('web', { labelSelector: { matchLabels: labels } }), IN_POOL, {
    metadata: { labels: { service: 'shop' } },
  });
  await cluster.api.create(deployment('web', 1, template(shared)));
  await untilEqual('bound pods', () => cluster.bound, 1);
  t.strictSame(cluster.pods()[0].spec.topologySpreadConstraints[0].nodeAffinityPolicy, undefined);
});

t.test("a pin names the zone of the pod's volume, even if that is full", async (t) => {
  const cluster = await open(t, EVERYWHERE, {});
  const [volume, claim] = localVolume('data', 'any', cluster.namespace);
  volume.spec.nodeAffinity.required.nodeSelectorTerms = [{ matchExpressions: [isIn('zone', 'b')] }];
  await cluster.api.createAll([volume, claim]);
  for (const name of ['spot-b', 'on-demand-b']) await cluster.setRoom(name, 0);
  await cluster.api.create(
    deployment('web', 4, template(merge(spreading('web'), IN_POOL, mounting('data')))),
  );
  await cluster.refusals(4);
  await cluster.pass(60_000);
  t.same([cluster.pods().map(zoneOf), cluster.evictions], [[...'bbbb'], 0]);
});

t.test('a pod that waits in its zone goes to another that gets room', async (t) => {
  const cluster = await open(t, EVERYWHERE, {});
  for (const name of EVERYWHERE) await cluster.setRoom(name, 0);
  const strategy = { rollingUpdate: { maxSurge: 5 } };
  await cluster.api.create(
    deployment('web', 1, merge({ spec: { strategy } }, template(merge(spreading('web'), IN_POOL)))),
  );
  await cluster.refusals(1);
  await cluster.pass(60_000);
  const other = zoneOf(cluster.pods()[0]) === 'a' ? 'b' : 'a';
  await cluster.setRoom(`spot-${other}`, 1);
  await untilEqual('its node', () => cluster.pods()[0]?.spec.nodeName, `spot-${other}`, 10_000);
  t.equal(cluster.evictions, 1);
});
