/**
 * Which of a revision's pinned pods to replace. A pin cannot be loosened, so a pod that the scheduler has refused
 * gets another pin only by being replaced. Such a pod has never run.
 */
import type { Shortage } from '../api/policy-status.js';
import { Capacity } from '../capacity/capacity.js';
import { doubled } from '../kube/backoff.js';
import { compareText, timestamp } from '../kube/text.js';
import { nameIn } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import type { Reason } from '../reasons/reason.js';
import { affinityBefore } from '../seats/pins.js';
import { templateFor } from '../split/admitted-template.js';
import { type Governed, governedBy } from '../split/governed.js';
import { entryOf, isStray, NO_ENTRY, occupancyOf, straysOf } from '../split/occupancy.js';
import { changeRequirements, replacementOf } from '../split/pod-forms.js';
import type { ClusterState } from '../state/cluster-state.js';
import { addTo } from '../state/counter.js';
import type { Revision } from '../state/workload-index.js';
import type { PinChooser, PinOption, PinQuery } from './chooser.js';

const FIRST_BACKOFF_MS = 5 * 60_000;
const LONGEST_BACKOFF_MS = 60 * 60_000;
// Replacements that have not come by then, as under a quota, try their own entry afresh.
const UNREPLACED_MS = 2 * 60_000;

export interface ReviewQuery {
  revision: Revision;
  shortage: Shortage | undefined;
  /** When the scheduler first refused a pod, in milliseconds since the epoch. */
  refusedSince: (pod: PodRecord) => number;
  now: number;
}

export interface PinReview {
  /** Each pod to evict, with the reason. */
  evictions: Map<PodRecord, Reason>;
  /** As it now stands; undefined when nothing needs remembering. */
  shortage: Shortage | undefined;
  /** When the next pod will have waited long enough. */
  checkAt: number;
}

/** A pod with a nominated node is waiting for its victims to leave. */
export function isRefusedPin({ pin, unbound }: PodRecord): boolean {
  return Boolean(pin && unbound?.pinHash && unbound.refusal !== undefined && !unbound.nominatedNode);
}

/** The shortage, less what has ended by itself. */
function remainderOf(state: ClusterState, { revision, shortage, now }: ReviewQuery): Shortage | undefined {
  if (!shortage) return undefined;
  const unbound = [...state.podIndex.unbound.get(revision.uid)];
  const replaced =
    unbound.length === 0 && state.podIndex.byOwner.get(revision.uid).size >= revision.owner.replicas;
  const givenUp = !unbound.some(({ pin }) => pin) && now > Date.parse(shortage.updatedAt) + UNREPLACED_MS;
  if (replaced || givenUp) return undefined;
  const { retryAt, ...rest } = shortage;
  return retryAt && now >= Date.parse(retryAt) ? { ...rest, tried: [] } : shortage;
}

class Reviewer implements PinReview {
  readonly evictions = new Map<PodRecord, Reason>();
  checkAt = Infinity;
  /** What the evictions so far, and their replacements, will do to each entry's count. */
  private readonly shifts = new Map<number, number>();
  /** As they will be after those evictions. */
  private readonly strays: number[] | undefined;

  constructor(
    private readonly chooser: PinChooser,
    private readonly governed: Governed,
    private readonly asked: ReviewQuery,
    public shortage: Shortage | undefined,
  ) {
    this.strays = straysOf(governed);
  }

  review(pods: readonly PodRecord[]): void {
    // All shortages are noted first, so that no pod is sent where a sibling has just waited in vain.
    const capacity = new Capacity(this.governed.state);
    const overdue = new Set(pods.filter((pod) => this.noteIfOverdue(pod, capacity)));
    for (const pod of pods) this.judge(pod, overdue.has(pod));
  }

  private optionsFor(pod: PodRecord): { query: PinQuery; options: PinOption[]; own: PinOption | undefined } {
    const { chooser, governed } = this;
    const { state, policy, compiled, revision } = governed;
    const isOwn = ({ hash }: { hash: string }): boolean => hash === pod.unbound?.pinHash;
    const entry = compiled.entries[entryOf(state, compiled, pod)];
    const [narrowing, whole] = [true, false].map(
      (ownTerms) => entry && chooser.pinsOf(entry, ownTerms).find(isOwn),
    );
    // The pod tells its own terms better than the template does: another webhook may have added them, and a
    // StatefulSet's partition keeps an older template. The hash of a pin that is still current says which they are.
    const fromTemplate = replacementOf(state, revision, pod);
    const affinity = narrowing && affinityBefore(pod.requirements.affinity ?? [], narrowing);
    const replacement = narrowing || whole ? changeRequirements(fromTemplate, { affinity }) : fromTemplate;
    const rules = state.fit.rulesFor(policy, templateFor(revision, replacement.requirements));
    const narrowed = { ...governed, compiled: rules ?? compiled };
    const present = occupancyOf(narrowed, pod, this.strays);
    const taken = present.taken.map((pods, entry) => pods + (this.shifts.get(entry) ?? 0));
    const query = {
      ...narrowed,
      pod: replacement,
      hasOwnTerms: Boolean(narrowing ?? replacement.requirements.affinity?.length),
      occupancy: { ...present, taken },
      now: this.asked.now,
    };
    const options = (rules && chooser.optionsFor(query)) ?? [];
    return { query, options, own: options.find(({ pin }) => isOwn(pin)) };
  }

