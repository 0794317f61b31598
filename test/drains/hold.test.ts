/** surgeOnDrain with no budget, against an evictor that asks every second. */
import t from 'tap';
import { SAFE_TO_EVICT } from '../../src/api/annotations.js';
import { DISRUPTED } from '../support/autoscaler.js';
import { scalingDownCases } from '../support/cases/scaling-down.js';
import { ALL_SPOT, app, Drought, NO_NODES } from '../support/drought.js';
import { isReleased, MoveScene } from '../support/move-scene.js';
import { deployment, merge, node, PINNING, spill, template, workload } from '../support/objects.js';
import { evictAll, giveNotice } from '../support/reclaim.js';
import { SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { until } from '../support/until.js';

const CORDON = { unschedulable: true };
const SCALE_DOWN = { taints: [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }] };
const SURGING = { rebalance: { surgeOnDrain: true } };

/** Its pods are on one node, another has room, and a pod takes 10 s to start. */
async function running(t, { spec = {}, app = deployment('web', 1) } = {}) {
  const host = await SimulatedPinningCluster.open(t, { groups: {} });
  const scene = await MoveScene.beside(t, host, { spot: [9], spec: merge(SURGING, spec) });
  await scene.run(app, [1, 0]);
  await scene.api.create(node(`${scene.spot}-1`, scene.spot));
  const { kubelet } = scene.shared;
  kubelet.startMs = 10_000;
  const old = `${scene.spot}-0`;
  const mark = (spec = CORDON) => scene.api.patch('Node', old, { spec });
  const evict = async () => (await evictAll(scene.api, kubelet, old)).web;
  const drain = (spec?) => mark(spec).then(evict);
  return { host, scene, mark, evict, drain, name: scene.pods()[0].metadata.name };
}

for (const spec of [CORDON, SCALE_DOWN, { taints: [DISRUPTED] }]) {
  t.test(`one replica stays up through a drain that begins with ${JSON.stringify(spec)}`, async (t) => {
    const { scene, drain } = await running(t);
    const seconds = await drain(spec);
    t.ok(seconds >= 9 && seconds <= 13, `the pod went after ${seconds} s`);
    await scene.expectSettled([1, 0], 1);
  });
}

t.test('the refusal, an Event and a metric say that an eviction is held, and until when', async (t) => {
  const { host, scene, mark, name } = await running(t);
  await mark();
  await until('the surge', () => scene.pods().some(isReleased));
  const held = new RegExp(`^${name} is its workload's last available pod.* at most until \\d{4}-`);
  t.match(await scene.api.evict(name), held);
  await scene.event('EvictionHeld', held);
  t.equal(await scene.ownMetric('evictions_held_total'), 1);
  t.equal(await host.metric('request_duration_seconds_count{verb="evict",outcome="held"'), 1);
  t.equal(await scene.api.evict(name, { dryRun: ['All'] }), undefined, 'a dry run passes');
});

t.test('so does one whose name does not show its ReplicaSet', async (t) => {
  const host = await SimulatedPinningCluster.open(t);
  await host.setPolicy('web', ALL_SPOT, merge(PINNING, SURGING));
  const names = host.shared.plane.server.admission;
  names.add((one) => merge(one, { metadata: { name: `adopted-${one.metadata.name}` } }));
  await host.api.create(deployment('web', 1));
  await host.expectSplit([1, 0]);
  host.shared.kubelet.startMs = 10_000;
  const [{ metadata, spec }] = host.pods();
  await host.api.patch('Node', spec.nodeName, { spec: CORDON });
  t.match(await host.api.evict(metadata.name), 'its eviction is held');
});

t.test('replicas that share the node are not all taken at once', async (t) => {
  const { scene, drain } = await running(t, { app: deployment('web', 3) });
  await drain();
  await scene.expectSplit([3, 0]);
  t.ok(scene.fewestAvailable() >= 1);
});

t.test("a late drain that ends one replica's surge leaves the other held", async (t) => {
  const { host, scene, mark, evict } = await running(t, { app: deployment('web', 2) });
  scene.shared.kubelet.startMs = 90_000;
  await mark();
  await host.pass(60_000);
  t.equal(await scene.api.evict(scene.pods().find(isReleased).metadata.name), undefined);
  await evict();
  await scene.expectSettled([2, 0], 1);
});

t.test('an eviction that comes before the watch shows the cordon is held', async (t) => {
  const { host, scene, mark, evict } = await running(t);
  const evicted = evict();
  await host.pass(200);
  await mark();
  await evicted;
  await scene.expectSettled([1, 0], 1);
});

t.test('a standby holds it too, and the next leader carries out the surge', async (t) => {
  const { host, scene, drain } = await running(t);
  await host.startReplica();
  await host.extender.stop('SIGTERM');
  await drain();
  await scene.expectSettled([1, 0], 1);
});

t.test('a released pod is safe to evict for Cluster Autoscaler, and no longer once it is back', async (t) => {
  const { scene, mark } = await running(t);
  scene.shared.kubelet.stall(scene.namespace);
  await mark();
  const { metadata } = await until('the surge', () => scene.pods().find(isReleased));
  t.equal(metadata.annotations[SAFE_TO_EVICT], 'true');
  await scene.api.patch('Pod', metadata.name, {
    metadata: { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } },
  });
  await scene.expectSettled([1, 0], 1);
  t.match(scene.pods(), [{ metadata: { name: metadata.name, annotations: { [SAFE_TO_EVICT]: undefined } } }]);
});

