/**
 * Reservations die with the process, but the binds that they stood for may still be queued in the scheduler.
 * So a revision is held while any other pod of it that was unbound at our start is unaccounted for.
 */
import type { Clock } from '../kube/clock.js';
import type { PodRecord } from '../objects/pod.js';
import { adapterFor } from '../workloads/kinds.js';
import { Listeners } from './listeners.js';
import type { Store } from './store.js';

/**
 * A queue of binds drains steadily and in order, so whatever is ahead of ours was unbound at our start too, whoever owns it.
 * When no such pod has been bound for this long, none is queued.
 */
export const QUIET_MS = 30_000;

export class RestartHold {
  readonly releases = new Listeners<[revision: string]>();
  private readonly unaccounted = new Map<string, Set<string>>();
  private readonly unboundAtStart = new Set<string>();
  private cancelQuiet: (() => void) | undefined;

  constructor(
    pods: Store<PodRecord>,
    private readonly clock: Clock,
    private readonly stateIsCurrent: () => boolean,
  ) {
    pods.changes.add((pod, _, after) => {
      if (!pod.node && after?.life === 'active') return;
      this.accountFor(pod);
      if (this.unboundAtStart.delete(pod.uid) && pod.node) this.restartQuiet();
    });
  }

  begin(unbound: readonly PodRecord[]): void {
    for (const pod of unbound) {
      this.unboundAtStart.add(pod.uid);
      const adapter = adapterFor(pod.owner);
      // A pod with a pin or a fixed seat takes that seat whatever became of its reservation.
      if (!pod.owner || !adapter?.ownsPods || adapter.fixedSeat || pod.pin || pod.unbound?.gated) continue;
      const siblings = this.unaccounted.get(pod.owner.uid) ?? new Set<string>();
      this.unaccounted.set(pod.owner.uid, siblings.add(pod.uid));
    }
    this.restartQuiet();
  }

  holds(revision: string): boolean {
    return this.unaccounted.has(revision);
  }

  /** The pod is bound, gone, or being asked about, so no bind of it is queued. */
  accountFor({ uid, owner }: PodRecord): void {
    const unaccounted = owner && this.unaccounted.get(owner.uid);
    if (owner && unaccounted?.delete(uid) && unaccounted.size === 0) this.release(owner.uid);
  }

  private release(revision: string): void {
    this.unaccounted.delete(revision);
    this.releases.notify(revision);
  }

  private restartQuiet(): void {
    this.cancelQuiet?.();
    this.cancelQuiet = this.clock.after(QUIET_MS, () => {
      // A broken watch shows no binds.
      if (!this.stateIsCurrent()) return this.restartQuiet();
      this.unboundAtStart.clear();
      this.unaccounted.forEach((_, revision) => this.release(revision));
    });
  }
}
