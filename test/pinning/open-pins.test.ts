/** A pod under Spill is as well off as one with no policy, whatever becomes of spot, the autoscaler or the leader. */
import t from 'tap';
import { Autoscaler } from '../support/autoscaler.js';
import { addNode, openPinCases, priority } from '../support/cases/open-pins.js';
import { ALL_SPOT, app, Drought, MINUTE, NO_NODES, README_POLICY } from '../support/drought.js';
import {
  clusterPolicy,
  deployment,
  GATED,
  isIn,
  job,
  JOBS,
  labelled,
  merge,
  node,
  pod,
  pooling,
  requiring,
  SPOT_TAINT,
  template,
  withSite,
} from '../support/objects.js';
import { giveNotice } from '../support/reclaim.js';
import { termsOf } from '../support/reference-affinity.js';
import { SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { fallbackOf, groupOf, pinOf, siteOf } from '../support/test-cluster.js';
import { testClock, until, untilEqual } from '../support/until.js';

const SLOW = { bootMs: 30_000 };
const STAYING = { spec: { rebalance: null } };
const ONE_AT_A_TIME = { spec: { strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } } };
const IDLE_ON_DEMAND = { groups: { spot: [7], 'on-demand': [100] } };
const ELECTING = { ...IDLE_ON_DEMAND, flags: ['--leader-elect'] };

async function open(t, layout, options?) {
  const cluster = await SimulatedPinningCluster.open(t, layout);
  return { cluster, drought: await Drought.over(t, cluster, options) };
}

openPinCases(t, (t, options) => SimulatedPinningCluster.open(t, options), 100);

for (const source of ['karpenter', 'cluster-autoscaler', undefined])
  t.test(`lost pods run at once in free room, though a spot node could come (${source})`, async (t) => {
    const { cluster, drought } = await open(t, IDLE_ON_DEMAND, { ...SLOW, source });
    await drought.run(app('web', 10));
    t.ok((await drought.timeUntilReady({ web: 10 }, () => drought.removeNodes())) < 1);
    await cluster.expectSplit([7, 3], 'web', 10 * MINUTE);
  });

t.test(
  'a lost pod that waits for its node takes room that comes elsewhere, and its siblings wait on',
  async (t) => {
    const { cluster, drought } = await open(
      t,
      { groups: { spot: [7], 'on-demand': [3] } },
      { ...SLOW, ...STAYING },
    );
    await drought.run(app('web', 10));
    await drought.removeNodes();
    await cluster.pass(5000);
    await cluster.restartExtender();
    await cluster.setRoom('on-demand-0', 5);
    await untilEqual('the split', () => cluster.split(), [0, 5, 5], 2000);
    await cluster.expectSplit([5, 5]);
    t.equal(cluster.evictions, 2);
  },
);

t.test("a drain's replacement takes free room", async (t) => {
  const spec = { rebalance: { surgeOnDrain: true } };
  const { cluster, drought } = await open(t, IDLE_ON_DEMAND, { ...SLOW, spec, weights: ALL_SPOT });
  await drought.run(app('web', 1));
  await drought.setDry('spot');
  await cluster.pass(2000);
  const fewest = cluster.trackFewestAvailable();
  await giveNotice(cluster.api, 'spot');
  await untilEqual('the split', () => cluster.split(), [0, 1], 5000);
  t.equal(fewest(), 1);
});

t.test('when the leader is lost with spot, the next one knows which pods are urgent', async (t) => {
  const { cluster, drought } = await open(t, ELECTING, { ...SLOW, source: undefined });
  await cluster.startReplica();
  await drought.run(app('web', 10));
  await cluster.extender.stop();
  const seconds = await drought.timeUntilReady({ web: 10 }, () => drought.removeNodes());
  t.ok(seconds > 10 && seconds < 19, `${seconds} s`);
});

for (const plural of ['cronjobs', 'nodes', 'replicasets', 'propagationpolicies'])
  t.test(`while the watch of ${plural} is broken, lost pods run at once`, async (t) => {
    const { cluster, drought } = await open(t, IDLE_ON_DEMAND, { ...SLOW, source: undefined });
    await drought.run(app('web', 10));
    cluster.extender.breakWatch(plural);
    await cluster.pass(2 * MINUTE);
    t.ok((await drought.timeUntilReady({ web: 10 }, () => drought.reclaim())) < 1);
  });