t.test('an eviction goes through at once', async (t) => {
  const undisturbed = template({ metadata: { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } } });
  for (const [what, options, prepare] of [
    ['without the setting', { spec: { rebalance: { surgeOnDrain: false } } }],
    ['while moves are paused', { spec: { rebalance: { paused: true } } }],
    ['of a workload that cannot surge', { app: workload('StatefulSet', 'web', 1) }],
    ['under Recreate', { app: deployment('web', 1, { spec: { strategy: { type: 'Recreate' } } }) }],
    ['of a pod that we may not move', { app: deployment('web', 1, undisturbed) }],
    ['while the webhook is down', {}, ({ host }) => host.extender.stop()],
    ['while a watch is broken', {}, ({ host }) => (host.extender.breakWatch('pods'), host.pass(30_000))],
    [
      'while no replica leads',
      {},
      async ({ host }) => {
        const standby = await host.startReplica(['--read-only']);
        await host.extender.stop();
        await host.pass(30_000);
        t.notOk(standby.isLeader);
      },
    ],
    [
      'if another pod is available elsewhere',
      {},
      ({ scene }) => scene.scale(2).then(() => scene.expectSplit([2, 0])),
    ],
  ]) {
    await t.test(what, async (t) => {
      const parts = await running(t, options);
      await prepare?.(parts);
      t.equal(await parts.drain(), 0);
    });
  }
  await t.test('from a node that is not being drained, after a look at the watch', async (t) => {
    t.ok((await (await running(t)).evict()) < 1);
  });
});

t.test('if the replacement never becomes ready, the hold ends', async (t) => {
  for (const [what, spec, least, most] of [
    ['after four minutes', CORDON, 235, 241],
    [
      'in time for the pod to stop before a reclaim',
      { taints: [{ key: 'aws-node-termination-handler/spot-itn', effect: 'NoSchedule' }] },
      75,
      81,
    ],
    ['before Cluster Autoscaler gives up', SCALE_DOWN, 95, 101],
  ]) {
    await t.test(what, async (t) => {
      const { scene, drain } = await running(t);
      scene.shared.kubelet.stall(scene.namespace);
      const seconds = await drain(spec);
      t.ok(seconds >= least && seconds <= most, `${seconds} s`);
    });
  }
  await t.test('when the surge fails', async (t) => {
    const app = deployment('web', 1, { spec: { progressDeadlineSeconds: 30 } });
    const { scene, drain } = await running(t, { app, spec: spill(1) });
    scene.shared.kubelet.stall(scene.namespace);
    const seconds = await drain();
    t.ok(seconds >= 89 && seconds <= 95, `${seconds} s`);
  });
  await t.test('soon, if a quota lets no replacement be made', async (t) => {
    const { scene, drain } = await running(t);
    await scene.fillQuota(1);
    const seconds = await drain();
    t.ok(seconds <= 26, `${seconds} s`);
  });
});

t.test('with 30 s of notice, a boot of 40 s and free room on-demand, there is no gap', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, NO_NODES);
  const drought = await Drought.over(t, cluster, { weights: ALL_SPOT, spec: SURGING, bootMs: 40_000 });
  await drought.run(app('web', 1));
  await cluster.api.create(node('on-demand-0', 'on-demand'));
  const { kubelet } = cluster.shared;
  kubelet.startMs = 10_000;
  const fewest = cluster.trackFewestAvailable();
  await giveNotice(cluster.api, 'spot');
  const { web } = await evictAll(cluster.api, kubelet, cluster.pods()[0].spec.nodeName);
  t.ok(web < 30, `the pod went after ${web} s`);
  t.equal(fewest(), 1);
});

t.test('50 services of five namespaces stay up, and none waits behind those that hang', async (t) => {
  const host = await SimulatedPinningCluster.open(t, { groups: { shared: [100] } });
  const { kubelet } = host.shared;
  const scenes = [];
  for (let team = 0; team < 5; team++) {
    const scene = await MoveScene.beside(t, host, { spot: [], onDemand: [], spec: SURGING });
    Object.assign(scene, { spot: 'shared' });
    await scene.run(
      Array.from({ length: 10 }, (_, at) => deployment(`app-${team}-${at}`, 1)),
      [1, 0],
    );
    scenes.push(scene);
  }
  await host.api.create(node('shared-1', 'shared', 100));
  kubelet.startMs = 10_000;
  kubelet.stall(scenes[0].namespace);
  const fewest = scenes
    .slice(1)
    .flatMap((scene) =>
      scene.pods().map(({ metadata }) => scene.trackFewestAvailable(0, metadata.labels.app)),
    );
  await host.api.patch('Node', 'shared-0', { spec: CORDON });
  const seconds = Object.entries(await evictAll(host.api, kubelet, 'shared-0'));
  const slowest = Math.max(...seconds.filter(([app]) => !app.startsWith('app-0')).map(([, time]) => time));
  t.ok(slowest < 20, `the last of 40 went after ${slowest} s`);
  t.same(
    fewest.map((read) => read()),
    Array(40).fill(1),
  );
});

scalingDownCases(t, (t, options) => SimulatedPinningCluster.open(t, options), false);
