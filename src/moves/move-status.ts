/** The moves that are under way, as status, metrics and the commands show them. */
import type { Surge } from '../api/move.js';
import type { MoveBatch, MoveStatus } from '../api/policy-status.js';
import { timestamp } from '../kube/text.js';
import { nameIn, type PolicyRecord } from '../objects/custom-resources.js';
import { type PodRecord, revisionUidOf } from '../objects/pod.js';
import { Distribution } from '../split/distribution.js';
import { replacementsAmong } from '../split/released-pods.js';
import type { ClusterState } from '../state/cluster-state.js';
import { progressOf } from './progress.js';
import { reviewSurge, type SurgeReview } from './review.js';

/** The reason of the condition `Rebalancing` while pods move. */
export const MOVING = 'Moving';

export function moveOfSurge(
  pod: string,
  surge: Surge | undefined,
  {
    policy,
    revision,
    phase,
    why,
    deadline,
  }: Pick<SurgeReview, 'policy' | 'revision' | 'phase' | 'why' | 'deadline'>,
): MoveStatus {
  const isLimited = deadline !== undefined && phase !== 'Evicting';
  return {
    workload: revision ? nameIn(policy ?? revision.owner, revision.workload) : '',
    pod,
    strategy: 'Surge',
    phase,
    nodeGroupNames: surge?.nodeGroupNames ?? [],
    probe: surge !== undefined && surge.node === undefined,
    message: isLimited ? `${why}; if that lasts, the move is undone at ${timestamp(deadline)}` : why,
  };
}

/** `released` are pods of one ReplicaSet. */
function movesOfSurge(state: ClusterState, released: readonly PodRecord[], now: number): MoveStatus[] {
  const review = reviewSurge(state, released, now);
  return review.pods.map(({ name, release }) => moveOfSurge(name, release?.surge, review));
}

export function movesOfBatch(
  state: ClusterState,
  policy: PolicyRecord,
  { workload, revisionUID, evictions }: MoveBatch,
  now: number,
): MoveStatus[] {
  const revision = state.workloads.revision(revisionUID);
  const distribution = revision && evictions.length > 0 && Distribution.under(state, policy, revision);
  if (!distribution) return [];
  const progress = progressOf(distribution, now);
  return evictions.map(({ pod, uid, nodeGroupNames = [] }) => {
    const isLeaving = state.pods.get(uid) && (!progress || progress.phase === 'Creating');
    const { phase, why } = isLeaving
      ? ({ phase: 'Evicting', why: 'the pod has not ended yet' } as const)
      : (progress ?? ({ phase: 'Starting', why: 'its replacement is available' } as const));
    return { workload, pod, strategy: 'Evict', phase, nodeGroupNames, probe: false, message: why };
  });
}

export function reportMoves(state: ClusterState, policy: PolicyRecord, now: number): MoveStatus[] {
  const { released } = state.podIndex;
  const surges = [...released.keys()]
    .sort()
    .map((key) => [...released.get(key)])
    .filter(
      ([pod]) =>
        pod?.release?.surge?.policy.uid === policy.uid && [pod.namespace, ''].includes(policy.namespace),
    )
    .flatMap((pods) => movesOfSurge(state, pods, now));
  return [...surges, ...policy.status.rounds.flatMap((batch) => movesOfBatch(state, policy, batch, now))];
}

/** The move in which a pod is the old one or the replacement. */
export function moveOfPod(state: ClusterState, pod: PodRecord, now: number): MoveStatus | undefined {
  const revision = state.workloads.revision(revisionUidOf(pod));
  if (!revision) return pod.life === 'active' && pod.release ? movesOfSurge(state, [pod], now)[0] : undefined;
  const released = state.podIndex.releasedFrom(revision.owner);
  const surge = released[0]?.release?.surge;
  const policy = state.resolver.policyFor(revision.workload);
  const batch = policy?.status.rounds.find(({ revisionUID }) => revisionUID === revision.uid);
  const moves = surge
    ? movesOfSurge(state, released, now)
    : policy && batch && movesOfBatch(state, policy, batch, now);
  const siblings = state.podIndex.byOwner.get(revision.uid);
  const replacements = surge ? replacementsAmong(siblings, surge, released.length) : [];
  return moves?.find((move) => move.pod === pod.name) ?? moves?.[replacements.indexOf(pod)];
}

/** Such as `moving web-1 to spot (Starting): web-2 is not available`. */
export function describeMove({ pod, nodeGroupNames, probe, phase, message }: MoveStatus): string {
  const to = nodeGroupNames.length > 0 ? ` to ${nodeGroupNames.join('+')}` : '';
  return `moving ${pod}${to}${probe ? ' as a probe' : ''} (${phase}): ${message}`;
}
