import { readFileSync } from 'node:fs';
import t from 'tap';
import { parse } from 'yaml';
import { DELETION_COST, SEAT } from '../../src/api/annotations.js';
import { E2eCluster, groupOf, startSharedPlane } from '../support/e2e-cluster.js';
import { interruptMoves, killInEachPhase, midMove } from '../support/interrupted-moves.js';
import { isReleased, MoveScene, namesOf } from '../support/move-scene.js';
import {
  avoiding,
  deployment,
  EVICT,
  merge,
  pod,
  selecting,
  spill,
  template,
  workload,
} from '../support/objects.js';
import { inParallel, until, untilEqual } from '../support/until.js';

const shared = await startSharedPlane(t);
const host = await E2eCluster.open(t, shared, { groups: {}, bare: true, stanza: { ignorable: false } });
const [profile] = parse(readFileSync('scheduler-config.yaml', 'utf8')).profiles;
const pluginConfig = [{ name: 'NodeResourcesFit', args: { ignoredResources: ['example.test/licence'] } }];
await Promise.all([
  host.startExtender(),
  host.startScheduler(undefined, { profiles: [{ ...profile, pluginConfig }] }),
]);
await host.api.create({
  apiVersion: 'scheduling.k8s.io/v1',
  kind: 'PriorityClass',
  metadata: { name: 'placeholder' },
  value: -10,
});

const requesting = (resources) =>
  template({ spec: { containers: [{ name: 'main', image: 'app', resources }] } });
const undisrupted = (value) =>
  template({ metadata: { annotations: { 'karpenter.sh/do-not-disrupt': value } } });
const together = (name, add) =>
  t.test(name, async (t) => {
    t.setTimeout(0);
    t.jobs = 10;
    add(t);
  });

