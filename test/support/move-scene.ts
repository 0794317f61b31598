/**
 * One workload that is to move from on-demand to spot. It has a namespace and node groups of its own, and shares
 * its host's extender and scheduler, so that scenes which wait for deadlines can wait together.
 */
import type { V1Pod } from '@kubernetes/client-node';
import type { Test } from 'tap';
import { MOVE, RELEASED } from '../../src/api/annotations.js';
import type { MovePhase } from '../../src/api/move.js';
import type { MoveStatus } from '../../src/api/policy-status.js';
import { budget, type Json, type KubeObject, merge, PINNING, selecting } from './objects.js';
import { TestCluster } from './test-cluster.js';
import { until } from './until.js';

export interface SceneOptions {
  /** The room on each node. */
  spot?: number[];
  onDemand?: number[];
  /** Merged into the policy's spec. */
  spec?: Json;
}

export const isReleased = ({ metadata }: V1Pod): boolean => metadata?.labels?.[RELEASED] !== undefined;
export const namesOf = (pods: readonly V1Pod[]): string[] => pods.map(({ metadata }) => metadata.name).sort();

export class MoveScene extends TestCluster {
  readonly spot = `${this.namespace}-spot`;
  readonly onDemand = `${this.namespace}-on-demand`;
  /** Since `run`. */
  fewestAvailable!: () => number;
  private spec: Json = {};
  private host!: TestCluster;

  static async beside(t: Test, host: TestCluster, options: SceneOptions = {}): Promise<MoveScene> {
    t.setTimeout(0);
    const { spot = [100], onDemand = [100], spec = {} } = options;
    const scene = new MoveScene(t, host.shared, {});
    scene.proxy = host.proxy;
    scene.host = host;
    scene.groups = { [scene.spot]: spot, [scene.onDemand]: onDemand };
    scene.spec = merge({ rebalance: {} }, host.pins ? PINNING : {}, spec);
    t.teardown(() => scene.empty());
    await scene.populate();
    return scene;
  }

  weigh(spot: number, onDemand: number, more: Json = {}): Promise<void> {
    return this.setPolicy('web', { [this.spot]: spot, [this.onDemand]: onDemand }, merge(this.spec, more));
  }

  /** Runs workloads of one kind by these weights, until all of their pods are available. */
  async run(workloads: KubeObject | KubeObject[], weights = [0, 1]): Promise<void> {
    const all = [workloads].flat();
    const [{ kind, spec }] = all;
    this.spec = merge(this.spec, selecting(kind));
    await this.weigh(...weights);
    await this.api.createAll(all);
    await until('every pod to be available', async () =>
      (await this.api.list(kind)).every(({ spec, status }) => status.availableReplicas === spec.replicas),
    );
    this.fewestAvailable = this.trackFewestAvailable(spec.minReadySeconds);
  }

  async budget(spec: Json, app = 'web'): Promise<void> {
    await this.api.create(budget(app, app, spec));
    await until(
      'the budget to be counted',
      async () => (await this.api.get('PodDisruptionBudget', app)).status.currentHealthy,
    );
  }

  /** Gives the namespace a quota, called `tight`, that these pods use up. */
  async fillQuota(pods: number): Promise<void> {
    const hard = { pods: String(pods) };
    await this.api.create({
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { name: 'tight' },
      spec: { hard },
    });
    await this.api.patch('ResourceQuota', 'tight', { status: { hard, used: hard } }, '/status');
  }

  phase(phase: MovePhase): Promise<MoveStatus> {
    return until(`a move to be ${phase}`, async () =>
      (await this.status()).moves?.find((move) => move.phase === phase),
    );
  }

  /** Waits until no pod has a trace of a move, each has its controller, and the split is as wanted. */
  async expectSettled(split: number[], fewestAvailable: number): Promise<void> {
    const isMarked = (pod: V1Pod): boolean =>
      isReleased(pod) ||
      pod.metadata.annotations?.[MOVE] !== undefined ||
      pod.metadata.ownerReferences?.map(({ controller }) => controller).join() !== 'true';
    const read = () => [
      this.split(),
      namesOf(this.pods().filter((pod) => pod.metadata.labels?.app && isMarked(pod))),
    ];
    this.t.same(
      await this.untilPodsSteady('the split and the marked pods', read, [split, []]),
      [split, []],
      `settled at ${split.join('/')}`,
    );
    this.t.equal(this.fewestAvailable(), fewestAvailable, 'the fewest available pods');
  }

  async event(reason: string, pattern: RegExp): Promise<void> {
    const read = async () => (await this.events(reason)).find(({ message }) => pattern.test(message));
    this.t.ok(await until(`an Event ${reason} like ${pattern}`, read), `${reason}: ${pattern}`);
  }

  ownMetric(name: string, labels = ''): Promise<number> {
    return this.metric(`${name}{policy="${this.namespace}/web"${labels && `,${labels}`}`);
  }

  startExtender(...flags: string[]): Promise<void> {
    return this.host.startExtender(...flags);
  }

  scrape(): Promise<string> {
    return this.host.scrape();
  }

  runCommand(args: string[], namespace: string): Promise<string> {
    return this.host.runCommand(args, namespace);
  }
}