t.test('a broken watch that a pod does not need leaves its pin firm, and its fallback working', async (t) => {
  const { cluster, drought } = await open(t, NO_NODES);
  cluster.extender.breakWatch('cronjobs');
  await drought.run(app('web', 10));
  t.same([cluster.split(), cluster.pods().filter(fallbackOf)], [[7, 3], []]);
  t.ok((await drought.timeUntilReady({ web: 10 }, () => drought.reclaim())) < 10);
});

t.test('a leader whose watch of pods fails hands over within the time of its Lease', async (t) => {
  const { cluster, drought } = await open(t, ELECTING, SLOW);
  await cluster.startReplica();
  await drought.run(app('web', 10));
  cluster.extender.breakWatch('pods');
  t.ok((await drought.timeUntilReady({ web: 10 }, () => drought.removeNodes())) < 15);
});

for (const [signal, ms] of [
  ['SIGTERM', 0],
  ['SIGKILL', 31_000],
])
  t.test(`after ${signal}, status and explain say that nobody leads`, async (t) => {
    const { cluster, drought } = await open(t, ELECTING, { source: undefined });
    await drought.setDry('spot');
    await cluster.api.create(app('web', 20));
    await cluster.refusals(7);
    const waiting = cluster.pods().find(({ spec }) => !spec.nodeName).metadata.name;
    const told = async () => [await cluster.command('status'), await cluster.command('explain', waiting)];
    t.notMatch((await told()).join(), 'leads');
    await cluster.extender.stop(signal);
    await cluster.pass(ms);
    for (const text of await told())
      t.match(text, 'no replica of kube-apportion leads (Lease default/kube-apportion)');
    await cluster.scale(0);
    await cluster.expectSplit([0, 0]);
    t.match(await cluster.command('status'), 'Not balanced');
  });

t.test("a workload whose team's pool has no node yet follows the cluster policy", async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, IDLE_ON_DEMAND);
  const team = labelled({ team: 'a' });
  const pools = [
    ...['spot', 'on-demand'].map((group) => node(group, group, 4, team)),
    node('own', 'own', 4, labelled({ team: 'b' })),
  ];
  const drought = Drought.withoutPolicy(t, cluster, { pools });
  await cluster.api.create(clusterPolicy('fleet', undefined, README_POLICY));
  const ofTeam = (name) => deployment(name, 10, template({ spec: { nodeSelector: { team: name } } }));
  await drought.run(ofTeam('a'));
  t.same([cluster.split('a'), cluster.evictions], [[7, 3], 0]);
  t.ok((await drought.run(ofTeam('b'))) < 10, 'and one whose pool is outside the groups runs there');
  const { leftAlone } = await until('status', async () => {
    const { status } = await cluster.api.get('ClusterPropagationPolicy', 'fleet');
    return status.leftAloneCount && status;
  });
  t.match(leftAlone, [{ name: 'b', reason: 'NoNodeFits' }]);
});

t.test('of two autoscalers, the wrong one may refuse first', async (t) => {
  const { cluster, drought } = await open(t, NO_NODES);
  const [spot] = drought.pools.splice(0, 1);
  const other = new Autoscaler(cluster, [spot], {
    source: 'cluster-autoscaler',
    scanMs: 10_000,
    bootMs: MINUTE,
  });
  t.teardown(() => other.stop());
  await drought.run(app('web', 10));
  t.ok(cluster.split()[0] < 7, 'its refusal was believed');
  await cluster.expectSplit([7, 3], 'web', 15 * MINUTE);
});

t.test('Karpenter may refuse for a limit that is far off', async (t) => {
  const { cluster, drought } = await open(t, NO_NODES, { sizes: [1, 64], limit: 64 });
  const apart = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'web' } } };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } };
  await drought.run(app('web', 10, template({ spec: { affinity } })));
  t.match(await cluster.events('FailedScheduling'), [{ message: /exceed limits/ }]);
  await cluster.expectSplit([7, 3], 'web', 30 * MINUTE);
});

for (const hasOwner of [true, false])
  t.test(
    `pods that are restored with their pins run while spot is dry (with owners: ${hasOwner})`,
    async (t) => {
      const { cluster, drought } = await open(t, IDLE_ON_DEMAND);
      await drought.run(app('web', 10));
      const backup = cluster.pods();
      const resume = cluster.shared.plane.pauseControllers();
      await drought.reclaim();
      await cluster.api.delete('Pod', undefined, { gracePeriodSeconds: 0 });
      const restored = backup.map(({ metadata: { name, labels, annotations, ownerReferences }, spec }) =>
        pod(name, {
          metadata: { labels, annotations, ownerReferences: hasOwner ? ownerReferences : undefined },
          spec: { ...spec, nodeName: undefined },
        }),
      );
      await cluster.api.createAll(restored);
      t.ok((await drought.timeUntilReady({ web: 10 }, async () => resume())) < 5);
    },
  );

