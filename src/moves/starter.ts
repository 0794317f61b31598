/** Starts the moves of one pass. It keeps the pass's account of room, so two workloads are never promised the same. */
import { Capacity } from '../capacity/capacity.js';
import { waitingPodsFirst } from '../capacity/waiting-pods.js';
import type { Context } from '../leader/context.js';
import { STALE } from '../leader/eviction.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import type { Workload } from '../seats/selection.js';
import { viewWorkload } from '../split/workload-view.js';
import { type Blocked, type Method, methodFor } from './method.js';
import { movesOf } from './move.js';
import type { MoveParts, Mover } from './mover.js';
import { planMoves, type Unplanned } from './plan.js';
import type { Attempt } from './retries.js';
import { backsOff, MOST_ROUNDS } from './rounds.js';

function attemptOf({ distribution: { policy, revision }, surge }: Method): Attempt {
  const code = surge ? 'ReleaseRefused' : 'EvictionRefused';
  return {
    key: `${code} ${revision.uid} ${policy.uid} ${policy.generation}`,
    namespace: revision.owner.namespace,
    isOpen: (budget) => (surge ? budget.isMet : budget.allowsEviction),
    code,
  };
}

export class MoveStarter {
  /** It holds until a move starts. */
  private capacity: Capacity | undefined;

  constructor(
    private readonly context: Context,
    private readonly parts: MoveParts,
    private readonly mover: Mover,
  ) {}

  /** For a workload without an open move. Undefined if it has nothing to move. */
  async start(policy: PolicyRecord, workload: Workload): Promise<Unplanned | undefined> {
    const { context, parts } = this;
    const { state } = context;
    const now = context.clock.now();
    const { rebalance } = policy;
    if (!rebalance) return undefined;
    const last = parts.rounds.find(policy, workload);
    if (last?.retryAt && backsOff(last, now)) {
      const at = Date.parse(last.retryAt);
      return { code: 'BackingOff', failure: last.lastFailure ?? '', at, checkAt: at };
    }
    const { distributions = [] } = viewWorkload(state, policy, workload) ?? {};
    if (distributions.every(({ misplaced }) => misplaced === 0)) return undefined;
    // The pass may have begun long ago. An edit brings another.
    if (state.policies.get(keyOf(policy))?.generation !== policy.generation) return STALE;
    // After a failure, one pod shows whether its cause has gone.
    const method = methodFor(distributions, last ? { ...rebalance, maxUnavailable: 1 } : rebalance, now);
    if ('code' in method) return method;
    const attempt = attemptOf(method);
    const blocked = parts.retries.waiting(attempt) ?? this.whyQueued(policy);
    if (blocked) return blocked;

    const { shortages: outlook, prober } = parts.supply;
    const planned = planMoves({ ...context, outlook }, method, () => this.currentCapacity());
    if ('code' in planned) return planned;
    this.capacity = undefined;
    const refusal = await parts.retries.attempt(attempt, () => this.mover.start(method, planned));
    if (!refusal) prober.noteMove(planned.flatMap(({ target }) => target.nodeGroupNames));
    return refusal ?? { code: 'Started', pods: planned.length, checkAt: now };
  }

  private whyQueued(policy: PolicyRecord): Blocked | undefined {
    const busy = movesOf(this.context.state, policy, this.parts.rounds.of(policy)).length;
    return busy < MOST_ROUNDS ? undefined : { code: 'Queued', most: MOST_ROUNDS };
  }

  private currentCapacity(): Capacity {
    if (this.capacity) return this.capacity;
    const { state, clock } = this.context;
    this.capacity = new Capacity(state, waitingPodsFirst(state, clock.now()));
    // Room that has been promised is not for another move to preempt.
    for (const { node, requests } of this.mover.unplaced())
      if (node) this.capacity.assume(node, { requests, priority: Infinity });
    return this.capacity;
  }
}
