/** Whether a workload's pods may move now, and by which method. */
import { TEMPLATE_HASH } from '../api/annotations.js';
import { pinsMinimums } from '../api/pinned-minimums-migration.js';
import { labelOf } from '../api/selector.js';
import type { Rebalance } from '../objects/custom-resources.js';
import { isRolling, type OwnerRecord } from '../objects/owner.js';
import type { PodRecord } from '../objects/pod.js';
import type { Reason } from '../reasons/reason.js';
import type { Distribution } from '../split/distribution.js';
import { drainingPods, newestAmong } from '../split/released-pods.js';
import { bypassOf, isInForce, unpinnedOf } from '../split/unpinned.js';
import { isPinnedInPlace } from './misplaced.js';
import type { MoveReason } from './move.js';
import { isRollingOut, progressOf } from './progress.js';

// A batch is stored in the policy's status, which must stay small.
const MOST_MOVES = 20;

/** Why nothing moves. */
export type Blocked = Reason & {
  /** When that may end by the mere passing of time, in milliseconds since the epoch. */
  checkAt?: number;
};

/** What it takes to release a pod from its ReplicaSet. */
export interface Releasable {
  deployment: OwnerRecord;
  templateHash: string;
}

export interface Method {
  distribution: Distribution;
  /** How many pods may move at once. */
  most: number;
  /** Undefined if the old pod is evicted first. */
  surge: Releasable | undefined;
  reason: MoveReason;
  /** A drain is about to take every pod that it has, so it waits for no slot. */
  isUrgent: boolean;
}

function releasable({ state, revision, bound }: Distribution): Releasable | Reason {
  const deployment = state.workloads.parentOf(revision.owner);
  const templateHash = labelOf(revision.owner.selector?.matchLabels ?? {}, TEMPLATE_HASH);
  if (deployment?.maxSurge === undefined) return { code: 'NotADeployment' };
  if (deployment.maxSurge === 0) return { code: 'NoMaxSurge' };
  if (templateHash === undefined) return { code: 'NoTemplateHash' };
  if (bound.some(({ claims, requirements }) => claims.length > 0 || requirements.claimsDevices))
    return { code: 'HasClaims' };
  return { deployment, templateHash };
}

/** Whether a rollout is under way, or a controller has yet to act on an edit of the workload. */
function isBusy({ state, revision }: Distribution): boolean {
  return (
    isRollingOut(state, revision) ||
    [revision.owner, state.workloads.get(revision.workload.uid)].some(isRolling)
  );
}

/** A drain does not wait for pods that are not available, since it has to go on whatever ails them. */
function whyUnready(distribution: Distribution, now: number, isDraining: boolean): Blocked | undefined {
  const { revision, pods } = distribution;
  const progress = isDraining ? undefined : progressOf(distribution, now);
  const isResizing =
    revision.orphaned || [revision.owner.replicas, pods.length].some((size) => size !== revision.replicas);
  if (!progress && !isResizing) {
    // A replacement is known by being newer than the other pods, and creation times are whole seconds.
    const checkAt = (newestAmong(pods) + 1) * 1000;
    return now < checkAt ? { code: 'JustCreated', checkAt } : undefined;
  }
  return { code: 'PodsNotReady', because: progress?.why, checkAt: progress?.checkAt };
}

/** A replacement without a pin would land anywhere. */
function whyNoPins(distribution: Distribution, now: number): Blocked | undefined {
  const known = bypassOf(distribution, now) ?? unpinnedOf(distribution);
  const at = Date.parse(known?.retryAt ?? '');
  return known && isInForce(known, now)
    ? { code: 'PinsFail', message: known.message, at, checkAt: at }
    : undefined;
}

/** How the revision's pods would move once nothing is in the way. */
export function methodOf(
  distribution: Distribution,
  { strategy, maxUnavailable }: Rebalance,
  reason: MoveReason = 'Rebalance',
): Method | Blocked {
  if (distribution.revision.adapter.runsToCompletion) return { code: 'RunsToCompletion' };
  // Where one replacement lands decides where a topology spread, or anti-affinity, lets the next one go.
  const [pod] = distribution.bound;
  const most = pod?.spread || pod?.avoidsSiblings ? 1 : Math.min(maxUnavailable, MOST_MOVES);
  const { state, revision } = distribution;
  const isReady = ({ readySince }: PodRecord): boolean => readySince !== undefined;
  const isUrgent =
    reason === 'Drain' &&
    drainingPods(state, revision).filter(isReady).length === distribution.bound.filter(isReady).length;
  const evicting = { distribution, most, surge: undefined, reason, isUrgent };
  if (strategy === 'Evict' && reason === 'Rebalance') return evicting;
  const surge = releasable(distribution);
  if ('deployment' in surge)
    return { ...evicting, most: Math.min(most, surge.deployment.maxSurge ?? 0), surge };
  if (strategy === 'Surge') return { code: 'CannotSurge', because: surge };
  const spare = distribution.bound.length - 1;
  return spare > 0
    ? { ...evicting, most: Math.min(most, spare) }
    : { code: 'LastAvailablePod', because: surge };
}

/** What keeps any move from starting. `distributions` are those of the workload's revisions that have pods. */
export function whyNotNow(
  [distribution, ...older]: readonly Distribution[],
  reason: MoveReason,
  now: number,
): Blocked | undefined {
  if (!distribution || older.length > 0 || isBusy(distribution)) return { code: 'RolloutInProgress' };
  const isDraining = reason === 'Drain';
  return (!isDraining && whyNoPins(distribution, now)) || whyUnready(distribution, now, isDraining);
}

/** The pods on which a minimum rests, and which no pin keeps there. */
export function podsToPin(distribution: Distribution): PodRecord[] {
  if (distribution.placing !== 'Pinned' || !pinsMinimums(distribution.policy)) return [];
  const unpinned = distribution.compiled.entries.flatMap(({ min }, entry) => {
    const pods = min > 0 ? distribution.podsIn(entry) : [];
    const loose = pods.filter((pod) => !isPinnedInPlace(distribution, { pod, from: entry }));
    const lacking = min - (pods.length - loose.length);
    return loose.sort((a, b) => (a.seat ?? 0) - (b.seat ?? 0)).slice(0, Math.max(lacking, 0));
  });
  return unpinned.length > 0 && 'deployment' in releasable(distribution) ? unpinned : [];
}

/** The pods that `surgeOnDrain` moves. Those of a workload that cannot surge are left to the drain. */
export function podsToDrain(distribution: Distribution): PodRecord[] {
  const { state, policy, revision } = distribution;
  const pods = policy.rebalance?.surgeOnDrain ? drainingPods(state, revision) : [];
  return pods.length > 0 && 'deployment' in releasable(distribution) ? pods : [];
}