t.test('when spot flaps under a silent autoscaler, the wait is paid once', async (t) => {
  const { cluster, drought } = await open(t, NO_NODES, {
    source: undefined,
    spec: { rebalance: { retryAfterSeconds: 10 } },
  });
  await drought.run(app('web', 10));
  const seconds = [];
  for (let flap = 0; flap < 3; flap++) {
    seconds.push(await drought.timeUntilReady({ web: 10 }, () => drought.reclaim()));
    await drought.setDry();
    await cluster.expectSplit([7, 3], 'web', 15 * MINUTE);
    const used = new Set(cluster.pods().map(({ spec }) => spec.nodeName));
    for (const { metadata } of await cluster.api.list('Node'))
      if (used.has(metadata.name))
        await cluster.setRoom(
          metadata.name,
          cluster.pods().filter(({ spec }) => spec.nodeName === metadata.name).length,
        );
      else await cluster.api.delete('Node', metadata.name);
  }
  t.same(
    seconds.map((one) => one > 300),
    [true, false, false],
    `${seconds}`,
  );
});

t.test('a rollout of one pod at a time does not wait for a node group that is missing', async (t) => {
  const { cluster, drought } = await open(t, IDLE_ON_DEMAND);
  await drought.run(app('web', 10, ONE_AT_A_TIME));
  await cluster.pass(MINUTE);
  await cluster.api.delete('NodeGroup', 'spot');
  t.ok((await drought.timeUntilReady({}, () => cluster.roll('v2').then(() => cluster.untilRolledOut()))) < 5);
});

t.test('pods of high priority take free room rather than preempt a service', async (t) => {
  const { cluster, drought } = await open(
    t,
    { groups: { spot: [8], 'on-demand': [100] } },
    { ...SLOW, ...STAYING },
  );
  await drought.run(deployment('theirs', 8, template({ spec: { nodeSelector: { group: 'spot' } } })));
  const fewest = cluster.trackFewestAvailable(0, 'theirs');
  t.ok((await drought.run(app('web', 10, template(await priority(cluster, 1000))))) < 1);
  t.same([fewest(), cluster.split('web')], [8, [0, 10]]);
});

t.test('while spot is dry, Jobs and pools fall back, and maximums hold', async (t) => {
  const steps = (count) =>
    Array.from({ length: count }, (_, at) => pod(`step-${at}`, labelled({ app: 'step' })));
  const dry = async (t, weights, spec, onDemand?) => {
    const cluster = await SimulatedPinningCluster.open(t, NO_NODES);
    if (onDemand)
      await cluster.api.patch('NodeGroup', 'on-demand', { spec: { matchLabels: null, ...onDemand } });
    const drought = await Drought.over(t, cluster, { weights, spec });
    await drought.setDry('spot');
    return { cluster, drought };
  };
  await t.test("a Job with affinity of its own, under groups like GKE's", async (t) => {
    const matchExpressions = [{ key: 'group', operator: 'NotIn', values: ['spot'] }];
    const { cluster, drought } = await dry(t, ALL_SPOT, JOBS, { matchExpressions });
    for (const pool of drought.pools) pool.metadata.labels.arch = 'amd64';
    await cluster.api.create(
      job('batch', 3, template(requiring({ matchExpressions: [isIn('arch', 'amd64')] }))),
    );
    await cluster.expectSplit([0, 3]);
  });
  await t.test('a pool whose fallback has a maximum', async (t) => {
    const weights = { spot: 1, 'on-demand': { weight: 0, maxReplicas: 5 } };
    const { cluster } = await dry(t, weights, pooling({ app: 'step' }));
    await cluster.api.createAll(steps(8));
    await cluster.expectSplit([0, 5, 3]);
  });
  await t.test('a fallback that lists its nodes, which Karpenter must not see', async (t) => {
    const { cluster, drought } = await dry(t, ALL_SPOT, JOBS, { nodes: ['on-demand-0'] });
    await addNode(cluster, 'on-demand-0', 'on-demand', 3);
    await cluster.api.create(job('batch', 3));
    await cluster.expectSplit([0, 3]);
    await drought.setDry();
    await cluster.api.create(job('later', 2));
    await cluster.expectSplit([2, 3]);
  });
});

