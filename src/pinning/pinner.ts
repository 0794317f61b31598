/**
 * Gives each gated pod a seat, and lifts its gate with one patch. Pod events come in order, so by the time a pod is
 * seen, so is the end of the pod that it replaces.
 */
import { isDeepStrictEqual } from 'node:util';
import type { ApiRequest } from '../kube/client.js';
import { WorkQueue } from '../kube/work-queue.js';
import type { Context } from '../leader/context.js';
import { onCurrent } from '../leader/queues.js';
import type { StatusField } from '../leader/status-field.js';
import type { GatedPod } from '../objects/gated-pod.js';
import { type PodRecord, revisionUidOf } from '../objects/pod.js';
import { COST_BASE, freeSeat, seatAnnotations } from '../seats/seating.js';
import type { Outlook } from '../shortages/outlook.js';
import { withPin } from '../split/pod-forms.js';
import { MomentaryChooser, PinChooser, type PinOption, type PinQuery } from './chooser.js';
import { decideGate, PATIENCE_MS } from './gate-decision.js';
import { type Attempts, GateLifter } from './gate-lifter.js';
import { Losses } from './losses.js';
import { Misproposed } from './misproposed.js';
import { pinRequest } from './patches.js';
import { UnpinnedRevisions } from './unpinned-revisions.js';

// Revisions take turns, so that neither a burst nor a slow admission webhook holds up other workloads.
const PODS_IN_A_TURN = 16;
const REVISIONS_AT_ONCE = 16;
const SETTLE_MS = 100;
// The replica that gated a pod may have seen its policy or its volumes a moment before we do.
const GRACE_MS = 1000;

interface Progress extends Attempts {
  /** On the monotonic clock. */
  seenAt: number;
}

export class Pinner {
  private readonly progress = new Map<string, Progress>();
  private readonly queue: WorkQueue;
  private readonly losses: Losses;
  private readonly unpinned: UnpinnedRevisions;
  private readonly lifter: GateLifter;
  private readonly misproposed: Misproposed;
  private readonly chooser: MomentaryChooser;
  /** The pods of the revision whose turn it is, once they are needed. */
  private siblings: { seats: Set<number | undefined>; haveOldCosts: boolean } | undefined;

  constructor(
    private readonly context: Context,
    private readonly tried: StatusField<'shortages'>,
    outlook: Outlook,
  ) {
    const { state, signal } = context;
    this.losses = new Losses(context);
    this.unpinned = new UnpinnedRevisions(context);
    this.lifter = new GateLifter(context, this.unpinned);
    this.misproposed = new Misproposed(context);
    this.chooser = new MomentaryChooser(context.clock, () => new PinChooser(state, outlook));
    const options = { name: 'pin', perSecond: Infinity, concurrency: REVISIONS_AT_ONCE };
    this.queue = new WorkQueue(context, options, (owner) => this.takeTurn(owner));
    const check = (owner: string): void => {
      if (this.progress.size > 0 && state.podIndex.unbound.get(owner).size > 0)
        this.queue.add(owner, SETTLE_MS);
    };
    const checkAll = (): void => {
      for (const owner of state.podIndex.unbound.keys()) this.queue.add(owner);
    };
    const afterEdit = (): void => {
      this.chooser.reset();
      // The edit may be the answer to a refusal.
      for (const progress of this.progress.values()) progress.retry = undefined;
      if (this.progress.size > 0) checkAll();
    };

    state.pods.changes.add((pod, _, after) => {
      const { uid, owner } = pod;
      if (after?.unbound?.toPin && after.life === 'active') return this.queue.add(owner?.uid ?? '');
      this.progress.delete(uid);
      if (after?.life !== 'active' || pod.release) check(revisionUidOf(pod) ?? '');
    }, signal);
    state.workloads.changes.add((changed, before) => {
      for (const { uid } of state.workloads.revisionsOf(changed)) {
        if (before) check(uid);
        else if (state.podIndex.unbound.get(uid).size > 0) this.queue.add(uid);
      }
    }, signal);
    state.resolver.changes.add(afterEdit, signal);
    state.groups.changes.add((_, before, after) => {
      if (!isDeepStrictEqual(before?.spec, after?.spec)) afterEdit();
    }, signal);
    for (const { changes } of [state.claims, state.volumes, state.membership])
      changes.add(() => this.progress.size > 0 && [...state.podIndex.unbound.keys()].forEach(check), signal);
    onCurrent(context, checkAll);
    checkAll();
  }

