/**
 * Ordering a ReplicaSet's deletion costs by node takes up to one more write for each pod, and the split does not depend on
 * it. So that waits while many pods are being bound, when the API server is busiest and the next pod would undo the order.
 */
import type { Clock } from '../kube/clock.js';

// A burst is at least so many binds, with no pause of this length.
const LEAST_BINDS = 100;
const QUIET_MS = 5000;
// A large cluster is never quiet. A HorizontalPodAutoscaler waits five minutes before it scales down.
const LONGEST_MS = 3 * 60_000;

export class Burst {
  /** On the monotonic clock. */
  private began = -Infinity;
  private lastBind = -Infinity;
  private binds = 0;
  private readonly deferred = new Set<string>();

  /** `onEnd` hears of each ReplicaSet that was deferred. */
  constructor(
    private readonly clock: Clock,
    private readonly onEnd: (replicaSet: string) => void,
  ) {}

  private get leftMs(): number {
    return Math.min(this.lastBind + QUIET_MS, this.began + LONGEST_MS) - this.clock.monotonic();
  }

  noteBind(): void {
    const now = this.clock.monotonic();
    if (now >= this.lastBind + QUIET_MS) [this.began, this.binds] = [now, 0];
    this.binds++;
    this.lastBind = now;
  }

  defers(replicaSet: string): boolean {
    if (this.binds < LEAST_BINDS || this.leftMs <= 0) return false;
    if (this.deferred.size === 0) this.endWhenOver();
    this.deferred.add(replicaSet);
    return true;
  }

  private endWhenOver(): void {
    if (this.leftMs > 0) return void this.clock.after(this.leftMs, () => this.endWhenOver());
    for (const replicaSet of this.deferred) this.onEnd(replicaSet);
    this.deferred.clear();
  }
}