t.test('a Job whose fallback has a maximum still starts at the split', async (t) => {
  const weights = { spot: 7, 'on-demand': { weight: 3, maxReplicas: 4 } };
  const { cluster } = await open(t, { groups: { spot: [100], 'on-demand': [100] } }, { weights, spec: JOBS });
  await cluster.api.create(job('batch', 10));
  await cluster.expectSplit([7, 3]);
  t.equal(cluster.pods().filter((one) => pinOf(one) === 'spot' && fallbackOf(one)).length, 1);
});

t.test("a cluster policy's open pin admits any node but those of an entry at its maximum", async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, { groups: { spot: [], 'on-demand': [100] } });
  const drought = Drought.withoutPolicy(t, cluster, {});
  await drought.setDry('spot', 'on-demand');
  await cluster.api.create(
    clusterPolicy('fleet', { spot: 1, 'on-demand': { weight: 0, maxReplicas: 2 } }, README_POLICY),
  );
  await cluster.api.create(deployment('web', 5));
  await cluster.pass(MINUTE);
  t.same(cluster.split(), [0, 2, 3]);
  const waiting = cluster.pods().find(({ spec }) => !spec.nodeName);
  t.same(termsOf(waiting).at(-1).matchExpressions, [
    { key: 'group', operator: 'NotIn', values: ['on-demand'] },
  ]);
  await cluster.api.create(node('other-0', 'other'));
  await untilEqual('bound pods', () => cluster.bound, 5);
  t.equal(cluster.evictions, 5);
});

t.test("one policy's slow status, or one namespace's slow webhook, delays nobody else", async (t) => {
  const { cluster, drought } = await open(t, { groups: { spot: [], 'on-demand': [500] } });
  const { clock } = cluster.shared.plane;
  await drought.setDry('spot');
  const slow = cluster.api.in('slow');
  await slow.create(
    merge(await cluster.api.get('PropagationPolicy', 'web'), { metadata: { namespace: 'slow' } }),
  );
  cluster.proxy.hold = ({ method, url }) =>
    method === 'PATCH' && url.includes('/slow/')
      ? clock.sleep(url.endsWith('/status') ? 30_000 : 10_000)
      : undefined;
  await slow.createAll(Array.from({ length: 48 }, (_, at) => app(`app-${at}`, 3)));
  await cluster.pass(12_000);
  const seconds = await drought.run(app('web', 10));
  t.ok(seconds < 2, `${seconds} s`);
  await cluster.untilCosted(10);
  cluster.proxy.hold = ({ url }) => (url.endsWith('/status') ? clock.sleep(30_000) : undefined);
  // The edit ends the shortage, so that the next pods have a firm try.
  await cluster.api.patch('NodeGroup', 'spot', { spec: { podOverrides: { tolerations: [SPOT_TAINT] } } });
  const replaced = cluster.evictions;
  t.ok((await drought.run(app('late', 10))) < 2, "nor does a pod wait for its own policy's status");
  t.equal(cluster.evictions - replaced, 7);
});

for (const [placement, isQuick] of [
  [{ spillOnScaleUp: true }, true],
  [{}, false],
])
  t.test(`with ${JSON.stringify(placement)}, a scale-up beside idle room, and then a rollout`, async (t) => {
    const layout = { groups: { spot: [1], 'on-demand': [100] } };
    const weights = { spot: 7, 'on-demand': 3 };
    const { cluster, drought } = await open(t, layout, {
      ...SLOW,
      weights,
      spec: { placement, rebalance: null },
    });
    await drought.run(app('web', 1));
    const seconds = await drought.timeUntilReady({ web: 10 }, () => cluster.scale(10));
    t.same([seconds < 1, cluster.split()], [isQuick, isQuick ? [1, 9] : [7, 3]]);
    await cluster.roll('v2');
    await until(
      'the rollout',
      () => cluster.pods().every(({ metadata }) => metadata.labels.version),
      10 * MINUTE,
    );
    await cluster.expectSplit([7, 3]);
    t.equal(cluster.evictions, 0);
  });

