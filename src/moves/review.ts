/**
 * The phase of a move, read from the cluster alone, so that every leader and every command finds the same.
 *
 *   Surge:  Creating -> Scheduling -> Starting -> Evicting, and from any of them -> Undoing
 *   Evict:  Evicting -> Creating -> Scheduling, and it ends when the replacements have nodes
 */
import type { MoveOutcome, MovePhase } from '../api/move.js';
import { timestamp } from '../kube/text.js';
import type { PodRecord } from '../objects/pod.js';
import type { Reason } from '../reasons/reason.js';
import { nodeWaitMs } from '../shortages/demand.js';
import { Distribution } from '../split/distribution.js';
import type { ClusterState } from '../state/cluster-state.js';
import { isDoNotEvict } from './misplaced.js';
import { type Move, type Origin, recordsOf } from './move.js';
import { availableAt, isRollingOut, type Progress, progressOf } from './progress.js';

// A controller makes a pod within moments. Its first refusal may be a passing one, such as a conflict on a quota.
const UNCREATED_MS = 20_000;
const REFUSED_CREATION_MS = 5000;
// The scheduler's longest backoff is 10 s, so a replacement that is refused for this long is stuck.
const PENDING_MS = 30_000;
const USUAL_PROGRESS_SECONDS = 600;
const LONGEST_PROGRESS_SECONDS = 3600;
const UNPLACED_MS = 10 * 60_000;
// A start that is further ahead than this was not written by a leader.
const CLOCK_SKEW_MS = 60_000;
const UNSEEN_RECHECK_MS = 1000;

export interface Step {
  phase: MovePhase;
  /** What it waits for, or why it ends. */
  why: Reason;
  /** Set if it is over, but for the undoing of a surge. */
  outcome?: MoveOutcome;
  /** When it fails if it gets no further, in milliseconds since the epoch. */
  deadline?: number;
  /** When the phase changes by the mere passing of time, if that is sooner. */
  checkAt?: number;
  /** Set while nothing but its controller keeps an evicted pod from being replaced. */
  unreplacedSince?: string;
}

export const RELEASED: Step = { phase: 'Creating', why: { code: 'Released' } };
const LEAVING: Step = { phase: 'Evicting', why: { code: 'NotEnded' } };

export const ended = (outcome: MoveOutcome, why: Reason): Step => ({ phase: 'Undoing', why, outcome });

/** The change since a move began that leaves it without a purpose, if there is one. */
function whyOvertaken(
  { surge, pods }: Move,
  { generation, replicas }: Origin,
  { state, policy, revision, pods: present }: Distribution,
  now: number,
): Reason | undefined {
  if (policy.generation !== generation || !policy.rebalance) return { code: 'PolicyEdited' };
  if (surge && isRollingOut(state, revision)) return { code: 'Rolled' };
  if (revision.replicas !== replicas || revision.owner.replicas !== replicas)
    return { code: 'Scaled', kind: revision.workload.kind };
  if (!surge) return undefined;
  // A lost pod's successor could not be told from a replacement, and must be free to spill.
  const older = present.filter(({ created = 0 }) => created <= surge.newestPod);
  if (older.length < replicas - surge.batchSize) return { code: 'PodLost' };
  const annotated = recordsOf(state, pods).find((pod) => isDoNotEvict(pod, now));
  return annotated && { code: 'Annotated', pod: annotated.name };
}

function hasLandedWell(distribution: Distribution, { pods }: Move, { expectedMisplaced }: Origin): boolean {
  if (!distribution.revision.adapter.fixedSeat) return distribution.misplaced <= expectedMisplaced;
  // The first move of a chain leaves the count of misplaced pods as it was.
  const isRight = (pod: PodRecord, entry: number): boolean =>
    distribution.fixedEntryOf(pod) === entry || pods.every(({ name }) => name !== pod.name);
  return distribution.occupied.every((entry) =>
    distribution.podsIn(entry).every((pod) => isRight(pod, entry)),
  );
}

/** When the scheduler first refused a replacement. One with a nominated node is waiting for its victims to leave. */
function firstRefusal({ unbound }: Distribution, started: number): number {
  const refusedAt = ({ unbound: wait }: PodRecord): number =>
    wait?.refusal === undefined || wait.nominatedNode ? Infinity : Math.max(wait.refusedSince, started);
  return unbound.reduce((first, pod) => Math.min(first, refusedAt(pod)), Infinity);
}

