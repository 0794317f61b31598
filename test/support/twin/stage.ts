/** One of the two clusters, and the record of how many pods each workload lacked. */
import type { Test } from 'tap';
import { Drought, NO_NODES } from '../drought.js';
import { isReady } from '../kubelet.js';
import { labelled, pod } from '../objects.js';
import { SimulatedPinningCluster } from '../simulated/cluster.js';
import { ControlLoop } from '../simulated/control-loop.js';
import { fakeRuntime } from '../runtime.js';
import type { Sample } from './excess.js';
import { act, type Step } from './script.js';
import { APPS, FIRST_SIZES, kindOf, manifests, POOL, setPolicies } from './workloads.js';

export const SCAN_MS = 2000;
export const BOOT_MS = 10_000;
// Each cluster is set up by then, so that both scripts start at the same point of the autoscaler's round.
const START_MS = 60_000;

export class Stage {
  readonly sizes = { ...FIRST_SIZES };
  readonly samples: Sample[] = [];
  readonly seen;
  private readonly pool: ControlLoop;
  private poolPods = 0;

  private constructor(
    t: Test,
    readonly cluster: SimulatedPinningCluster,
    readonly drought: Drought,
  ) {
    const { plane, kubelet } = cluster.shared;
    this.seen = cluster.trackPods();
    this.pool = new ControlLoop(fakeRuntime(t, plane.clock), plane.storage, () => this.fillPool());
    kubelet.observers.add(() => this.sample());
  }

  /** Without `placement`, neither the product nor a policy is installed. */
  static async open(t: Test, { source, placement }): Promise<Stage> {
    const cluster = await SimulatedPinningCluster.open(t, { ...NO_NODES, bare: !placement });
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
    else await this.cluster.scale(size, app, kindOf(app));
  }

  /** As a workflow engine starts a step for each one that has finished or been lost. */
  private async fillPool(): Promise<void> {
    for (let count = this.cluster.pods(POOL).length; count < this.sizes[POOL]; count++)
      await this.cluster.api.create(pod(`${POOL}-${this.poolPods++}`, labelled({ app: POOL })));
  }

  private sample(): void {
    const lackOf = (app) => Math.max(this.sizes[app] - this.cluster.pods(app).filter(isReady).length, 0);
    this.samples.push({ atMs: this.nowMs, lacks: Object.fromEntries(APPS.map((app) => [app, lackOf(app)])) });
  }
}
