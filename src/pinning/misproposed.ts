/** Replaces gated pods that were made with the values of an entry which has no seat for them. They have never run. */
import type { Context } from '../leader/context.js';
import { evict, STALE } from '../leader/eviction.js';
import type { PodRecord } from '../objects/pod.js';
import type { Reason } from '../reasons/reason.js';
import type { Governed } from '../split/governed.js';
import { announceReplaced } from './replacer.js';

// A webhook whose watch is broken makes the same mistake each time, and the right to evict may be missing.
const GIVE_UP_MS = 10_000;
const FORGET_MS = 30_000;

export class Misproposed {
  /** By revision, the mistakes since the last proposal that was right. Times are on the monotonic clock. */
  private readonly streaks = new Map<string, { first: number; last: number }>();

  constructor(private readonly context: Context) {
    context.state.workloads.changes.add(
      ({ uid }, _, after) => after ?? this.streaks.delete(uid),
      context.signal,
    );
  }

  /** Whether replacing the revision's pods has been in vain, so that they should run where their values suit. */
  isInVain(revision = ''): boolean {
    const { first = Infinity, last = 0 } = this.streaks.get(revision) ?? {};
    const now = this.context.clock.monotonic();
    return now >= first + GIVE_UP_MS && now < last + FORGET_MS;
  }

  note(revision: string, wasRight: boolean): void {
    const now = this.context.clock.monotonic();
    const known = this.streaks.get(revision);
    if (wasRight) this.streaks.delete(revision);
    else
      this.streaks.set(revision, {
        first: known && now < known.last + FORGET_MS ? known.first : now,
        last: now,
      });
  }

  async replace({ policy, revision }: Governed, pod: PodRecord, why: Reason): Promise<void> {
    this.note(revision.uid, false);
    const refusal = await evict(this.context, pod, false);
    if (!refusal) announceReplaced(this.context, policy, pod, why);
    else if (refusal !== STALE) this.context.notes.onPod(pod, 'ReplacementRefused', refusal);
  }
}