/** The old pods serve until the replacements are available, so the replacements may take their time. */
function surgeStep(distribution: Distribution, started: number, progress?: Progress): Step {
  const { state, compiled, revision, pods } = distribution;
  const { minReadySeconds, replicaFailure } = revision.owner;
  if (progress?.phase === 'Creating')
    return { ...progress, deadline: started + (replicaFailure ? REFUSED_CREATION_MS : UNCREATED_MS) };

  // If the scheduler refuses the room that we saw, an autoscaler adds a node, but only for a pinned pod.
  const waitMs = pods.some(({ pin }) => pin) ? nodeWaitMs(compiled.pinnedWaitMs) : PENDING_MS;
  const { progressDeadlineSeconds = USUAL_PROGRESS_SECONDS } = state.workloads.parentOf(revision.owner) ?? {};
  const startMs = (Math.min(progressDeadlineSeconds, LONGEST_PROGRESS_SECONDS) + minReadySeconds) * 1000;
  const deadline = Math.min(firstRefusal(distribution, started), started + startMs) + waitMs;
  return { ...(progress ?? { phase: 'Evicting', why: { code: 'Available' } }), deadline };
}

/** `isLeaving`: an evicted pod has not ended yet. */
function evictStep(
  distribution: Distribution,
  origin: Origin,
  progress: Progress,
  isLeaving: boolean,
  now: number,
): Step {
  const { revision, bound } = distribution;
  const started = Date.parse(origin.startedAt);
  // A StatefulSet makes a pod only when its namesake has gone, and perhaps only when the others are available.
  const mustWait =
    revision.adapter.fixedSeat && (isLeaving || bound.some((pod) => now < availableAt(revision, pod)));
  const isCreating = progress.phase === 'Creating';
  const unreplacedSince = isCreating && !mustWait ? (origin.unreplacedSince ?? timestamp(now)) : undefined;
  const deadline = Math.min(
    unreplacedSince ? Date.parse(unreplacedSince) + UNCREATED_MS : Infinity,
    firstRefusal(distribution, started) + PENDING_MS,
    isLeaving ? Infinity : started + UNPLACED_MS,
  );
  return { ...(isCreating && isLeaving ? LEAVING : progress), deadline, unreplacedSince };
}

export function reviewMove(state: ClusterState, move: Move, now: number): Step {
  const { policy, revision, origin, surge } = move;
  const started = Date.parse(origin?.startedAt ?? '');
  if (!origin || !(started <= now + CLOCK_SKEW_MS)) return ended('cancelled', { code: 'MoveUnreadable' });
  if (!revision || revision.orphaned || revision.owner.terminating)
    return ended('cancelled', { code: 'OwnerGone' });
  const isOwn = policy && (!surge || surge.policy.uid === policy.uid);
  if (!isOwn || !state.resolver.governs(policy, revision.workload))
    return ended('cancelled', { code: 'PolicyGone' });
  const distribution = Distribution.of(state, revision, policy);
  if (!distribution) return ended('cancelled', { code: 'PolicyEdited' });

  const old = recordsOf(state, move.pods);
  // A watch that has not shown the move's own first step cannot have shown what came of it.
  if (old.some(({ uid, life }) => state.pods.isAssumed(uid) || (!surge && life === 'active')))
    return { ...(surge ? RELEASED : LEAVING), checkAt: now + UNSEEN_RECHECK_MS };
  const progress = progressOf(distribution, now);
  const isPlaced = !progress || progress.phase === 'Starting';
  // An eviction cannot be undone, so the room for its replacement stays set aside whatever has changed.
  const overtaken = (surge ?? isPlaced) && whyOvertaken(move, origin, distribution, now);
  if (overtaken) return ended('cancelled', overtaken);
  if (isPlaced && !hasLandedWell(distribution, move, origin)) return ended('failed', { code: 'WrongPlace' });
  if (isPlaced && !surge) return ended('succeeded', { code: 'Available' });

  const step =
    surge || !progress
      ? surgeStep(distribution, started, progress)
      : evictStep(distribution, origin, progress, old.length > 0, now);
  return !progress || now < (step.deadline ?? Infinity) ? step : ended('failed', progress.why);
}
