/** When a pod is let go without its pin, and when it is not. */
import t from 'tap';
import { bypassOf } from '../../src/split/unpinned.js';
import {
  clusterPolicy,
  deployment,
  merge,
  node,
  PINNING,
  selecting,
  spill,
  template,
} from '../support/objects.js';
import { SimulatedCluster, SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { groupOf, isGated, isPin, pinOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

const MINUTE = 60_000;
const CAPPED = { spot: { weight: 7, maxReplicas: 100 }, 'on-demand': 3 };
const REQUIRING_POLICY = template({ metadata: { annotations: { 'kube-apportion/require-policy': 'true' } } });
const gatedBy = (name) => template({ spec: { schedulingGates: [{ name }] } });

const isPodPatch = ({ method, url }) => method === 'PATCH' && url.includes('/pods/');
const refusing = (cluster, test, status = 403) =>
  (cluster.proxy.refuse = (one) => (test(one) ? status : undefined));

async function open(t, weights?, spec = {}) {
  const cluster = await SimulatedPinningCluster.open(t);
  await cluster.setPolicy('web', weights, merge(PINNING, spec));
  return cluster;
}

async function secondsUntil(cluster, what, isDone) {
  const { clock } = cluster.shared.plane;
  const began = clock.monotonic();
  await until(what, isDone, 20 * MINUTE);
  return Math.round((clock.monotonic() - began) / 1000);
}

t.test(
  'a refusal of a few seconds, or an API server that fails for a minute, costs no pod its pin',
  async (t) => {
    const cluster = await open(t);
    await cluster.api.create(deployment('web', 0));
    for (const [status, ms, replicas] of [
      [403, 4000, 10],
      [503, MINUTE, 20],
      [500, MINUTE, 30],
    ]) {
      refusing(cluster, isPin, status);
      await cluster.scale(replicas);
      await cluster.pass(ms);
      refusing(cluster, () => false);
      await cluster.expectSplit([replicas * 0.7, replicas * 0.3]);
      t.ok(cluster.pods().every(pinOf));
    }
  },
);

t.test(
  'the first pods wait five seconds for a refused pin, later ones do not, and a new leader knows why',
  async (t) => {
    const cluster = await open(t);
    refusing(cluster, isPin);
    await cluster.api.create(deployment('web', 2));
    t.equal(await secondsUntil(cluster, 'two pods', () => cluster.bound === 2), 5);
    await cluster.condition('Scheduled', 'PinRefused');
    await cluster.restartExtender();
    await cluster.scale(3);
    t.equal(await secondsUntil(cluster, 'a third', () => cluster.bound === 3), 0);
    await cluster.pass(60 * MINUTE);
    t.match(
      await cluster.condition('Scheduled', 'PinRefused'),
      '3 pods without a pin, because the pin was refused: refused by the test',
    );
    await cluster.scale(0);
    t.ok(await until('the record to go', async () => !(await cluster.status()).unpinned));
  },
);

t.test('without the right to patch pods, gated ones are replaced, and pins come back with it', async (t) => {
  const cluster = await open(t);
  const seen = cluster.trackPods();
  refusing(cluster, isPodPatch);
  await cluster.api.create(deployment('web', 10));
  t.equal(await secondsUntil(cluster, 'ten pods', () => cluster.bound === 10), 11);
  t.equal(seen.size, 20);
  t.equal(await cluster.metric('request_duration_seconds_count{verb="mutate",outcome="bypassed"}'), 10);
  refusing(cluster, () => false);
  await cluster.pass(5 * MINUTE);
  await cluster.roll('v2');
  await cluster.untilRolledOut();
  await cluster.expectSplit([7, 3]);
});

t.test('bypasses that have run out leave room in the status for a new one', async (t) => {
  const cluster = await open(t, undefined, selecting('Deployment'));
  refusing(cluster, isPodPatch);
  for (const [from, apps] of [
    [0, 60],
    [60, 60],
  ]) {
    await cluster.api.createAll(Array.from({ length: apps }, (_, i) => deployment(`app-${from + i}`, 1)));
    t.equal(await untilEqual('bound pods', () => cluster.bound, from + apps), from + apps);
    await cluster.pass(6 * MINUTE);
  }
});

t.test('while the webhooks cannot be told to stop gating, no pod is replaced', async (t) => {
  const cluster = await open(t);
  refusing(cluster, (one) => isPodPatch(one) || one.url.endsWith('/status'));
  await cluster.api.create(deployment('web', 2));
  await cluster.pass(5 * MINUTE);
  t.equal(cluster.evictions, 0);
  t.match(await cluster.events('StatusRefused'), [
    { involvedObject: { name: 'web' }, message: /refused by the test/ },
  ]);
});

for (const [promise, weights, more] of [
  ['Wait with a maximum', CAPPED, {}],
  ['require-policy', undefined, REQUIRING_POLICY],
]) {
  t.test(`${promise} holds a pod whose pin is refused, and one behind another gate`, async (t) => {
    const cluster = await open(t, weights);
    await cluster.setPolicy('api', weights, PINNING);
    refusing(cluster, isPin);
    await cluster.api.createAll([
      deployment('web', 2, more),
      deployment('api', 2, merge(more, gatedBy('other'))),
    ]);
    await cluster.pass(10 * MINUTE);
    t.same([cluster.pods().filter(isGated).length, cluster.evictions], [4, 0]);
    t.match(await cluster.condition('Scheduled', 'PinRefused'), '2 pods gated, because the pin was refused');
  });
}

t.test(
  'a controller that waits for our gate has to for a minute, and then for five seconds a pod',
  async (t) => {
    const cluster = await open(t);
    const left = () => cluster.pods().filter((pod) => !isGated(pod));
    await cluster.api.create(deployment('web', 1, gatedBy('example.test/last')));
    t.equal(await secondsUntil(cluster, 'one pod', () => left().length === 1), 60);
    await cluster.scale(2);
    t.equal(await secondsUntil(cluster, 'another', () => left().length === 2), 5);
    t.match(
      left(),
      Array(2).fill({ spec: { schedulingGates: [{ name: 'example.test/last' }], affinity: undefined } }),
    );
    t.match(await cluster.condition('Scheduled', 'OtherGate'), 'has kept its gate (example.test/last)');
  },
);

t.test("pods in Kueue's queue hold no seat, and get their pins however late they leave it", async (t) => {
  const cluster = await open(t, { spot: 1, 'on-demand': { weight: 1, minReplicas: 1 } });
  await cluster.api.create(deployment('web', 4, gatedBy('kueue.x-k8s.io/admission')));
  await cluster.pass(60 * MINUTE);
  t.equal(await cluster.reservations(), 0);
  await cluster.condition('Scheduled', 'Scheduled');
  const schedulingGates = [{ name: 'kube-apportion/placement' }];
  await cluster.api.patch('Pod', cluster.pods().at(-1).metadata.name, { spec: { schedulingGates } });
  await cluster.expectSplit([0, 1, 3]);
});

t.test('ten bypassed revisions stand for their namespace, and a hundred for the policy', async (t) => {
  const isBypassed = (namespaces, now = 0) => {
    const retryAt = new Date(1000).toISOString();
    const unpinned = namespaces.map((one, i) => ({
      workload: `${one}/Deployment/w`,
      revisionUID: `${i}`,
      retryAt,
      bypassed: true,
    }));
    return Boolean(
      bypassOf(
        { policy: { status: { unpinned } }, revision: { uid: 'own', owner: { namespace: 'shop' } } },
        now,
      ),
    );
  };
  const times = (count, namespace) => Array(count).fill(namespace);
  t.same(
    [9, 10].map((count) => isBypassed(times(count, 'shop'))),
    [false, true],
  );
  t.same(
    [99, 100].map((count) => isBypassed(times(count, 'shop-2'))),
    [false, true],
  );
  t.notOk(isBypassed(times(100, 'shop'), 1000));
});

t.test('a pod spills on time although the wall clock steps back, or forward, as it waits', async (t) => {
  for (const skewMs of [-60 * MINUTE, 60 * MINUTE]) {
    await t.test(`by ${skewMs} ms`, async (t) => {
      const cluster = await SimulatedPinningCluster.open(t, { groups: { spot: [0], 'on-demand': [9] } });
      await cluster.setPolicy('web', { spot: 1, 'on-demand': 0 }, merge(PINNING, spill(30)));
      await cluster.api.create(deployment('web', 1));
      await cluster.refusals(1);
      await cluster.pass(10_000);
      cluster.shared.plane.clock.skewMs = skewMs;
      const seconds = await secondsUntil(cluster, 'the spill', () => cluster.bound === 1);
      t.ok(seconds >= 19 && seconds <= 22, `after ${seconds} s`);
    });
  }
});

/** The policy's groups have no node, and the cluster has one. */
async function mislabelled(t, Cluster, spec) {
  const cluster = await Cluster.open(t, { groups: { spot: [], 'on-demand': [] } });
  await cluster.api.create(node('other-0', 'other'));
  await cluster.api.create(clusterPolicy('fleet', undefined, spec));
  await until('its status', async () => (await cluster.api.get('ClusterPropagationPolicy', 'fleet')).status);
  return cluster;
}

t.test(
  "a cluster policy's pods leave its groups after one try, and later ones once probes have failed too",
  async (t) => {
    const cluster = await mislabelled(t, SimulatedPinningCluster, merge(PINNING, spill(30)));
    await cluster.api.create(deployment('web', 10));
    t.ok(
      (await secondsUntil(cluster, 'ten pods', () => cluster.bound === 10)) < 35,
      'both groups were tried at once',
    );
    for (const group of ['spot', 'on-demand'])
      await until(
        'a probe',
        async () => (await cluster.api.get('NodeGroup', group)).status.shortages[0].probedAt,
      );
    await cluster.pass(30_000);
    await cluster.api.create(deployment('api', 3));
    t.equal(await secondsUntil(cluster, 'three more', () => cluster.bound === 13), 0);

    await cluster.setPolicy('own', undefined, merge(PINNING, spill(30)));
    await cluster.api.create(deployment('own', 1));
    await cluster.pass(30 * MINUTE);
    t.match(
      cluster.pods('own').map((pod) => [pinOf(pod), groupOf(pod)]),
      [[String, undefined]],
      "a namespace's policy keeps its pods in",
    );
  },
);

t.test('under Wait they stay', async (t) => {
  const cluster = await mislabelled(t, SimulatedPinningCluster, PINNING);
  await cluster.api.create(deployment('web', 2));
  await cluster.pass(30 * MINUTE);
  t.same([cluster.bound, cluster.pods().filter(pinOf).length], [0, 2]);
});

t.test("the extender lets a cluster policy's pods leave too, when they may spill", async (t) => {
  const cluster = await mislabelled(t, SimulatedCluster, spill(30));
  await cluster.setPolicy('own', undefined, spill(30));
  await cluster.api.createAll([deployment('web', 10), deployment('own', 1)]);
  const seconds = await secondsUntil(cluster, 'ten pods', () => cluster.bound === 10);
  t.ok(seconds >= 29 && seconds < 35, `after ${seconds} s`);
  await cluster.pass(10 * MINUTE);
  t.equal(await untilEqual('bound pods', () => cluster.bound, 10), 10);
});
