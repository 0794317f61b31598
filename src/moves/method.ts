/** Whether a workload's pods may move now, and by which method. */
import { TEMPLATE_HASH } from '../api/annotations.js';
import { labelOf } from '../api/selector.js';
import type { Note } from '../leader/context.js';
import type { Rebalance } from '../objects/custom-resources.js';
import type { OwnerRecord } from '../objects/owner.js';
import type { Distribution } from '../split/distribution.js';
import { newestAmong } from '../split/released-pods.js';
import type { ClusterState } from '../state/cluster-state.js';
import { isRollingOut, isUnsettled, progressOf } from './progress.js';

// A batch is stored in the policy's status, which must stay small.
const MOST_MOVES = 20;

/** Why nothing moves. */
export interface Blocked extends Note {
  /** When that may end by the mere passing of time, in milliseconds since the epoch. */
  checkAt?: number;
}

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
}

function releasable(state: ClusterState, { revision, bound }: Distribution): Releasable | string {
  const deployment = state.workloads.parentOf(revision.owner);
  const templateHash = labelOf(revision.owner.selector?.matchLabels ?? {}, TEMPLATE_HASH);
  if (deployment?.maxSurge === undefined) return 'only a Deployment can';
  if (deployment.maxSurge === 0) return 'its strategy allows no extra pod';
  if (templateHash === undefined) return `its ReplicaSet does not select by ${TEMPLATE_HASH}`;
  if (bound.some(({ claims, requirements }) => claims.length > 0 || requirements.claimsDevices))
    return 'its pods have a volume claim or a device claim';
  return { deployment, templateHash };
}

function whyNotNow(distribution: Distribution, now: number): Blocked | undefined {
  const { revision, bound } = distribution;
  const progress = progressOf(distribution, now);
  const isResizing =
    revision.orphaned || [revision.owner.replicas, bound.length].some((size) => size !== revision.replicas);
  if (!progress && !isResizing) {
    // A replacement is known by being newer than the other pods, and creation times are whole seconds.
    const checkAt = (newestAmong(bound) + 1) * 1000;
    return now < checkAt
      ? { reason: 'PodsNotReady', message: 'a pod has only just been created', checkAt }
      : undefined;
  }
  const message = `waiting until every replica is available${progress ? `: ${progress.why}` : ''}`;
  return { reason: 'PodsNotReady', message, checkAt: progress?.checkAt };
}

/** `distributions` are those of the workload's revisions that have pods. */
export function methodFor(
  state: ClusterState,
  [distribution, ...older]: readonly Distribution[],
  { strategy, maxUnavailable }: Rebalance,
  now: number,
): Method | Blocked {
  if (distribution?.revision.adapter.runsToCompletion)
    return { reason: 'Immovable', message: 'its pods run to their end, since an eviction can fail a Job' };
  if (
    !distribution ||
    older.length > 0 ||
    isRollingOut(state, distribution.revision) ||
    isUnsettled(state, distribution.revision)
  )
    return { reason: 'RolloutInProgress', message: 'waiting for a rollout to finish' };
  const blocked = whyNotNow(distribution, now);
  if (blocked) return blocked;

  // Where one replacement lands decides where a topology spread lets the next one go.
  const most = distribution.bound[0]?.spread ? 1 : Math.min(maxUnavailable, MOST_MOVES);
  if (strategy === 'Evict') return { distribution, most, surge: undefined };
  const surge = releasable(state, distribution);
  if (typeof surge !== 'string')
    return { distribution, most: Math.min(most, surge.deployment.maxSurge ?? 0), surge };
  if (strategy === 'Surge') return { reason: 'CannotSurge', message: `it cannot surge: ${surge}` };
  const spare = distribution.bound.length - 1;
  if (spare > 0) return { distribution, most: Math.min(most, spare), surge: undefined };
  return {
    reason: 'LastAvailablePod',
    message: `its only pod is not evicted without strategy: Evict, and it cannot surge: ${surge}`,
  };
}