  private async takeTurn(owner: string): Promise<void> {
    const { state, clock } = this.context;
    const now = clock.monotonic();
    const writes: Promise<void>[] = [];
    this.siblings = undefined;
    const checkAt = (time = Infinity): void => void (time < Infinity && this.queue.add(owner, time - now));
    for (const pod of state.podIndex.unbound.get(owner)) {
      const toPin = pod.unbound?.toPin;
      if (!toPin) continue;
      if (writes.length === PODS_IN_A_TURN) {
        checkAt(now);
        break;
      }
      const progress = this.progress.get(pod.uid) ?? { seenAt: now, failures: 0 };
      this.progress.set(pod.uid, progress);
      const { seenAt, retry } = progress;
      if (retry && now < retry.at && (retry.version ?? pod.version) === pod.version) checkAt(retry.at);
      else if (state.sync !== 'current' && now < seenAt + PATIENCE_MS) checkAt(seenAt + PATIENCE_MS);
      else {
        const next = this.advance(pod, toPin, progress, now);
        if (next instanceof Promise) writes.push(next.then(() => this.retryLater(pod, progress)));
        else checkAt(next);
      }
    }
    // A failure of the API server, unlike the refusal of one pod, makes the whole revision back off.
    for (const result of await Promise.allSettled(writes))
      if (result.status === 'rejected') throw result.reason;
  }

  private retryLater({ uid, owner }: PodRecord, { retry }: Progress): void {
    if (retry && this.progress.has(uid))
      this.queue.add(owner?.uid ?? '', retry.at - this.context.clock.monotonic());
  }

  /** Returns the write that it started, or else when to look at the pod again. Times are on the monotonic clock. */
  private advance(
    pod: PodRecord,
    toPin: GatedPod,
    progress: Progress,
    now: number,
  ): Promise<void> | number | undefined {
    const { state, clock, notes } = this.context;
    const chooser = this.chooser.current();
    const decision = decideGate(state, chooser, {
      pod,
      now: clock.now(),
      waitedMs: now - progress.seenAt,
      triedIn: (policy) => this.tried.of(policy),
      isExpected: (governed, code) => this.unpinned.isExpected(governed, code),
      isUrgent: this.losses.isUrgent(pod),
      isReplacingInVain: this.misproposed.isInVain(pod.owner?.uid),
    });
    if (decision.action === 'pin') {
      const { query, option, isForced } = decision;
      chooser.book(query, option);
      this.misproposed.note(query.revision.uid, !isForced);
      return this.lifter.pin(query, option.pin, this.reserve(toPin, query, option), progress);
    }

    state.reservations.release(pod.uid);
    const { why } = decision;
    if (decision.action === 'letGo') return this.lifter.ungate(pod, why, decision.governed, progress);
    if (now < progress.seenAt + GRACE_MS) return progress.seenAt + GRACE_MS;
    if (decision.action === 'replace') {
      progress.retry = { at: now + GRACE_MS };
      return this.misproposed.replace(decision.governed, pod, why);
    }
    if (decision.action === 'ungate') return this.lifter.ungate(pod, why, undefined, progress);
    // A pod that waits for another controller would do so without us.
    if (why.code !== 'PinnedLast') notes.onPod(pod, 'PodsGated', why);
    return now + (decision.forMs ?? Infinity);
  }

  /** The seat stays reserved while its pin is refused. Otherwise every other pod would be sent to it, and refused. */
  private reserve(toPin: GatedPod, query: PinQuery, { entry, pin }: PinOption): (() => ApiRequest)[] {
    const { podIndex, reservations, workloads } = this.context.state;
    const { pod, revision, occupancy, now } = query;
    const seatOf = (one: PodRecord): number | undefined =>
      one.unbound?.toPin ? reservations.of(one.uid)?.pin?.seat : one.seat;
    if (!this.siblings) {
      const pods = revision.adapter.usesDeletionCost ? [...podIndex.byOwner.get(revision.uid)] : [];
      this.siblings = {
        seats: new Set(pods.map(seatOf)),
        haveOldCosts: pods.some(({ hasOldCost }) => hasOldCost),
      };
    }
    const { seats: held, haveOldCosts } = this.siblings;
    held.delete(seatOf(pod));
    const seat = freeSeat((taken) => occupancy.seats.next(entry, taken), occupancy.taken[entry] ?? 0, held);
    held.add(seat);
    reservations.reserve(pod.uid, {
      revision: revision.uid,
      group: pin.groups[0] ?? '',
      domain: pin.domain,
      byPreemption: false,
      at: this.context.clock.monotonic(),
      pin: { hash: pin.hash, seat, requirements: withPin(pod, pin).requirements },
    });
    const hasCost = revision.adapter.usesDeletionCost && pod.foreignCost === undefined && seat < COST_BASE;
    // Among costs of 0.1.0, only their rewriter can tell which base keeps the order.
    const costs = hasCost && !haveOldCosts ? [seatAnnotations(seat)] : [];
    const { selector } = workloads.get(pod.controller?.uid) ?? {};
    // Where admission refuses the deletion cost, the pin does without.
    return [...costs, {}].map(
      (annotations) => () => pinRequest(toPin, { pod, pin, selector, annotations, now }),
    );
  }
}