together('moves that take their time', (t) => {
  for (const [strategy, fewest] of [
    ['Surge', 4],
    ['Evict', 3],
  ]) {
    t.test(`${strategy} waits for minReadySeconds`, async (t) => {
      const scene = await MoveScene.beside(t, host, { spec: { rebalance: { strategy } } });
      await scene.run(deployment('web', 4, { spec: { minReadySeconds: 10 } }));
      await scene.weigh(1, 0);
      await scene.expectSettled([4, 0], fewest);
      await untilEqual('successes', () => scene.metric('moves_total', 'outcome="succeeded"'), 4);
    });
  }

  t.test('a replacement that only the scheduler knows to have no node costs no pod', async (t) => {
    const scene = await MoveScene.beside(t, host, { spot: [9, 9, 9], onDemand: [9], spec: spill() });
    await scene.run(deployment('web', 4, avoiding({ app: 'web' })), [3, 1]);
    const before = namesOf(scene.pods());
    await scene.weigh(1, 1);
    const { conditions } = await until('the refusal', async () => {
      const status = await scene.status();
      return status.moves[0].message.includes('anti-affinity') && status;
    });
    t.equal(conditions.find(({ type }) => type === 'Scheduled').status, 'True', 'the workload is not short');
    t.match(
      await scene.condition('Rebalancing', 'BackingOff'),
      /has no node \(.*anti-affinity.*; the next try is at/,
    );
    await scene.expectSettled([3, 1], 4);
    t.same(namesOf(scene.pods()), before);
    t.match(await scene.command('status'), /the next try is in \d+[ms] /);
    await scene.event('MoveFailed', /anti-affinity/);
    t.equal(await scene.metric('moves_total', 'outcome="failed"'), 1);
  });

  for (const [spec, left] of [
    [{}, 3],
    [EVICT, 2],
  ]) {
    t.test(`when no replacement can be created, ${left} of 3 pods stay`, async (t) => {
      const scene = await MoveScene.beside(t, host, { spec });
      await scene.run(deployment('web', 3));
      await shared.plane.kubectl(
        'label',
        'namespace',
        scene.namespace,
        'pod-security.kubernetes.io/enforce=restricted',
      );
      await until('Pod Security to refuse', () =>
        scene.api.create(pod('try'), { dryRun: 'All' }).then(
          () => false,
          () => true,
        ),
      );
      await scene.weigh(1, 0);
      t.match(
        await scene.condition('Rebalancing', 'BackingOff'),
        /no replacement .*created \(.*violates PodSecurity/,
      );
      await scene.expectSettled([0, left], left);
      t.equal(scene.evictions, 3 - left);
    });
  }

  t.test('a replacement that never becomes available is taken away again', async (t) => {
    const { scene, before } = await midMove(t, host, { spec: { progressDeadlineSeconds: 1 } });
    t.match(await scene.condition('Rebalancing', 'BackingOff'), 'is not available');
    await scene.expectSettled([0, 2], 2);
    t.same(namesOf(scene.pods()), before);
  });

  t.test(
    "an undo removes a Ready replacement that is not available yet, whoever sets the pods' costs",
    async (t) => {
      const costly = template({ metadata: { annotations: { [DELETION_COST]: '-100' } } });
      const { scene, before, resume } = await midMove(
        t,
        host,
        merge(costly, { spec: { minReadySeconds: 20 } }),
      );
      resume();
      await scene.expectSplit([1, 2]);
      await scene.api.delete('PropagationPolicy', 'web');
      await scene.expectSettled([0, 2], 2);
      t.same(namesOf(scene.pods()), before);
    },
  );

  t.test('a do-not-disrupt duration is waited out', async (t) => {
    const scene = await MoveScene.beside(t, host);
    await scene.run(deployment('web', 1, undisrupted('20s')));
    const [{ status }] = scene.pods();
    await scene.weigh(1, 0);
    await scene.expectSettled([1, 0], 1);
    t.ok(Date.parse(scene.pods()[0].metadata.creationTimestamp) >= Date.parse(status.startTime) + 20_000);
  });

  t.test('sixty workloads wait for their budgets without asking, and move when those open', async (t) => {
    const scene = await MoveScene.beside(t, host, { spec: EVICT });
    const apps = Array.from({ length: 60 }, (_, index) => `app-${index}`);
    await scene.run(apps.map((app) => deployment(app, 1)));
    await inParallel(apps, (app) => scene.budget({ maxUnavailable: 0 }, app));
    await scene.weigh(1, 0);
    await scene.condition('Rebalancing', 'DisruptionBudget');
    const evictions = () => host.proxy.writes(new RegExp(`/${scene.namespace}/.*/eviction`));
    const refused = () => evictions().filter(({ reply }) => reply?.includes('DisruptionBudget'));
    await untilEqual('refused pods', () => new Set(refused().map(({ url }) => url)).size, 60);
    const before = evictions().length;
    // This move takes several passes, and at least ten seconds.
    const witness = await MoveScene.beside(t, host);
    await witness.run(deployment('web', 1, { spec: { minReadySeconds: 10 } }));
    await witness.weigh(1, 0);
    await witness.expectSettled([1, 0], 1);
    t.ok(evictions().length - before < 60, 'they were not all asked about again');
    t.equal(scene.fewestAvailable(), 60);
    await scene.api.patch('PodDisruptionBudget', 'app-7', { spec: { maxUnavailable: 1 } });
    await scene.expectSettled([1, 59], 59);
    await scene.api.delete('PodDisruptionBudget');
    await scene.expectSplit([60, 0]);
  });
});

together('what moves, and what does not', (t) => {
  for (const budget of [undefined, { minAvailable: 1 }]) {
    t.test(`an only replica returns from a spill, ${budget ? 'with' : 'without'} a budget`, async (t) => {
      const scene = await MoveScene.beside(t, host, { spot: [0], spec: spill() });
      await scene.run(deployment('web', 1), [7, 3]);
      if (budget) await scene.budget(budget);
      await scene.condition('Rebalancing', 'NoRoom');
      await scene.setRoom(`${scene.spot}-0`, 1);
      await scene.expectSettled([1, 0], 1);
      await scene.event('Evicted', /its replacement in .*spot is available/);
      t.same(host.proxy.writes(/\/(deployments|replicasets)/), []);
    });
  }

  t.test('a phase shows in status, Events, metrics and explain', async (t) => {
    const { scene, resume, move } = await midMove(t, host);
    const replacement = scene.pods().find((one) => groupOf(one) === scene.spot).metadata.name;
    t.match(move, {
      workload: 'Deployment/web',
      strategy: 'Surge',
      nodeGroupNames: [scene.spot],
      probe: false,
    });
    const told = new RegExp(
      `moving ${move.pod} to ${scene.spot} \\(Starting\\): ${replacement} is not available.* undone in 1?\\dm`,
    );
    for (const args of [['status'], ['explain', move.pod], ['explain', replacement]])
      t.match(await scene.command(...args), told);
    t.match(await scene.command('explain', move.pod), 'Misplaced: It is released');
    await scene.event('Moving', told);
    t.equal(await scene.metric('pods_moving', 'phase="Starting"'), 1);
    t.match(await scene.status(), { placed: 3, ready: 2, misplaced: 1 });
    resume();
    await scene.expectSettled([1, 1], 2);
    for (const phase of ['Creating', 'Evicting']) await scene.event('Moving', new RegExp(phase));
  });

  t.test('a budget that is not met keeps a surge from starting', async (t) => {
    const scene = await MoveScene.beside(t, host);
    await scene.run(deployment('web', 2));
    await scene.budget({ minAvailable: 3 });
    await scene.weigh(1, 1);
    await scene.condition('Rebalancing', 'DisruptionBudget');
    t.same(scene.pods().filter(isReleased), []);
    await scene.api.patch('PodDisruptionBudget', 'web', { spec: { minAvailable: 2 } });
    await scene.expectSettled([1, 1], 2);
  });

  t.test('a quota that has no room for one more pod undoes the move', async (t) => {
    const scene = await MoveScene.beside(t, host);
    await scene.run(deployment('web', 2));
    const hard = { pods: '2' };
    await scene.api.create({
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { name: 'tight' },
      spec: { hard },
    });
    await scene.api.patch('ResourceQuota', 'tight', { status: { hard, used: hard } }, '/status');
    await scene.weigh(1, 1);
    t.match(await scene.condition('Rebalancing', 'BackingOff'), 'exceeded quota: tight');
    await scene.expectSettled([0, 2], 2);
  });

  for (const [kind, fewest] of [
    ['Deployment', 2],
    ['StatefulSet', 1],
  ]) {
    t.test(`a ${kind} takes the room of placeholder pods`, async (t) => {
      const scene = await MoveScene.beside(t, host, { spot: [2], spec: spill() });
      await scene.run(workload(kind, 'web', 2));
      const placeholders = await MoveScene.beside(t, host, { spot: [], onDemand: [] });
      const spec = { nodeName: `${scene.spot}-0`, priorityClassName: 'placeholder' };
      await placeholders.api.createAll(['a', 'b'].map((name) => pod(name, { spec })));
      await scene.weigh(1, 0);
      await scene.expectSettled([2, 0], fewest);
      t.same(await scene.events('MoveFailed'), []);
    });
  }

  t.test("a pod that was resized in place is judged by its template's needs", async (t) => {
    const scene = await MoveScene.beside(t, host, { spot: [1] });
    await scene.run(workload('StatefulSet', 'web', 2, requesting({ requests: { cpu: '2' } })));
    const smaller = JSON.stringify(requesting({ requests: { cpu: '500m' } }).spec.template);
    for (const name of namesOf(scene.pods()))
      await shared.plane.kubectl(
        'patch',
        'pod',
        name,
        '-n',
        scene.namespace,
        '--subresource=resize',
        '-p',
        smaller,
      );
    await scene.weigh(1, 0);
    t.match(await scene.condition('Rebalancing', 'NoRoom'), 'short of cpu');
    await scene.expectSettled([0, 2], 2);
  });

  t.test('a pod with a device claim stays', async (t) => {
    const scene = await MoveScene.beside(t, host, { spec: merge(EVICT, selecting('StatefulSet')) });
    const resourceClaims = [{ name: 'gpu', resourceClaimName: 'gpu' }];
    const running = scene.run(workload('StatefulSet', 'web', 1, template({ spec: { resourceClaims } })));
    // Nothing here allocates devices, so the scheduler would never bind it.
    const body = { metadata: { name: 'web-0' }, target: { name: `${scene.onDemand}-0` } };
    const path = `/api/v1/namespaces/${scene.namespace}/pods/web-0/binding`;
    await until('the bind', () => scene.api.client.json({ method: 'POST', path, body }));
    await running;
    await scene.weigh(1, 0);
    t.match(await scene.condition('Rebalancing', 'Immovable'), 'a device claim');
    await scene.expectSettled([0, 1], 1);
  });

  t.test('a pod that asks for four undisturbed hours is not moved', async (t) => {
    const scene = await MoveScene.beside(t, host);
    await scene.run(deployment('web', 1, undisrupted('4h')));
    await scene.weigh(1, 0);
    await scene.condition('Rebalancing', 'Immovable');
    t.match(await scene.command('status'), /do-not-evict annotation for (4h|3h5\dm)/);
    await scene.expectSettled([0, 1], 1);
  });

  t.test('StatefulSets that have their split stay, whichever way their ties fell', async (t) => {
    const scene = await MoveScene.beside(t, host);
    await scene.run(
      ['a', 'b', 'c', 'd'].map((name) =>
        workload('StatefulSet', name, 6, { spec: { podManagementPolicy: 'Parallel' } }),
      ),
      [1, 1],
    );
    // The second order gives every ordinal to the other entry, as an upgrade can.
    for (const weights of [
      { [scene.spot]: 1, [scene.onDemand]: 1, spare: 0 },
      { [scene.onDemand]: 1, [scene.spot]: 1 },
    ]) {
      await scene.setPolicy('web', weights, { ...selecting('StatefulSet'), rebalance: {} });
      t.match(await scene.status(), { misplaced: 0 });
      await scene.condition('Balanced', 'Balanced');
    }
    await scene.expectSettled([12, 12], 24);
  });

  t.test('explain calls misplaced the very pod that is then moved', async (t) => {
    const scene = await MoveScene.beside(t, host, { spot: [6], spec: spill() });
    await scene.run(deployment('web', 10), [7, 3]);
    await scene.untilCosted(10);
    const second = await until('seat 2', () =>
      scene.pods().find(({ metadata }) => metadata.annotations[SEAT] === '2'),
    );
    const containerStatuses = [{ name: 'main', image: 'app', imageID: '', ready: true, restartCount: 1 }];
    await scene.api.patch('Pod', second.metadata.name, { status: { containerStatuses } }, '/status');
    const crowded = namesOf(scene.pods().filter((one) => groupOf(one) === scene.onDemand));
    const named = [];
    for (const name of crowded)
      if ((await scene.command('explain', name)).includes('Misplaced:')) named.push(name);
    await scene.setRoom(`${scene.spot}-0`, 7);
    await scene.expectSettled([7, 3], 10);
    t.same(
      crowded.filter((name) => !namesOf(scene.pods()).includes(name)),
      named,
    );
  });

  t.test('an extended resource that the scheduler ignores is no obstacle', async (t) => {
    const scene = await MoveScene.beside(t, host);
    await scene.run(deployment('web', 2, requesting({ limits: { 'example.test/licence': '1' } })));
    await scene.weigh(1, 0);
    await scene.expectSettled([2, 0], 2);
  });

  t.test("several pods surge at once, as far as the Deployment's maxSurge allows", async (t) => {
    const scene = await MoveScene.beside(t, host, { spec: { rebalance: { maxUnavailable: 5 } } });
    await scene.run(deployment('web', 6, { spec: { strategy: { rollingUpdate: { maxSurge: 3 } } } }));
    let most = 0;
    shared.kubelet.observers.add(() => (most = Math.max(most, scene.pods().length)));
    await scene.weigh(1, 0);
    await scene.expectSettled([6, 0], 6);
    t.equal(most, 9);
  });
});

together('a surge that is cut short', (t) => interruptMoves(t, host));

t.test('a new leader ends a move in any phase', (t) => killInEachPhase(t, host));

t.test('without a leader, a released pod goes with its Deployment, and ungate puts one back', async (t) => {
  const [deleted, ungated] = await Promise.all([midMove(t, host), midMove(t, host)]);
  await host.extender.process.stop();
  await deleted.scene.api.delete('Deployment', 'web');
  await deleted.scene.expectSettled([0, 0], 0);

  const { scene, before, resume, move } = ungated;
  resume();
  await scene.expectSplit([1, 2]);
  t.match(await scene.command('ungate'), `${move.pod} put back 1 pod put back 0 pods ungated`);
  await scene.expectSettled([0, 2], 2);
  t.same(namesOf(scene.pods()), before, 'the replacement goes, although it is ready');
});
