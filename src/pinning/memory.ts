/** What the leader knows of each waiting pod, and does not store. Times are on the monotonic clock. */
import type { Context } from '../leader/context.js';
import type { PodRecord } from '../objects/pod.js';
import type { Reason } from '../reasons/reason.js';
import type { Progress, Replacing } from './view.js';

// A webhook whose watch is broken makes the same mistake each time, and the right to evict may be missing.
const MISPROPOSED_MS = 10_000;
const FORGET_MS = 30_000;

export interface Attempts {
  /** When it was first seen gated, or else refused. */
  since: number;
  /** When its last other gate was lifted. */
  dueSince?: number;
  failures: number;
  /** Since when its patches have been refused, and since when it has been stuck. */
  refusedSince?: number;
  stuckSince?: number;
  stuck?: Reason;
  /** No patch is sent before `at`, unless the last was out of date for a `version` that has been superseded. */
  retry?: { at: number; version?: bigint };
  /** Set while its eviction is under way. */
  leaving?: Replacing;
  /** After an eviction that was refused, the next is not tried before this. */
  evictAt?: number;
}

const gatesOf = (pod: PodRecord | undefined): number =>
  pod?.unbound?.toPin?.spec.schedulingGates?.length ?? 0;

export class Memory {
  /** By UID. A pod starts afresh when its gate is lifted. */
  private readonly pods = new Map<string, Attempts>();
  /** By revision, the wrong proposals since the last that was right. */
  private readonly streaks = new Map<string, { first: number; last: number }>();
  /** By revision, until when its refused pods are not looked at. */
  private readonly rests = new Map<string, number>();

  constructor(private readonly context: Context) {
    const { state, clock, signal } = context;
    state.pods.changes.add((pod, before, after) => {
      const wasUngated = before?.unbound?.toPin && !after?.unbound?.toPin;
      if (!after?.unbound || after.life !== 'active' || wasUngated) this.pods.delete(pod.uid);
      else if (gatesOf(pod) < gatesOf(before)) this.of(pod).dueSince = clock.monotonic();
      // The status of a pod that had a gate does not tell when the scheduler refused it.
      else if (
        pod.pin &&
        before?.unbound &&
        before.unbound.refusal === undefined &&
        after.unbound.refusal !== undefined
      )
        if (!this.pods.has(pod.uid)) this.pods.set(pod.uid, { since: clock.monotonic(), failures: 0 });
    }, signal);
    state.workloads.changes.add(
      ({ uid }, _, after) => after ?? [this.streaks, this.rests].map((one) => one.delete(uid)),
      signal,
    );
  }

  of({ uid, unbound }: PodRecord): Attempts {
    const known = this.pods.get(uid);
    if (known) return known;
    const { clock } = this.context;
    const waitedMs = unbound?.refusal === undefined ? 0 : Math.max(clock.now() - unbound.refusedSince, 0);
    const attempts = { since: clock.monotonic() - waitedMs, failures: 0 };
    this.pods.set(uid, attempts);
    return attempts;
  }

  progressOf(pod: PodRecord): Progress {
    const now = this.context.clock.monotonic();
    const { since, dueSince, retry, stuck, leaving } = this.of(pod);
    const isBackingOff = retry && now < retry.at && (retry.version ?? pod.version) === pod.version;
    const retryInMs = isBackingOff ? retry.at - now : undefined;
    const dueMs =
      dueSince === undefined ? this.context.clock.now() - (pod.created ?? 0) * 1000 : now - dueSince;
    return { waitedMs: now - since, dueMs, retryInMs, stuck, isLeaving: leaving !== undefined };
  }

  /** An edit of a policy or a group may be the answer to a refusal. */
  endBackOffs(): void {
    for (const attempts of this.pods.values()) attempts.retry = attempts.evictAt = undefined;
  }

  rest(revision: string, ms: number): void {
    this.rests.set(revision, this.context.clock.monotonic() + ms);
  }

  restMsOf(revision: string): number {
    return (this.rests.get(revision) ?? -Infinity) - this.context.clock.monotonic();
  }

  isMisproposed(revision: string): boolean {
    const { first = Infinity, last = 0 } = this.streaks.get(revision) ?? {};
    const now = this.context.clock.monotonic();
    return now >= first + MISPROPOSED_MS && now < last + FORGET_MS;
  }

  noteProposal(revision: string, wasRight: boolean): void {
    if (wasRight) return void this.streaks.delete(revision);
    const now = this.context.clock.monotonic();
    const known = this.streaks.get(revision);
    this.streaks.set(revision, {
      first: known && now < known.last + FORGET_MS ? known.first : now,
      last: now,
    });
  }
}
