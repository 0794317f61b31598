/** Turns a request into a decision that can be relied on: catch up if need be, decide, and reserve the seat. */
import { setTimeout as sleep } from 'node:timers/promises';
import { decide, type Decision } from '../scheduling/decision.js';
import type { Question } from '../scheduling/eligibility.js';
import { mayBeStale } from '../scheduling/staleness.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { PodRequest } from './wire.js';

export interface Verdict {
  question: Question;
  decision: Decision;
}

// Well inside the scheduler's timeout of 5 s.
const CATCH_UP_MS = 3000;
const POLL_MS = 2;
// The scheduler handles one pod at a time, so every wait delays unrelated pods. After a wait that was in vain
// nobody waits for this long; doubtful pods are refused at once and woken when the view has caught up.
const REST_MS = 30_000;

export class SeatAllocator {
  private restUntil = 0;

  constructor(
    readonly state: ClusterState,
    private readonly catchUpMs = CATCH_UP_MS,
  ) {}

  /** Decides on the view as it is, and changes nothing. */
  consult({ pod, labels, nodeNames }: PodRequest, dryRun: boolean, trusted = true): Verdict {
    const question = {
      pod,
      labels,
      attempt: !dryRun && this.state.reservations.canHold(pod),
      now: Date.now(),
    };
    return { question, decision: decide(this.state, question, nodeNames, trusted) };
  }

  /** For a real attempt, also reserves the seat. Nothing is awaited between the last decision and that. */
  async commit(request: PodRequest, dryRun: boolean, verb: 'filter' | 'preempt'): Promise<Verdict> {
    const { state } = this;
    const { pod, nodeNames } = request;
    if (dryRun || !state.reservations.canHold(pod)) return this.consult(request, true);
    state.restartHold.accountFor(pod);
    // The scheduler tries a nominated node alone first, which says nothing of room elsewhere.
    const wholeOffer =
      verb === 'preempt' || nodeNames.length !== 1 || nodeNames[0] !== pod.unbound?.nominatedNode;

    const deadline = Date.now() < this.restUntil ? 0 : Date.now() + this.catchUpMs;
    let verdict = this.consult(request, false, wholeOffer);
    while (verdict.question.attempt && mayBeStale(state, pod, verdict.decision)) {
      if (Date.now() >= deadline) {
        if (deadline > 0) this.restUntil = Date.now() + REST_MS;
        verdict = this.consult(request, false, false);
        break;
      }
      await sleep(POLL_MS);
      verdict = this.consult(request, false, wholeOffer);
    }
    if (verdict.question.attempt) this.reserve(verdict, verb);
    return verdict;
  }

  private reserve({ question: { pod, now }, decision }: Verdict, verb: 'filter' | 'preempt'): void {
    const { reservations } = this.state;
    if ('offer' in decision) {
      const [slot] = decision.eligible[0] ? decision.offer.slotsOf(decision.eligible[0].entry) : [];
      const revision = decision.assessment.revision.uid;
      if (slot)
        return reservations.reserve(pod.uid, {
          revision,
          group: slot.group,
          byPreemption: verb === 'preempt',
          at: now,
        });
      // Its victims are still terminating. Were the seat freed, a sibling would preempt for it a second time.
      if (verb === 'filter' && pod.unbound?.nominatedNode && reservations.of(pod.uid)?.byPreemption) return;
    }
    reservations.release(pod.uid);
  }
}
