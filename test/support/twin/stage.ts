/** One of the two clusters, and the record of how many pods each workload lacked. */
import type { Test } from 'tap';
import { Drought, NO_NODES } from '../drought.js';
import { labelled, pod } from '../objects.js';
import { SimulatedPinningCluster } from '../simulated/cluster.js';
import { ControlLoop } from '../simulated/control-loop.js';
import { fakeRuntime } from '../runtime.js';
import { type Sample, Sampler, type Span } from './judge.js';
import { act, type Step } from './script.js';
import { FIRST_SIZES, JOB, kindOf, manifests, POOL, setPolicies } from './workloads.js';

export const SCAN_MS = 2000;
export const BOOT_MS = 10_000;
// Each cluster is set up by then, so that both scripts start at the same point of the autoscaler's round.
const START_MS = 60_000;
// The Lease's 15 s, and the 2 s between a standby's looks at it: once to see its last renewal, and once to take it.
const HAND_OVER_MS = 19_000;

export class Stage {
  readonly sizes = { ...FIRST_SIZES };
  readonly samples: Sample[] = [];
  /** The times in which no replica could lead. */
  readonly leaderless: Span[] = [];
  /** The times in which a watch was broken. */
  readonly blind: Span[] = [];
  readonly seen;
  private readonly sampler: Sampler;
  private readonly pool: ControlLoop;
  private poolPods = 0;

  private constructor(
    t: Test,
    readonly cluster: SimulatedPinningCluster,
    readonly drought: Drought,
  ) {
    const { plane } = cluster.shared;
    this.sampler = new Sampler(plane.storage, this.sizes);
    this.seen = cluster.trackPods();
    this.pool = new ControlLoop(fakeRuntime(t, plane.clock), plane.storage, () => this.fillPool());
    plane.storage.listeners.add(
      ({ plural }) => /^(pods|nodes|replicasets|statefulsets|jobs)$/.test(plural) && this.sample(),
    );
  }

  /** Without `placement`, neither the product nor a policy is installed. */
  static async open(t: Test, { source, placement }): Promise<Stage> {
    const cluster = await SimulatedPinningCluster.open(t, {
      ...NO_NODES,
      bare: !placement,
      flags: ['--leader-elect'],
    });
    if (placement) await cluster.startReplica();
    const pods = () => [...cluster.shared.kubelet.pods.values()];
    const drought = Drought.withoutPolicy(t, cluster, { source, pods, scanMs: SCAN_MS, bootMs: BOOT_MS });
    if (placement) await setPolicies(cluster, placement);
    await cluster.pass(START_MS - cluster.shared.plane.clock.monotonic());
    await cluster.api.createAll(manifests());
    return new Stage(t, cluster, drought);
  }

  get nowMs(): number {
    return this.cluster.shared.plane.clock.monotonic() - START_MS;
  }

  async play(script: readonly Step[]): Promise<void> {
    for (const step of script) {
      await this.cluster.pass(Math.max(step.atMs - this.nowMs, 0));
      await act(this, step);
    }
  }

  /** A pool shrinks as its pods finish. */
  async resize(app: string, size: number): Promise<void> {
    this.sizes[app] = size;
    this.sample();
    if (app === POOL) this.pool.wakeAt(0);
    else if (app === JOB) await this.cluster.api.patch('Job', app, { spec: { parallelism: size } });
    else await this.cluster.scale(size, app, kindOf(app));
  }

  /** A new replica takes its place, as the standby. */
  async killLeader(): Promise<void> {
    const leader = this.cluster.replicas.find(({ isLeader }) => isLeader);
    if (!leader) return;
    this.leaderless.push([this.nowMs, this.nowMs + HAND_OVER_MS]);
    await leader.stop();
    void this.cluster.startReplica();
  }

  /** For every replica; but that of pods only for the leader, since no replica can lead without it. */
  breakWatch(plural: string, ms: number): void {
    const isOfPods = plural === 'pods';
    // Otherwise the standby's could be broken already.
    if (isOfPods && this.blind.some(([, untilMs]) => this.nowMs < untilMs + HAND_OVER_MS)) return;
    const replicas = this.cluster.replicas.filter((one) => (isOfPods ? one.isLeader : one.isRunning));
    for (const one of replicas) this.cluster.shared.plane.clock.after(ms, one.breakWatch(plural));
    this.blind.push([this.nowMs, this.nowMs + ms]);
    if (isOfPods) this.leaderless.push([this.nowMs, this.nowMs + HAND_OVER_MS]);
  }

  /** As a workflow engine starts a step for each one that has finished or been lost. */
  private async fillPool(): Promise<void> {
    for (let count = this.cluster.pods(POOL).length; count < this.sizes[POOL]; count++)
      await this.cluster.api.create(pod(`${POOL}-${this.poolPods++}`, labelled({ app: POOL })));
  }

  sample(): void {
    if (this.samples.at(-1)?.atMs === this.nowMs) this.samples.pop();
    this.samples.push(this.sampler.take(this.nowMs));
  }
}
