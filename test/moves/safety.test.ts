/** Moves that cannot lose a pod, and that wait for what is merely in the way. */
import t from 'tap';
import { ApiError } from '../../src/kube/errors.js';
import { ALL_SPOT, app, Drought, MINUTE, NO_NODES } from '../support/drought.js';
import { isReleased } from '../support/move-scene.js';
import {
  avoiding,
  budget,
  deployment,
  EVICT,
  labelled,
  merge,
  node,
  PINNING,
  pod,
  selecting,
  spill,
  workload,
} from '../support/objects.js';
import { SimulatedCluster, SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { enforceQuota } from '../support/simulated/quota.js';
import { groupOf, pinOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

const ON_DEMAND = { spot: 0, 'on-demand': 1 };
const ROOMY = { groups: { spot: [100], 'on-demand': [100] } };

/** The workloads run on on-demand. `move` then gives the policy these settings, and spot all the weight. */
async function onDemand(t, Cluster, workloads, options = ROOMY) {
  const cluster = await Cluster.open(t, options);
  const base = merge(selecting(workloads[0].kind), cluster.pins ? PINNING : {});
  await cluster.setPolicy('web', ON_DEMAND, base);
  await cluster.api.createAll(workloads);
  const replicas = workloads.reduce((sum, { spec }) => sum + spec.replicas, 0);
  await cluster.expectSplit([0, replicas]);
  return {
    cluster,
    move: (spec, weights = ALL_SPOT) => cluster.setPolicy('web', weights, merge(base, spec)),
  };
}
const db = () => workload('StatefulSet', 'db', 3);
const failed = (cluster) => cluster.metric(`moves_total{policy="${cluster.namespace}/web",outcome="failed"`);

t.test('by default a StatefulSet stays whole, and status says that it is left in place', async (t) => {
  const { cluster, move } = await onDemand(t, SimulatedPinningCluster, [db()]);
  cluster.shared.plane.server.admission.add(() => Promise.reject(new ApiError(403, 'violates PodSecurity')));
  await move({ rebalance: {} });
  t.match(
    await cluster.condition('Rebalancing', 'CannotSurge'),
    'StatefulSet/db: it is left in place without strategy: SurgeOrEvict',
  );
  await cluster.pass(10 * MINUTE);
  t.same([cluster.split(), cluster.evictions], [[0, 3], 0]);
});

t.test('no pod is evicted first under a quota that has been lowered', async (t) => {
  const { cluster, move } = await onDemand(t, SimulatedPinningCluster, [db()]);
  enforceQuota(cluster.shared.plane, cluster.namespace, { pods: '2' });
  await move(EVICT);
  t.match(
    await cluster.condition('Rebalancing', 'QuotaExceeded'),
    'the quota tight has too little pods left',
  );
  t.equal(cluster.evictions, 0);
});

for (const Cluster of [SimulatedCluster, SimulatedPinningCluster])
  for (const [whenFull, placement] of Object.entries({ Wait: {}, Spill: spill(300) })) {
    const named = `(${Cluster.name}, ${whenFull})`;
    for (const made of [db(), deployment('db', 3)])
      t.test(`a ${made.kind}'s pod that never starts on spot is sent back ${named}`, async (t) => {
        const { cluster, move } = await onDemand(t, Cluster, [made]);
        cluster.shared.kubelet.broken.add('spot-0');
        const fewest = cluster.trackFewestAvailable();
        await move(merge(EVICT, placement));
        await until('it to start', async () => (await cluster.status()).moves?.[0].phase === 'Starting');
        await cluster.restartExtender();
        await cluster.expectSplit([0, 3], 'db', 11 * MINUTE);
        t.match(await cluster.condition('Rebalancing', 'BackingOff'), 'is not available; the next try is at');
        t.same([fewest(), cluster.evictions, await failed(cluster)], [2, 2, 1]);
        t.match((await cluster.status()).rounds, [
          { failures: 1, evictions: { length: 0 }, sentBack: undefined },
        ]);
      });

    t.test(`a replacement that the scheduler refuses is back within seconds ${named}`, async (t) => {
      const { cluster, move } = await onDemand(t, Cluster, [
        deployment('web', 2, avoiding({ role: 'rival' })),
      ]);
      await cluster.api.create(pod('rival', labelled({ role: 'rival' }), { spec: { nodeName: 'spot-0' } }));
      await move(merge(EVICT, placement), { spot: 1, 'on-demand': { weight: 0, maxReplicas: 0 } });
      await until('the eviction', () => cluster.evictions > 0);
      await cluster.pass(7000);
      t.same(cluster.split('web'), [0, 2]);
      await cluster.condition('Rebalancing', 'BackingOff');
    });
  }

for (const Cluster of [SimulatedCluster, SimulatedPinningCluster]) {
  t.test(`a pod goes back to a node outside the groups too (${Cluster.name})`, async (t) => {
    const { cluster, move } = await onDemand(t, Cluster, [deployment('web', 2)]);
    cluster.shared.kubelet.broken.add('spot-0');
    await move(EVICT, { spot: 1 });
    await until('the eviction', () => cluster.evictions > 0);
    await cluster.expectSplit([0, 2], 'web', 11 * MINUTE);
    t.equal(cluster.evictions, 2);
  });

  t.test(`no pod is evicted when its siblings leave it no node on spot (${Cluster.name})`, async (t) => {
    const groups = { spot: [9], 'on-demand': [9, 9] };
    const { cluster, move } = await onDemand(t, Cluster, [deployment('web', 2, avoiding({ app: 'web' }))], {
      groups,
    });
    await move(EVICT);
    await cluster.expectSplit([1, 1]);
    t.match(await cluster.condition('Rebalancing', 'NoRoom'), '1 node ruled out by anti-affinity');
    t.equal(cluster.evictions, 1);
  });
}

t.test('with room in a quota for one more pod, slow stops make moves wait, and none fails', async (t) => {
  const { cluster, move } = await onDemand(t, SimulatedPinningCluster, [
    deployment('a', 2),
    deployment('b', 2),
  ]);
  cluster.shared.kubelet.stopMs = 35_000;
  enforceQuota(cluster.shared.plane, cluster.namespace, { pods: '5' });
  await move({ rebalance: {} });
  await cluster.expectSplit([4, 0], undefined, 2 * MINUTE);
  t.equal(await failed(cluster), 0);
});

t.test('a spot node that is replaced by another fails no move', async (t) => {
  const { cluster, move } = await onDemand(t, SimulatedPinningCluster, [deployment('web', 6)]);
  cluster.shared.kubelet.startMs = 10_000;
  await move(merge({ rebalance: {} }, spill(300)));
  await until('two moves, and a third', () => cluster.split()[0] === 2 && cluster.pods().some(isReleased));
  await cluster.api.create(node('spot-1', 'spot'));
  await cluster.api.patch('Node', 'spot-0', { spec: { unschedulable: true } });
  for (const { metadata, spec } of cluster.pods())
    if (spec.nodeName === 'spot-0') await cluster.api.delete('Pod', metadata.name);
  await cluster.api.delete('Node', 'spot-0');
  await cluster.expectSplit([6, 0], 'web', 2 * MINUTE);
  t.equal(await failed(cluster), 0);
});

t.test(
  "pods that anti-affinity keeps waiting book no room that another workload's moves could use",
  async (t) => {
    const groups = { spot: [39], 'on-demand': [100] };
    const { cluster, move } = await onDemand(t, SimulatedPinningCluster, [deployment('web', 4)], { groups });
    await cluster.setPolicy('apart', { spot: 1 }, PINNING);
    await cluster.api.create(deployment('apart', 68, avoiding({ app: 'apart' })));
    await cluster.refusals(67);
    await cluster.setRoom('spot-0', 40);
    cluster.proxy.refuse = ({ method, url }) =>
      method === 'POST' && url.endsWith('/pods') ? 403 : undefined;
    await move({ rebalance: {} });
    await cluster.expectSplit([4, 0], 'web', 30_000);
  },
);

t.test('a status write that is applied, but answered with 504, leaves no move behind', async (t) => {
  const { cluster, move } = await onDemand(t, SimulatedCluster, [deployment('web', 2)]);
  const { server } = cluster.shared.plane;
  const handle = server.handle.bind(server);
  server.handle = async (request) => {
    const reply = await handle(request);
    if (request.body?.status?.rounds) throw new ApiError(504, 'timeout');
    return reply;
  };
  await move(EVICT);
  await cluster.condition('Rebalancing', 'EvictionRefused');
  await move({ rebalance: { paused: true } });
  await cluster.pass(10_000);
  t.match([await cluster.status(), cluster.evictions], [{ rounds: undefined, moves: undefined }, 0]);
});

t.test('the pods of the emptiest node move first', async (t) => {
  const groups = { spot: [100], 'on-demand': [8, 4, 100] };
  const apps = ['a', 'b', 'c'].map((name) => deployment(name, 3));
  const { cluster, move } = await onDemand(t, SimulatedPinningCluster, apps, { groups });
  const left = new Map();
  cluster.shared.kubelet.observers.add(
    (one) => isReleased(one) && left.set(one.metadata.uid, one.spec.nodeName.at(-1)),
  );
  await move({ rebalance: { maxConcurrent: 1 } });
  await cluster.expectSplit([9, 0]);
  t.match([...left.values()].join(''), /^2+0+1+$/);
});

const starting = (cluster) =>
  until('it to start', async () => (await cluster.status()).moves?.[0].phase === 'Starting');

t.test('a pod that does not start on spot runs again', async (t) => {
  for (const [when, split, disturb] of [
    [
      'although its eviction fails for a while',
      [0, 3],
      async (cluster) => {
        let tries = 0;
        cluster.proxy.refuse = ({ url }) => (url.includes('/eviction') && ++tries < 8 ? 500 : undefined);
        await until('the tries', () => tries >= 8, 20 * MINUTE);
      },
    ],
    [
      'although its workload has been scaled',
      [1, 3],
      async (cluster) => {
        await cluster.scale(4, 'db', 'StatefulSet');
        await until('it to be sent back', () => cluster.evictions > 1, 12 * MINUTE);
        cluster.shared.kubelet.broken.clear();
      },
    ],
    [
      'on spot, if its old room has gone',
      [1, 2],
      async (cluster) => {
        await cluster.setRoom('on-demand-0', 2);
        await until('it to be sent back', () => cluster.evictions > 1, 12 * MINUTE);
        cluster.shared.kubelet.broken.clear();
      },
    ],
  ])
    await t.test(when, async (t) => {
      const { cluster, move } = await onDemand(t, SimulatedPinningCluster, [db()]);
      cluster.shared.kubelet.broken.add('spot-0');
      await move(merge(EVICT, spill(60), { rebalance: { retryAfterSeconds: 3600 } }));
      await starting(cluster);
      await disturb(cluster);
      await cluster.expectSplit(split, 'db', 2 * MINUTE);
    });
});

for (const Cluster of [SimulatedCluster, SimulatedPinningCluster])
  t.test(`the pods of a batch go back each to its own group (${Cluster.name})`, async (t) => {
    const cluster = await Cluster.open(t, { groups: { spot: [9], a: [9], b: [9] } });
    const base = cluster.pins ? PINNING : {};
    await cluster.setPolicy('web', { a: 1, b: 1 }, base);
    await cluster.api.create(deployment('web', 2));
    await cluster.expectSplit([0, 1, 1]);
    cluster.shared.kubelet.broken.add('spot-0');
    const rebalance = { strategy: 'Evict', maxUnavailable: 2 };
    await cluster.setPolicy('web', { spot: 1, a: 0, b: 0 }, merge(base, { rebalance }));
    await untilEqual('the evictions', () => cluster.evictions, 4, 12 * MINUTE);
    await cluster.expectSplit([0, 1, 1]);
  });

t.test('a workload that is deleted in the middle of a move gives up its slot', async (t) => {
  const { cluster, move } = await onDemand(t, SimulatedPinningCluster, [
    deployment('a', 1),
    deployment('b', 1),
  ]);
  cluster.shared.kubelet.startMs = 20_000;
  await move({ rebalance: { strategy: 'Evict', maxConcurrent: 1 } });
  await starting(cluster);
  await cluster.pass(2000);
  await cluster.api.delete('Deployment', (await cluster.status()).moves[0].workload.split('/')[1]);
  await cluster.expectSplit([1, 0]);
});

t.test('the quota that a refused move would have used goes to the next workload', async (t) => {
  const { cluster, move } = await onDemand(t, SimulatedPinningCluster, [
    deployment('a', 2),
    deployment('b', 2),
  ]);
  const { plane } = cluster.shared;
  await cluster.api.create(budget('a', 'a', { minAvailable: 3 }));
  enforceQuota(plane, cluster.namespace, { pods: '5' });
  plane.server.evictionAdmission.add(() => plane.clock.sleep(50));
  await move({ rebalance: {} });
  await cluster.expectSplit([2, 0], 'b');
});

const FLOOR = { spot: 0, 'on-demand': { weight: 1, minReplicas: 2 } };
async function adopted(t, prepare?) {
  const cluster = await SimulatedPinningCluster.open(t, { groups: { spot: [], 'on-demand': [100] } });
  await cluster.api.create(deployment('web', 4));
  await cluster.expectSplit([0, 4]);
  await prepare?.(cluster);
  return { cluster, pinned: () => cluster.pods().filter(pinOf).length };
}

t.test('the pods that hold a minimum without a pin are replaced by surge, and no others', async (t) => {
  const { cluster, pinned } = await adopted(t);
  const fewest = cluster.trackFewestAvailable();
  await cluster.setPolicy('web', FLOOR, merge(PINNING, EVICT));
  await cluster.pass(10 * MINUTE);
  t.same([pinned(), cluster.evictions, fewest(), cluster.split()], [2, 2, 4, [0, 4]]);
  t.match(await cluster.events('Evicted'), [{ message: 'it held a minimum without a pin' }]);
});

t.test('a minimum gets its pins while the other pods wait for a dry group', async (t) => {
  const { cluster, pinned } = await adopted(t);
  await Drought.withoutPolicy(t, cluster, {}).setDry('spot');
  await cluster.setPolicy('web', { ...FLOOR, spot: 9 }, merge(PINNING, { rebalance: {} }));
  await cluster.pass(10 * MINUTE);
  t.same([pinned(), cluster.evictions, await failed(cluster), cluster.split()], [2, 2, 0, [0, 4]]);
});

t.test('a minimum that comes to rest on pods that fell back gets pods of its own, once', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, NO_NODES);
  const drought = await Drought.over(t, cluster, { weights: { ...FLOOR, spot: 9 } });
  await drought.setDry('spot');
  await drought.run(app('web', 4));
  const floor = () => cluster.pods().filter((one) => pinOf(one) === 'on-demand');
  const before = cluster.evictions;
  const fewest = [];
  for (const { metadata } of floor()) {
    await cluster.api.delete('Pod', metadata.name);
    await cluster.pass(10 * MINUTE);
    fewest.push(floor().length);
  }
  t.same([fewest, cluster.evictions - before, await failed(cluster)], [[2, 2], 2, 0]);

  await drought.setDry();
  await cluster.pass(60 * MINUTE);
  t.same([cluster.split(), floor().length, cluster.evictions - before], [[2, 2], 2, 4]);
});

