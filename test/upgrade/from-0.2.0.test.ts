/** 0.2.0 itself leaves pins, a shortage, back-offs and open moves, and is then upgraded by the steps of docs/install.md. */
import t from 'tap';
import { midMove } from '../support/cases/interrupted-moves.js';
import { E2eCluster, startSharedPlane } from '../support/e2e-cluster.js';
import { MoveScene } from '../support/move-scene.js';
import {
  clusterPolicy,
  deployment,
  merge,
  PINNING,
  REBALANCE,
  selecting,
  spill,
  workload,
} from '../support/objects.js';
import { BIN, metric } from '../support/processes.js';
import { IMAGE, Release } from '../support/release.js';
import { inParallel, until, untilEqual } from '../support/until.js';
import { untilWebhookAnswers } from '../support/webhook-install.js';
import { buildCommit } from './old-build.js';

const RELEASE_COMMIT = '5aa85371e324106f2a47e1ab9e4618af0d3d4585';
const PINS_ONLY = '--set=scheduler.enabled=false,extender.enabled=false';
const GROUPS = { spot: [100], 'on-demand': [100], full: [0], 'also-full': [0] };

const [old, shared] = await Promise.all([buildCommit(RELEASE_COMMIT), startSharedPlane(t, { crds: false })]);
const { plane } = shared;

t.test('a cluster in which 0.2.0 is busy is upgraded', async (t) => {
  t.setTimeout(0);
  await plane.startScheduler({ extender: null });
  const release = await Release.prepare(plane, 4, 'kube-apportion');
  await release.helm('install', old.chart, IMAGE, PINS_ONLY);
  await plane.untilCrdsServe();
  const cluster = await E2eCluster.open(t, shared, { groups: GROUPS, bare: true });
  const service = await release.startService();
  t.teardown(() => service.stop());
  const startPod = async (bin: string) => {
    release.bin = bin;
    const pod = await release.startPod(cluster);
    service.endpoints = [pod.webhookPort];
    await service.closeConnections();
    await untilWebhookAnswers(cluster.api, pod.url);
    return pod;
  };
  const oldPod = await startPod(old.bin);
  const sceneWith = async (spec, options = {}, object = deployment('web', 2)) => {
    const scene = await MoveScene.beside(t, cluster, { ...options, spec: merge(PINNING, spec) });
    await scene.run(object);
    return scene;
  };

  t.comment('0.2.0 fills the cluster');
  const [probing, failing, evicting] = await Promise.all([
    sceneWith(spill(1), { spot: [] }),
    sceneWith({}),
    sceneWith({}, {}, workload('StatefulSet', 'web', 4)),
  ]);
  await probing.weigh(1, 1);
  await failing.fillQuota(2);
  await failing.weigh(1, 1);
  await plane.api.create(
    clusterPolicy('fleet', undefined, merge(PINNING, REBALANCE, selecting('Deployment', 'web'))),
  );
  await cluster.setPolicy('waiting', { full: 1, 'on-demand': 1 }, PINNING);
  await cluster.setPolicy('short', { full: 2, 'also-full': 1 }, merge(PINNING, spill(1)));
  await cluster.api.createAll([deployment('web', 10), deployment('waiting', 4), deployment('short', 1)]);
  await cluster.expectSplit([7, 3, 0, 0], 'web');
  await cluster.expectSplit([0, 2, 0, 0, 2], 'waiting');
  await cluster.condition('Scheduled', 'BackingOff', 'short');
  await failing.condition('Rebalancing', 'BackingOff');
  const probeBackOff = async () => (await plane.api.get('NodeGroup', probing.spot)).status.probe;
  await until('a probe to fail', probeBackOff);
  await probing.expectSettled([0, 2], 2);
  // A StatefulSet replaces a pod only when that has gone, so a finalizer keeps its move open.
  const setFinalizers = (finalizers) =>
    inParallel([0, 1, 2, 3], (ordinal) =>
      evicting.api.patch('Pod', `web-${ordinal}`, { metadata: { finalizers } }),
    );
  await setFinalizers(['example.test/hold']);
  await evicting.weigh(3, 1);
  await evicting.phase('Evicting');
  const surging = await midMove(t, cluster, {}, PINNING);

  /** What nothing in an upgrade may change. */
  const kept = async () => ({
    pods: [cluster, probing, failing, evicting, surging.scene]
      .flatMap((one) => one.pods())
      .map(({ metadata: { uid, labels, annotations }, spec }) => ({ uid, labels, annotations, spec }))
      .sort((a, b) => a.uid.localeCompare(b.uid)),
    shortages: (await cluster.status('short')).shortages,
    rounds: [(await failing.status()).rounds, (await evicting.status()).rounds],
    probe: await probeBackOff(),
  });
  const before = await kept();
  t.match(before, {
    shortages: [{ failures: 1, tried: { length: 2 } }],
    rounds: [[{ failures: 1 }], [{ evictions: { length: 1 } }]],
    probe: { failures: 1 },
  });

  t.comment('The upgrade changes no pod, and keeps what was stored');
  await plane.kubectl('apply', '--server-side', '--force-conflicts', '-f', 'charts/kube-apportion/crds/');
  await release.helm('upgrade', 'charts/kube-apportion', '--reset-then-reuse-values');
  const newPod = await startPod(BIN);
  await oldPod.extender.stop('SIGTERM');
  await newPod.extender.logged(/became the leader/);
  // The new leader must come to these by itself, from what it finds.
  for (const [one, name, type, reason] of [
    [cluster, 'short', 'Scheduled', 'BackingOff'],
    [failing, 'web', 'Rebalancing', 'BackingOff'],
    [probing, 'web', 'Rebalancing', 'NoRoom'],
    [evicting, 'web', 'Rebalancing', 'Moving'],
    [surging.scene, 'web', 'Rebalancing', 'Moving'],
  ]) {
    await one.api.patch('PropagationPolicy', name, { status: { conditions: null } }, '/status');
    await one.condition(type, reason, name);
  }
  t.match(await probing.command('status'), /the next probe is in [45]m/);
  await cluster.expectSplit([7, 3, 0, 0], 'web');
  t.same(await kept(), before);

  t.comment('The open moves end, and the pins and costs of 0.2.0 still count');
  surging.resume();
  await setFinalizers(null);
  await surging.scene.expectSettled([1, 1], 2);
  await evicting.expectSettled([3, 1], 3);
  const successes = ({ namespace }) =>
    metric(newPod.url, `moves_total{policy="${namespace}/web",outcome="succeeded"`);
  await untilEqual('the successes', () => Promise.all([surging.scene, evicting].map(successes)), [1, 3]);
  await cluster.scale(3);
  await cluster.expectSplit([2, 1, 0, 0], 'web');
  await cluster.scale(20);
  await cluster.expectSplit([14, 6, 0, 0], 'web');
  t.equal(await metric(newPod.url, 'replacements_total'), 0);
  await cluster.setRoom('full-0', 3);
  await cluster.expectSplit([0, 2, 2, 0], 'waiting');
  await cluster.expectSplit([0, 0, 1, 0], 'short');
  t.notMatch(newPod.extender.stderr, /forbidden|skipped/i);
});
