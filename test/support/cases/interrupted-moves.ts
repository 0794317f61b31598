/** The ways in which a surge can be cut short. They are tried under the extender and under pinning. */
import type { Test } from 'tap';
import { RELEASED } from '../../../src/api/annotations.js';
import { MOVE_PHASES } from '../../../src/api/move.js';
import { isReleased, MoveScene, namesOf } from '../move-scene.js';
import { avoiding, deployment, pod } from '../objects.js';
import type { TestCluster } from '../test-cluster.js';
import { until, untilEqual } from '../until.js';

/** Two pods on on-demand, of which one is released. Its replacement is on spot, and is not Ready until `resume`. */
export async function midMove(t: Test, host: TestCluster, more = {}, spec = {}) {
  const scene = await MoveScene.beside(t, host, { spec });
  await scene.run(deployment('web', 2, more));
  const before = namesOf(scene.pods());
  const resume = host.shared.kubelet.stall(scene.namespace);
  await scene.weigh(1, 1);
  const move = await scene.phase('Starting');
  return { scene, before, resume, move };
}

const INTERRUPTIONS = {
  async 'a scale-up'(t, { scene, resume }) {
    await scene.scale(4);
    await untilEqual('the new pods', () => scene.bound >= 4, true);
    resume();
    await scene.expectSettled([2, 2], 2);
    t.same(await scene.events('MoveFailed'), []);
  },
  async 'an edit that makes the move needless'(t, { scene, before }) {
    await scene.weigh(0, 1);
    await scene.event('MoveCancelled', /its policy was edited, and no longer needs it/);
    await scene.expectSettled([0, 2], 2);
    t.same(namesOf(scene.pods()), before);
  },
  async 'its label is put back by hand'(t, { scene, before, move }) {
    const { labels } = scene.pods().find(isReleased).metadata;
    await scene.weigh(1, 1, { rebalance: { paused: true } });
    await scene.api.patch('Pod', move.pod, {
      metadata: { labels: { [RELEASED]: null, 'pod-template-hash': labels[RELEASED] } },
    });
    await scene.event('MoveCancelled', /somebody else put it back/);
    await scene.expectSettled([0, 2], 2);
    t.same(namesOf(scene.pods()), before);
  },
  async 'a scale to 0'(t, { scene }) {
    await scene.scale(0);
    await scene.expectSettled([0, 0], 0);
  },
  async 'a rollout'(t, { scene, resume }) {
    await scene.roll('v2');
    await scene.event('MoveCancelled', /its Deployment is being rolled/);
    resume();
    await scene.untilRolledOut();
    await scene.expectSettled([1, 1], 2);
    t.ok(scene.pods().every(({ metadata }) => metadata.labels.version === 'v2'));
  },
  async "the Deployment's deletion"(t, { scene }) {
    await scene.api.delete('Deployment', 'web');
    await scene.expectSettled([0, 0], 0);
  },
  async "the policy's deletion"(t, { scene, before }) {
    await scene.api.delete('PropagationPolicy', 'web');
    await scene.expectSettled([0, 2], 2);
    t.same(namesOf(scene.pods()), before);
  },
  async "the released pod's loss"(t, { scene, resume, move }) {
    await scene.api.delete('Pod', move.pod);
    await scene.event('MoveCancelled', /it ended before it was evicted/);
    resume();
    await scene.expectSettled([1, 1], 1);
    t.equal(scene.evictions, 0);
  },
  async "the released pod's failure"(t, { scene, resume, move }) {
    await scene.api.patch('Pod', move.pod, { status: { phase: 'Failed' } }, '/status');
    await until('its label to be back', () => !scene.pods().some(isReleased));
    await scene.api.delete('Pod', move.pod);
    resume();
    await scene.expectSettled([1, 1], 1);
  },
  async "another pod's loss"(t, { scene, before, resume, move }) {
    await scene.api.delete(
      'Pod',
      before.find((name) => name !== move.pod),
    );
    await scene.event('MoveCancelled', /another pod of its Deployment was lost/);
    resume();
    await scene.expectSettled([1, 1], 1);
    t.same(await scene.events('MoveFailed'), []);
  },
  async 'a do-not-disrupt annotation'(t, { scene, before }) {
    const annotations = { 'karpenter.sh/do-not-disrupt': 'true' };
    for (const name of before) await scene.api.patch('Pod', name, { metadata: { annotations } });
    await scene.condition('Rebalancing', 'Immovable');
    await scene.expectSettled([0, 2], 2);
    t.same(namesOf(scene.pods()), before);
  },
  async 'a budget that closes'(t, { scene, resume, move }) {
    await scene.budget({ minAvailable: 3 });
    resume();
    await scene.phase('Evicting');
    t.match(await scene.condition('Rebalancing', 'DisruptionBudget'), 'needs 3 healthy pods');
    t.same(namesOf(scene.pods().filter(isReleased)), [move.pod]);
    await scene.api.patch('PodDisruptionBudget', 'web', { spec: { minAvailable: 2 } });
    await scene.expectSettled([1, 1], 2);
  },
};

export function interruptMoves(t: Test, open): void {
  for (const [what, interrupt] of Object.entries(INTERRUPTIONS))
    void t.test(`no released pod is left after ${what}`, async (t) =>
      interrupt(t, await midMove(t, await open(t))),
    );
}

/** Brings one scene into each phase, kills the leader, and lets the next one finish. */
export async function killInEachPhase(t: Test, host: TestCluster): Promise<void> {
  const { kubelet, plane } = host.shared;
  const scenes = await Promise.all(
    MOVE_PHASES.map(async () => {
      const scene = await MoveScene.beside(t, host, { spec: { rebalance: { retryAfterSeconds: 1 } } });
      await scene.run(deployment('web', 2, avoiding({ role: 'rival' })));
      return scene;
    }),
  );
  const [creating, scheduling, starting, evicting, undoing] = scenes;
  await scheduling.api.create(
    pod('rival', { metadata: { labels: { role: 'rival' } }, spec: { nodeName: `${scheduling.spot}-0` } }),
  );
  const stalled = [starting, undoing].map(({ namespace }) => kubelet.stall(namespace));
  host.proxy.refuse = ({ url, body }) => {
    const isEviction =
      url.includes(`/${evicting.namespace}/`) && url.endsWith('/eviction') && !body.includes('dryRun');
    return isEviction || (url.includes(`/${undoing.namespace}/`) && body.includes(`"${RELEASED}":null`))
      ? 503
      : undefined;
  };
  await Promise.all(scenes.slice(1).map((scene) => scene.weigh(1, 1)));
  await undoing.phase('Starting');
  await undoing.weigh(0, 1);
  await Promise.all(scenes.slice(1).map((scene, index) => scene.phase(MOVE_PHASES[index + 1])));

  const resumeControllers = plane.pauseControllers();
  try {
    await creating.weigh(1, 1);
    await creating.phase('Creating');
    await host.extender.process.stop();
    host.proxy.refuse = () => undefined;
    await host.startExtender();
  } finally {
    resumeControllers();
  }
  await scheduling.api.delete('Pod', 'rival');
  await untilEqual('released pods', () => undoing.pods().filter(isReleased).length, 0);
  for (const resume of stalled) resume();
  for (const scene of scenes) {
    await scene.expectSettled(scene === undoing ? [0, 2] : [1, 1], 2);
    await until('the status to show no move', async () => !(await scene.status()).moves);
  }
}