t.test('the pods that fell back are the ones that return, so a minimum keeps its own', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, NO_NODES);
  const drought = await Drought.over(t, cluster, { weights: { ...FLOOR, spot: 9 }, size: 3 });
  await drought.run(app('web', 10));
  const onDemand = () => cluster.pods().filter((one) => groupOf(one) === 'on-demand');
  const floor = onDemand().map(({ metadata }) => metadata.name);
  await drought.reclaim();
  await cluster.pass(10 * MINUTE);
  t.same(cluster.split(), [0, 10]);
  await drought.setDry();
  await cluster.pass(60 * MINUTE);
  t.same([cluster.split(), onDemand().map(({ metadata }) => metadata.name)], [[8, 2], floor]);
});

t.test('if no webhook pins the replacement, that move fails, and is not repeated at once', async (t) => {
  const { cluster } = await adopted(t);
  cluster.answering = () => undefined;
  await cluster.setPolicy('web', FLOOR, merge(PINNING, { rebalance: {} }));
  t.match(await cluster.condition('Rebalancing', 'BackingOff'), 'a replacement got no pin');
  await cluster.pass(4 * MINUTE);
  t.same([await failed(cluster), cluster.evictions], [1, 0]);
});

t.test('under a policy that an earlier release has seen, that begins with its next edit', async (t) => {
  const { cluster, pinned } = await adopted(t);
  await cluster.setPolicy('web', FLOOR, merge(PINNING, { rebalance: { paused: true } }));
  await cluster.extender.stop();
  const { metadata } = await cluster.api.patch('PropagationPolicy', 'web', {
    spec: { rebalance: { paused: null } },
  });
  const status = { pinsMinimums: null, observedGeneration: metadata.generation };
  await cluster.api.patch('PropagationPolicy', 'web', { status }, '/status');
  await cluster.startExtender();
  await cluster.pass(10 * MINUTE);
  t.equal(pinned(), 0);
  await cluster.api.patch('PropagationPolicy', 'web', { spec: { rebalance: { maxUnavailable: 2 } } });
  t.equal(await untilEqual('pinned pods', pinned, 2), 2);
});

t.test(
  "while a fleet waits for room, another pod's events have none of its workloads assessed",
  async (t) => {
    const cluster = await SimulatedPinningCluster.open(t, NO_NODES);
    const drought = await Drought.over(t, cluster, { weights: ALL_SPOT, size: 100 });
    await drought.setDry('spot');
    await drought.run(...Array.from({ length: 20 }, (_, at) => app(`app-${at}`, 1)));
    await cluster.api.create(node('spot-0', 'spot', 0));
    await drought.untilProbed();
    await cluster.pass(MINUTE);
    const { workloads } = cluster.extender.state;
    const reads = t.capture(workloads, 'revisionsOf', workloads.revisionsOf);
    for (const nodeName of Array(5).fill(['spot-0', drought.autoscaler.added[0]]).flat()) {
      await cluster.api.create(pod('step', { spec: { nodeName, containers: [{ name: 'main' }] } }));
      await cluster.pass(1000);
      await cluster.api.delete('Pod', 'step', { gracePeriodSeconds: 0 });
    }
    await cluster.pass(2000);
    t.equal(reads().length, 0);
    await cluster.setRoom('spot-0', 1);
    await cluster.expectSplit([1, 19]);
  },
);
