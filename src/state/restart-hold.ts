/**
 * Reservations die with the process, but the binds that they stood for may still be queued in the scheduler.
 * So a revision is held while any other pod of it that was unbound at our start is unaccounted for.
 */
import type { PodRecord } from '../objects/pod.js';
import { adapterFor } from '../workloads/kinds.js';
import { Listeners } from './listeners.js';
import type { Store } from './store.js';

/** A queue of binds drains steadily. When none of these pods has been bound for this long, none is queued. */
export const QUIET_MS = 30_000;

export class RestartHold {
  readonly releases = new Listeners<[revision: string]>();
  private readonly suspects = new Map<string, Set<string>>();
  private quiet: NodeJS.Timeout | undefined;

  constructor(pods: Store<PodRecord>) {
    pods.changes.add((pod, _, after) => {
      if ((pod.node || after?.life !== 'active') && this.accountFor(pod) && pod.node) this.restartQuiet();
    });
  }

  begin(unbound: readonly PodRecord[]): void {
    for (const pod of unbound) {
      const adapter = adapterFor(pod.owner);
      // A pod with a fixed seat takes that seat whatever became of its reservation.
      if (!pod.owner || !adapter?.ownsPods || adapter.fixedSeat || pod.unbound?.gated) continue;
      this.suspects.set(pod.owner.uid, (this.suspects.get(pod.owner.uid) ?? new Set<string>()).add(pod.uid));
    }
    this.restartQuiet();
  }

  holds(revision: string): boolean {
    return this.suspects.has(revision);
  }

  /** The pod is bound, gone, or being asked about, so no bind of it is queued. Returns whether it was in doubt. */
  accountFor({ uid, owner }: PodRecord): boolean {
    const suspects = owner && this.suspects.get(owner.uid);
    if (!owner || !suspects?.delete(uid)) return false;
    if (suspects.size === 0) this.release(owner.uid);
    return true;
  }

  private release(revision: string): void {
    this.suspects.delete(revision);
    this.releases.notify(revision);
  }

  private restartQuiet(): void {
    clearTimeout(this.quiet);
    this.quiet = setTimeout(
      () => this.suspects.forEach((_, revision) => this.release(revision)),
      QUIET_MS,
    ).unref();
  }
}