  private noteIfOverdue(pod: PodRecord, capacity: Capacity): boolean {
    const { now, refusedSince } = this.asked;
    const { policy, compiled, revision } = this.governed;
    const dueAt = refusedSince(pod) + compiled.pinnedWaitMs;
    if (now < dueAt) {
      this.checkAt = Math.min(this.checkAt, dueAt);
      return false;
    }
    const { options, own } = this.optionsFor(pod);
    if (!own || options.length === 1) return false;
    const { groups, hash } = own.pin;
    const full = typeof capacity.find(compiled, own.entry, pod) === 'string';
    const tried = this.shortage?.tried ?? [];
    // Once the scheduler has refused room that we saw, our view of room is not trusted again in this round.
    if (tried.some((one) => one.pinHash === hash && (full || !one.full))) return true;
    this.shortage = {
      failures: 0,
      ...this.shortage,
      workload: nameIn(policy, revision.workload),
      revisionUID: revision.uid,
      updatedAt: timestamp(now),
      tried: [
        ...tried.filter(({ pinHash }) => pinHash !== hash),
        { nodeGroupNames: [...groups], pinHash: hash, full },
      ],
    };
    return true;
  }

  private judge(pod: PodRecord, overdue: boolean): void {
    const { query, options, own } = this.optionsFor(pod);
    const left = overdue ? options.filter((option) => option !== own) : options;
    const best = own && !own.spills && !overdue ? own : this.chooser.best(query, left, this.shortage);
    const { pin = [] } = pod;
    if (!own) return this.evict(pod, query, best ?? options[0], { code: 'PinOutdated', pin });
    if (!best) return overdue ? this.backOff() : undefined;
    const other = best.pin.groups;
    const wasTried = this.shortage?.tried.some(({ pinHash }) => pinHash === best.pin.hash);
    if (overdue) this.evict(pod, query, best, { code: 'PinGotNoNode', pin, other });
    else if (own.spills && !best.spills && !wasTried)
      this.evict(pod, query, best, { code: 'SeatVacant', pin, other });
  }

  private evict(pod: PodRecord, query: PinQuery, next: PinOption | undefined, why: Reason): void {
    this.evictions.set(pod, why);
    const { seats, fixedSeat } = query.occupancy;
    const shift = (entry: number, by: number): void => {
      addTo(this.shifts, entry, by);
      if (this.strays && isStray(seats, entry, fixedSeat))
        this.strays[entry] = (this.strays[entry] ?? 0) + by;
    };
    shift(entryOf(query.state, query.compiled, pod), -1);
    shift(next?.entry ?? NO_ENTRY, 1);
    if (next) this.chooser.book(query, next);
  }

  private backOff(): void {
    if (!this.shortage || this.shortage.retryAt) return;
    const { failures } = this.shortage;
    const retryAt = this.asked.now + doubled(FIRST_BACKOFF_MS, failures, LONGEST_BACKOFF_MS);
    this.shortage = { ...this.shortage, failures: failures + 1, retryAt: timestamp(retryAt) };
  }
}

export function reviewPins(state: ClusterState, chooser: PinChooser, query: ReviewQuery): PinReview {
  const { revision } = query;
  const { uid, owner, orphaned, workload } = revision;
  const shortage = remainderOf(state, query);
  const unchanged = { evictions: new Map<PodRecord, Reason>(), shortage, checkAt: Infinity };
  // A ReplicaSet with too many pods is about to remove these, or has grown since we saw it. A StatefulSet
  // may remove none until these run.
  const hasTooMany = !revision.adapter.fixedSeat && state.podIndex.byOwner.get(uid).size > owner.replicas;
  if (orphaned || owner.terminating || hasTooMany || revision.adapter.runsToCompletion) return unchanged;

  // The last seats first, and in the same order each time, so that a repeated review names the same pods.
  const pods = [...state.podIndex.unbound.get(uid)]
    .filter(isRefusedPin)
    .sort((a, b) => (b.seat ?? 0) - (a.seat ?? 0) || compareText(a.uid, b.uid));
  const policy = state.resolver.policyFor(workload);
  if (policy && !policy.compiled) return unchanged;
  const governed =
    policy?.compiled &&
    governedBy(state, policy, state.fit.rulesFor(policy, owner.template) ?? policy.compiled, revision);
  if (governed?.placing !== 'Pinned') {
    const evictions = new Map<PodRecord, Reason>(pods.map((pod) => [pod, { code: 'NoLongerPinned' }]));
    return { ...unchanged, evictions, shortage: undefined };
  }
  const reviewer = new Reviewer(chooser, governed, query, shortage);
  reviewer.review(pods);
  return reviewer;
}
