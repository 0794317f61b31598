/** Decides for a pod and reserves its seat. If the state may be too old to refuse the pod on, it waits for it first. */
import type { Clock } from '../kube/clock.js';
import type { Query } from '../split/eligibility.js';
import type { ClusterState } from '../state/cluster-state.js';
import { decide, type Decision } from './decision.js';
import { Staleness } from './staleness.js';

export interface SeatRequest extends Omit<Query, 'now'> {
  nodeNames: readonly string[];
}

// Well inside the scheduler's timeout of 5 s.
const CATCH_UP_MS = 3000;
const POLL_MS = 2;
// The scheduler handles one pod at a time, so every wait delays unrelated pods. After a wait that was in vain
// nobody waits for this long; such pods are refused at once, and requeued when the state has caught up.
const REST_MS = 30_000;

export class SeatAllocator {
  private readonly staleness: Staleness;
  private restUntil = 0;

  constructor(
    private readonly state: ClusterState,
    private readonly clock: Clock,
  ) {
    this.staleness = new Staleness(state, clock);
  }

  /** Decides on the state as it is, and changes nothing. */
  decide(request: SeatRequest, trusted = true): Decision {
    // The pod may have been bound or deleted while its request waited.
    const attempt = request.attempt && this.state.reservations.canReserve(request.pod);
    return decide(this.state, { ...request, attempt, now: this.clock.now() }, request.nodeNames, trusted);
  }

  /** For an attempt, also reserves the seat. Nothing is awaited between the last decision and that. */
  async allocate(request: SeatRequest): Promise<Decision> {
    const { pod, nodeNames, attempt, preemption } = request;
    if (!attempt) return this.decide(request);
    this.state.restartHold.accountFor(this.state.pods.get(pod.uid) ?? pod);
    // The scheduler tries a nominated node alone first, which says nothing of room elsewhere.
    const hasAllNodes =
      preemption !== undefined || nodeNames.length !== 1 || nodeNames[0] !== pod.unbound?.nominatedNode;

    const began = this.clock.monotonic();
    const deadline = began < this.restUntil ? 0 : began + CATCH_UP_MS;
    let decision = this.decide(request, hasAllNodes);
    while (decision.query.attempt && this.staleness.mayBeStale(decision)) {
      if (this.clock.monotonic() >= deadline) {
        if (deadline > 0) this.restUntil = this.clock.monotonic() + REST_MS;
        decision = this.decide(request, false);
        break;
      }
      await this.clock.sleep(POLL_MS);
      decision = this.decide(request, hasAllNodes);
    }
    if (decision.query.attempt) this.reserve(decision);
    return decision;
  }

  private reserve(decision: Decision): void {
    const { reservations } = this.state;
    const { pod, preemption } = decision.query;
    const byPreemption = preemption !== undefined;
    if (decision.kind === 'managed') {
      const { eligible, candidates, revision, domain } = decision;
      const group = eligible[0] && candidates.groupsOf(eligible[0].entry)[0]?.name;
      if (group)
        return reservations.reserve(pod.uid, {
          revision: revision.uid,
          group,
          domain,
          byPreemption,
          at: this.clock.monotonic(),
        });
      // Its victims are still terminating. Were the seat freed, a sibling would preempt for it a second time.
      if (!byPreemption && pod.unbound?.nominatedNode && reservations.of(pod.uid)?.byPreemption) return;
    }
    reservations.release(pod.uid);
  }
}
