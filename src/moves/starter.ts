/** Starts the moves of one pass. It keeps the pass's account of room, so two workloads are never promised the same. */
import { Capacity } from '../capacity/capacity.js';
import { waitingPodsFirst } from '../capacity/waiting-pods.js';
import type { Context } from '../leader/context.js';
import { STALE } from '../leader/eviction.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import type { Workload } from '../seats/selection.js';
import type { Distribution } from '../split/distribution.js';
import { viewWorkload } from '../split/workload-view.js';
import { addTo } from '../state/counter.js';
import { freeSlots, holdOf, holds, queuedBehind } from './holds.js';
import { type Blocked, type Method, methodFor, podsToDrain } from './method.js';
import { movesOf } from './move.js';
import type { MoveParts, Mover } from './mover.js';
import { planDrain, planMoves, type Unplanned } from './plan.js';
import type { Attempt } from './retries.js';
import { backsOff } from './rounds.js';
import type { Contender } from './turn-order.js';

function attemptOf({ distribution: { policy, revision }, surge }: Method): Attempt {
  const code = surge ? 'ReleaseRefused' : 'EvictionRefused';
  return {
    key: `${code} ${revision.uid} ${policy.uid} ${policy.generation}`,
    namespace: revision.owner.namespace,
    isOpen: (budget) => (surge ? budget.isMet : budget.allowsEviction),
    code,
  };
}

export interface Need extends Contender {
  method: Method | Blocked;
}

function shortfallOf(distribution: Distribution | undefined): number {
  const { compiled, shares = [], counts = [] } = distribution ?? {};
  const lacking = shares.map(
    (share, entry) => Math.min(compiled?.entries[entry]?.min ?? 0, share) - (counts[entry] ?? 0),
  );
  return lacking.reduce((sum, pods) => sum + Math.max(pods, 0), 0);
}

export class MoveStarter {
  /** The policies whose slots have all been taken in this pass. One that comes free is given out in the next. */
  private readonly queueing = new Set<string>();
  /** The pods that this pass has started to move, by their policy's UID. */
  private readonly started = new Map<string, number>();
  /** It holds until a move starts. */
  private capacity: Capacity | undefined;

  constructor(
    private readonly context: Context,
    private readonly parts: MoveParts,
    private readonly mover: Mover,
  ) {}

  /** For a workload without an open move: its claim to a turn, or why it has none. Undefined if it has nothing to move. */
  need(policy: PolicyRecord, workload: Workload): Need | Blocked | undefined {
    const { state, clock } = this.context;
    const { rebalance } = policy;
    if (!rebalance) return undefined;
    const { distributions = [] } = viewWorkload(state, policy, workload) ?? {};
    const draining = podsToDrain(distributions[0], rebalance);
    const isDraining = draining.length > 0;
    const round = this.parts.rounds.find(policy, workload);
    // A drain does not wait for the back-off of a move towards the split.
    const last = isDraining && !round?.drain ? undefined : round;
    if (last?.retryAt && backsOff(last, clock.now())) {
      const at = Date.parse(last.retryAt);
      return { code: 'BackingOff', failure: last.lastFailure ?? '', at, checkAt: at };
    }
    if (!isDraining && distributions.every(({ misplaced }) => misplaced === 0)) return undefined;
    // After a failure, one pod shows whether its cause has gone.
    const method = methodFor(
      distributions,
      last ? { ...rebalance, maxUnavailable: 1 } : rebalance,
      clock.now(),
      draining,
    );
    return { workload, isDraining, shortfall: shortfallOf(distributions[0]), method };
  }

  /** Looks at the workload afresh, since earlier turns have taken time. */
  async start(policy: PolicyRecord, workload: Workload): Promise<Unplanned | undefined> {
    const { context, parts } = this;
    const { state } = context;
    const now = context.clock.now();
    // An edit brings another pass.
    if (state.policies.get(keyOf(policy))?.generation !== policy.generation) return STALE;
    const need = this.need(policy, workload);
    if (!need || 'code' in need) return need;
    const { method, isDraining } = need;
    if ('code' in method) return method;
    const attempt = attemptOf(method);
    const refused = parts.retries.waiting(attempt);
    if (refused) return refused;

    // A queued workload is planned too, so that the probes for its room do not come and go with the queue.
    const open = movesOf(state, policy, parts.rounds.of(policy));
    const slots = this.queueing.has(policy.uid) ? 0 : freeSlots(policy, open, workload, isDraining);
    const limited = { ...method, most: Math.max(Math.min(method.most, slots), 1) };
    const { shortages: outlook, prober } = parts.supply;
    const planned = isDraining
      ? planDrain(limited, now)
      : planMoves({ ...context, outlook }, limited, () => this.currentCapacity(), slots > 0);
    if ('code' in planned) return planned;
    if (slots <= 0) {
      if (freeSlots(policy, open, workload, true) <= 0) this.queueing.add(policy.uid);
      return queuedBehind(policy, open, workload);
    }
    this.capacity = undefined;
    // Earlier turns have taken time, in which a window may have closed or a drain ended.
    if (holds(holdOf(policy, now), isDraining)) return undefined;
    const refusal = await parts.retries.attempt(attempt, () => this.mover.start(limited, planned));
    if (refusal) return refusal;
    prober.noteMove(planned.flatMap(({ target }) => target?.nodeGroupNames ?? []));
    // Where moves end as fast as they start, the pass would otherwise last until all are done, and status and drains with it.
    addTo(this.started, policy.uid, planned.length);
    if ((this.started.get(policy.uid) ?? 0) >= (policy.rebalance?.maxConcurrent ?? 0))
      this.queueing.add(policy.uid);
    return { code: 'Started', pods: planned.length, checkAt: now };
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
