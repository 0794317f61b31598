/** Starts the moves of one pass. It keeps the pass's account of room, so two workloads are never promised the same. */
import { Capacity } from '../capacity/capacity.js';
import { waitingPodsFirst } from '../capacity/waiting-pods.js';
import { plural, timestamp } from '../kube/text.js';
import type { Context, Note } from '../leader/context.js';
import { STALE } from '../leader/eviction.js';
import { nameIn, type PolicyRecord } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import { reportWorkload } from '../reports/workload-report.js';
import type { Workload } from '../seats/selection.js';
import { MOST_BATCHES, stateOf } from './batches.js';
import { evictFirst } from './evict-first.js';
import { type Blocked, type Method, methodFor } from './method.js';
import { describeMove, movesOfBatch, MOVING } from './move-status.js';
import { planBatch, type SurgeMove, type Unplanned } from './plan.js';
import type { Attempt } from './retries.js';
import type { SurgeParts, Surges } from './surges.js';

const moving = (pods: number): Note => ({ reason: MOVING, message: `moving ${plural(pods, 'pod')}` });

function attemptOf({ uid, generation }: PolicyRecord, { distribution, surge }: Method): Attempt {
  const reason = surge ? 'ReleaseRefused' : 'EvictionRefused';
  return {
    key: `${reason} ${distribution.revision.uid} ${uid} ${generation}`,
    namespace: distribution.revision.owner.namespace,
    isOpen: (budget) => (surge ? budget.isMet : budget.allowsEviction),
    reason,
  };
}

export class MoveStarter {
  private capacity: Capacity | undefined;

  constructor(
    private readonly context: Context,
    private readonly parts: SurgeParts,
    private readonly surges: Surges,
  ) {}

  /** Undefined if the workload has nothing to move. */
  async start(policy: PolicyRecord, workload: Workload, mayProbe: boolean): Promise<Unplanned | undefined> {
    const { context, parts } = this;
    const { state } = context;
    const now = context.clock.now();
    const { rebalance } = policy;
    if (!rebalance) return undefined;
    const last = parts.batches.find(policy, nameIn(policy, workload));
    if (last && stateOf(last, now) === 'Moving')
      return { reason: MOVING, message: movesOfBatch(state, policy, last, now).map(describeMove).join('; ') };
    if (last?.retryAt && stateOf(last, now) === 'BackingOff') {
      const message = `${last.lastFailure}; the next try is at ${last.retryAt}`;
      return { reason: 'BackingOff', message, checkAt: Date.parse(last.retryAt) };
    }
    const report = reportWorkload(state, policy, workload);
    if (!report?.status.misplaced) return undefined;
    // The pass may have begun long ago. An edit brings another.
    if (state.policies.get(keyOf(policy))?.generation !== policy.generation) return STALE;
    const surging = this.surges.open().filter(({ surge }) => surge.deploymentUID === workload.uid);
    if (surging.length > 0) return moving(surging.length);
    // After a failure, one pod shows whether its cause has gone.
    const method = methodFor(
      state,
      report.distributions,
      last ? { ...rebalance, maxUnavailable: 1 } : rebalance,
      now,
    );
    if ('reason' in method) return method;
    const attempt = attemptOf(policy, method);
    const blocked = parts.retries.waiting(attempt) ?? this.whyQueued(policy);
    if (blocked) return blocked;

    const plan = planBatch(context, method, () => this.currentCapacity());
    const { distribution, surge } = method;
    const startSurge = async (moves: readonly SurgeMove[]): Promise<Note> =>
      (surge &&
        (await parts.retries.attempt(attempt, () =>
          this.surges.start(policy, distribution, surge, moves),
        ))) ??
      moving(moves.length);
    if ('reason' in plan) return mayProbe ? this.probe(plan, startSurge) : plan;
    this.capacity = undefined;
    if (surge) return startSurge(plan.moves);
    const refusal = await parts.retries.attempt(attempt, () =>
      evictFirst(context, parts.batches, policy, distribution, plan),
    );
    return refusal ?? { ...moving(plan.moves.length), checkAt: now };
  }

  private whyQueued(policy: PolicyRecord): Note | undefined {
    const own = this.surges.open().filter(({ surge }) => surge.policy.uid === policy.uid);
    const surging = new Set(own.map(({ surge }) => surge.replicaSet.uid));
    if (this.parts.batches.countBusy(policy) + surging.size < MOST_BATCHES) return undefined;
    return { reason: 'Queued', message: `${MOST_BATCHES} workloads are moving or backing off` };
  }

  private async probe(
    { probes = [], ...noRoom }: Unplanned,
    startSurge: (moves: readonly SurgeMove[]) => Promise<Note>,
  ): Promise<Blocked> {
    if (probes.length === 0) return noRoom;
    const speculative = this.surges
      .open()
      .filter(({ surge, isPlaced }) => surge.node === undefined && !isPlaced);
    const taken = new Set(speculative.flatMap(({ surge }) => surge.nodeGroupNames));
    let next = Infinity;
    for (const move of probes) {
      const groups = move.target.nodeGroupNames;
      if (groups.some((group) => taken.has(group))) continue;
      next = Math.min(next, this.parts.probes.retryAt(groups));
      if (next <= this.context.clock.now()) return startSurge([move]);
    }
    const wait =
      next < Infinity ? `the next probe is at ${timestamp(next)}` : 'another pod is probing for a node';
    return {
      ...noRoom,
      message: `${noRoom.message}, and ${wait}`,
      checkAt: Math.min(next, noRoom.checkAt ?? next),
    };
  }

  private currentCapacity(): Capacity {
    if (this.capacity) return this.capacity;
    const { state, clock } = this.context;
    const capacity = (this.capacity = new Capacity(state, waitingPodsFirst(state, clock.now())));
    // Room that has been promised is not for another move to preempt.
    const priority = Infinity;
    for (const policy of state.policies.values()) {
      for (const { node, requests } of this.parts.batches.of(policy).flatMap(({ evictions }) => evictions))
        capacity.assume(node, { requests, priority });
    }
    for (const { pod, surge, isPlaced } of this.surges.open())
      if (surge.node && !isPlaced)
        capacity.assume(surge.node, { requests: pod.requirements.requests, priority });
    return capacity;
  }
}
