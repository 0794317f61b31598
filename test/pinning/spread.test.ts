/** What the webhook and a pin do about a hard topology spread. The scheduler of these tests knows of none. */
import t from 'tap';
import { deployment, merge, node, PINNING, spill, spreading, template } from '../support/objects.js';
import { termsOf } from '../support/reference-affinity.js';
import { SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { pinOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

const HOSTS = { topologyKey: 'kubernetes.io/hostname' };
const IN_POOL = { spec: { nodeSelector: { pool: 'main' } } };
const zoneOf = (pod) => termsOf(pod)?.[0].matchExpressions.find(({ key }) => key === 'zone')?.values[0];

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

t.test('a pod that the scheduler refuses in the zone that it was sent to is given another', async (t) => {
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
  t.match(zones, { length: 2, 0: 'c', 1: /[ab]/ });
  t.same((await cluster.api.get('NodeGroup', 'on-demand')).status.shortages, undefined);
});

t.test(
  'a refused pod is made again with its own spread, if a selector came after ours was widened',
  async (t) => {
    const cluster = await open(t, EVERYWHERE);
    cluster.shared.plane.server.admission.add((pod) => merge(pod, IN_POOL));
    for (const name of EVERYWHERE) await cluster.setRoom(name, 0);
    await cluster.api.create(deployment('web', 3, template(spreading('web'))));
    const policies = () =>
      cluster.pods().map(({ spec }) => spec.topologySpreadConstraints[0].nodeAffinityPolicy);
    await until('the pods', () => policies().includes('Ignore'));
    await untilEqual('their spreads', policies, Array(3).fill(undefined));
    t.ok(await cluster.condition('Scheduled', 'PodsWaiting'));
    t.match((await cluster.status()).unpinned, [{ reason: 'SpreadWidened', bypassed: true }]);
  },
);
