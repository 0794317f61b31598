/** Each policy's `status.rounds`: for each workload, the pods that it has evicted first, or else its back-off. */
import type { Round } from '../api/policy-status.js';
import { doubled } from '../kube/backoff.js';
import { timestamp } from '../kube/text.js';
import type { Context } from '../leader/context.js';
import { StatusField } from '../leader/status-field.js';
import { nameIn, type PolicyRecord } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import { type Reason, word } from '../reasons/reason.js';
import type { Workload } from '../seats/selection.js';
import { Distribution } from '../split/distribution.js';
import { drainingPods, hasPodsOut } from '../split/released-pods.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Move } from './move.js';
import type { Step } from './review.js';

const MOST_STORED_BACKOFFS = 50;
// A pod that was to be evicted, and is still active after this, never was: the request failed, or the leader died.
const UNEVICTED_MS = 30_000;
// Each try that evicts first costs an available pod for a while.
const LONGEST_BACKOFF_MS = { Surge: 60 * 60_000, Evict: 24 * 60 * 60_000 };

/** A round that is over is kept for its count of failures, which sets the length of the next back-off. */
export const backsOff = ({ retryAt = '' }: Round, now: number): boolean => Date.parse(retryAt) > now;

/** Whether a round without evictions has nothing more to hold back. */
export function isSpent(
  state: ClusterState,
  policy: PolicyRecord,
  { revisionUID, generation, failures, drain }: Round,
): boolean {
  const revision = state.workloads.revision(revisionUID);
  const distribution =
    revision && generation === policy.generation && Distribution.of(state, revision, policy);
  if (!distribution || failures === 0) return true;
  // A Pending replacement is not misplaced, but may yet spill, and must then find the back-off in force.
  const isShort = distribution.bound.length < revision.owner.replicas;
  const toMove = drain ? drainingPods(state, revision).length : distribution.misplaced;
  return toMove === 0 && !isShort && !hasPodsOut(state, revision);
}

function withoutUnevicted(state: ClusterState, round: Round, now: number): Round {
  if (now < Date.parse(round.startedAt) + UNEVICTED_MS) return round;
  const evictions = round.evictions.filter(({ uid }) => state.pods.get(uid)?.life !== 'active');
  const expectedMisplaced = round.expectedMisplaced + round.evictions.length - evictions.length;
  return { ...round, evictions, expectedMisplaced };
}

/** A back-off that a new leader does not find costs one more try. */
function toStore(rounds: Round[]): Round[] {
  const unstored = new Set(
    rounds.filter(({ evictions }) => evictions.length === 0).slice(MOST_STORED_BACKOFFS),
  );
  return rounds.filter((round) => !unstored.has(round));
}

export class Rounds {
  private readonly field: StatusField<'rounds'>;

  constructor(private readonly context: Context) {
    this.field = new StatusField(context, 'rounds', toStore);
  }

  of(policy: PolicyRecord): Round[] {
    return this.field.of(policy);
  }

  find(policy: PolicyRecord, workload: Workload): Round | undefined {
    const name = nameIn(policy, workload);
    return this.of(policy).find((round) => round.workload === name);
  }

  /** Replaces the round of one workload, and throws if that cannot be stored. */
  put(policy: PolicyRecord, round: Round): Promise<void> {
    return this.field.save(policy, this.with(policy, round));
  }

  /** A later leader must give up on an uncreated replacement when this one would. */
  async noteWait({ policy, revision }: Move, { unreplacedSince }: Step): Promise<void> {
    const round = policy && revision && this.find(policy, revision.workload);
    if (round && round.unreplacedSince !== unreplacedSince)
      await this.field.trySave(policy, this.with(policy, { ...round, unreplacedSince }));
  }

  /** Closes the round of a move that has ended. It is in force at once, and `tidy` stores it if this cannot. */
  async close(move: Move, { outcome, why }: Step): Promise<void> {
    const { policy, revision, strategy } = move;
    const last = policy && revision && this.find(policy, revision.workload);
    let round: Round | undefined;
    // A failure counts once, however often its undoing is tried.
    const isCounted = last?.startedAt === move.origin?.startedAt && last?.evictions.length === 0;
    // Drains and moves towards the split fail for different reasons.
    const isAlike = last?.drain === move.surge?.drain;
    if (outcome === 'failed')
      round = isCounted ? undefined : this.backOff(move, (isAlike && last?.failures) || 0, why);
    else if (last && isAlike && outcome === 'succeeded') round = { ...last, evictions: [], failures: 0 };
    else if (last && strategy === 'Evict') round = { ...last, evictions: [] };
    if (policy && round) await this.field.trySave(policy, this.with(policy, round));
  }

  failuresOf({ policy, revision }: Move): number {
    return (policy && revision && this.find(policy, revision.workload)?.failures) ?? 0;
  }

  /** For a move that was closed as a success. `failures` came before it. `tidy` stores it, with all others of a reclaim. */
  failLate(move: Move, failures: number, why: Reason): void {
    const policy = move.policy && this.context.state.policies.get(keyOf(move.policy));
    const round = this.backOff(move, failures, why);
    if (!policy || !round || !move.revision) return;
    const open = this.find(policy, move.revision.workload);
    // Evictions that are under way keep the origin by which they are judged.
    const { retryAt, lastFailure } = round;
    const merged = open?.evictions.length
      ? { ...open, failures: round.failures, retryAt, lastFailure }
      : round;
    this.field.set(policy, this.with(policy, merged));
  }

  /** Drops the evictions that never happened, and the rounds that are spent. Returns whether the rest are stored. */
  tidy(policy: PolicyRecord): Promise<boolean> {
    const { state, clock } = this.context;
    const isCurrent = ({ revisionUID, workload }: Round): boolean => {
      const revision = state.workloads.revision(revisionUID);
      return revision !== undefined && nameIn(policy, revision.workload) === workload;
    };
    const isNeeded = (round: Round): boolean =>
      isCurrent(round) && (round.evictions.length > 0 || !isSpent(state, policy, round));
    const rounds = this.of(policy).map((round) => withoutUnevicted(state, round, clock.now()));
    return this.field.trySave(policy, rounds.filter(isNeeded));
  }

  /** The wait begins at the policy's `retryAfterSeconds`, and doubles. */
  private backOff(
    { strategy, policy, revision, origin, surge }: Move,
    failures: number,
    why: Reason,
  ): Round | undefined {
    if (!policy || !revision || !origin) return undefined;
    const { startedAt, generation, replicas, expectedMisplaced } = origin;
    const firstMs = policy.rebalance?.retryAfterMs ?? 0;
    const waitMs = Math.max(doubled(firstMs, failures, LONGEST_BACKOFF_MS[strategy]), firstMs);
    return {
      workload: nameIn(policy, revision.workload),
      revisionUID: revision.uid,
      startedAt,
      generation,
      replicas,
      expectedMisplaced,
      evictions: [],
      failures: failures + 1,
      retryAt: timestamp(this.context.clock.now() + waitMs),
      lastFailure: word(why),
      ...(surge?.drain && { drain: true }),
    };
  }

  private with(policy: PolicyRecord, round: Round): Round[] {
    const others = this.of(policy).filter(({ workload }) => workload !== round.workload);
    return round.evictions.length + round.failures > 0 ? [...others, round] : others;
  }
}