t.test('the pins that 0.3.0 had tried are not waited for again', async (t) => {
  const { cluster, drought } = await open(t, IDLE_ON_DEMAND, { source: undefined, ...STAYING });
  await drought.run(app('web', 10));
  await drought.setDry('spot');
  const onSpot = cluster.pods().find((one) => pinOf(one) === 'spot');
  const [, pinHash] = onSpot.metadata.annotations['kube-apportion/pinned'].split('/');
  await cluster.extender.process.stop();
  const updatedAt = new Date(testClock().now()).toISOString();
  const tried = [{ nodeGroupNames: ['spot'], pinHash, full: true }];
  const revisionUID = onSpot.metadata.ownerReferences[0].uid;
  const shortages = [{ workload: 'Deployment/web', revisionUID, updatedAt, tried, failures: 0 }];
  await cluster.api.patch('PropagationPolicy', 'web', { status: { shortages } }, '/status');
  await cluster.startExtender();
  await untilEqual('the migration', async () => (await cluster.status()).shortages, undefined);
  t.has((await cluster.status()).failedPins, [{ workload: 'Deployment/web', pinHash, reason: 'TimedOut' }]);
  t.ok((await drought.timeUntilReady({ web: 20 }, () => cluster.scale(20))) < 1);
  t.equal(cluster.evictions, 0);
});

t.test("a pod whose entries' values suit no other node is made again without them, and leaves", async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, NO_NODES);
  await cluster.api.create(node('other-0', 'other', 10));
  const weights = { spot: withSite(7, 'spot'), 'on-demand': withSite(3, 'on-demand') };
  await cluster.api.create(
    clusterPolicy('fleet', weights, merge(README_POLICY, { placement: { spillAfterSeconds: 5 } })),
  );
  await cluster.pass(1000);
  await cluster.api.create(deployment('web', 4));
  await untilEqual('the pods', () => cluster.pods().map(groupOf), Array(4).fill('other'));
  t.same(
    cluster.pods().filter((one) => pinOf(one) ?? siteOf(one)),
    [],
  );
  t.equal(
    (await cluster.events('EveryEntryFailed')).filter(({ involvedObject }) => involvedObject.kind === 'Pod')
      .length,
    4,
  );
});

t.test(
  'an open pin comes with the deletion cost of where the pod will land, so it takes one write',
  async (t) => {
    const { cluster, drought } = await open(t, { groups: { spot: [], 'on-demand': [100] } }, STAYING);
    await drought.setDry('spot');
    await drought.run(app('web', 10));
    await cluster.pass(1000);
    const patches = () => cluster.proxy.writes(/\/pods\/web/).length;
    const before = patches();
    await cluster.scale(30);
    await cluster.expectSplit([0, 30]);
    await cluster.pass(1000);
    t.equal(patches() - before, 20);
    t.equal(
      new Set(cluster.pods().map(({ metadata }) => metadata.annotations['kube-apportion/seat'])).size,
      30,
    );
  },
);

for (const plural of ['nodes', 'propagationpolicies'])
  t.test(`while the watch of ${plural} is broken, lost pods forgo their entry's values to run`, async (t) => {
    const weights = { spot: withSite(7, 'spot'), 'on-demand': withSite(3, 'on-demand') };
    const { cluster, drought } = await open(t, IDLE_ON_DEMAND, { ...SLOW, weights, source: undefined });
    await drought.run(app('web', 10));
    cluster.replicas[0].breakWatch(plural);
    await cluster.pass(5000);
    t.ok((await drought.timeUntilReady({ web: 10 }, () => drought.removeNodes())) < 1);
    t.same([cluster.pods().filter(siteOf).map(siteOf), cluster.evictions], [Array(3).fill('on-demand'), 0]);
  });

t.test('a replica that starts after a loss takes the missing pods for urgent', async (t) => {
  const { cluster, drought } = await open(t, IDLE_ON_DEMAND, { ...SLOW, source: undefined });
  await drought.run(app('web', 10, template(GATED)));
  await cluster.extender.process.stop();
  await drought.removeNodes();
  await cluster.pass(1000);
  t.ok((await drought.timeUntilReady({ web: 10 }, () => cluster.startExtender())) < 2);
});

t.test('the lost pods of a ReplicaSet that has grown unseen are urgent', async (t) => {
  const { cluster, drought } = await open(t, IDLE_ON_DEMAND, { ...SLOW, ...STAYING, source: undefined });
  await drought.run(app('web', 2));
  cluster.extender.breakWatch('replicasets');
  await cluster.pass(5000);
  await drought.timeUntilReady({ web: 10 }, () => cluster.scale(10));
  await cluster.pass(1000);
  await drought.timeUntilReady({ web: 10 }, () => drought.reclaim());
  t.equal(cluster.pods().filter(({ metadata }) => metadata.annotations['kube-apportion/urgent']).length, 7);
});
