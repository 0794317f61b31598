/** Whether the eviction of a pod is held, so that its workload stays up until a surge has replaced it. */
import { isDoNotEvict } from '../moves/misplaced.js';
import { podsToDrain } from '../moves/method.js';
import { availableAt, isRollingOut } from '../moves/progress.js';
import { backsOff } from '../moves/rounds.js';
import { nameIn } from '../objects/custom-resources.js';
import { type PodRecord, revisionUidOf } from '../objects/pod.js';
import { isDraining } from '../seats/constraints.js';
import { Distribution } from '../split/distribution.js';
import type { ClusterState } from '../state/cluster-state.js';

// An upgrade gives up on a node after 15 minutes on EKS, 5 to 30 on AKS and 60 on GKE. Karpenter and kubectl never do.
const LONGEST_MS = 4 * 60_000;
const LONGEST_MS_BY_TAINT = new Map([
  // Cluster Autoscaler tries every 10 s, for two minutes.
  ['ToBeDeletedByClusterAutoscaler', 100_000],
  // These nodes go after two minutes and after 30 s, of which a pod needs 30 s to stop.
  ['aws-node-termination-handler/spot-itn', 80_000],
  ['cloud.google.com/impending-node-termination', 0],
]);
// A surge starts within a second, or else after the hand-over of a leader that was on the node.
const DUE_MS = 25_000;

export interface LastPod {
  /** When the workload's open surge began, if it has one, in milliseconds since the epoch. */
  surgeStart: number | undefined;
  distribution: Distribution;
}

/**
 * Set if evicting the pod would leave a `surgeOnDrain` workload with no available pod. Siblings on draining nodes do not
 * count, since they may be evicted at the same moment. A released pod may go while any unreleased sibling is available.
 */
export function asLastPod(state: ClusterState, pod: PodRecord, now: number): LastPod | undefined {
  const revision = state.workloads.revision(revisionUidOf(pod));
  const policy = revision?.owner.namespace === pod.namespace && state.resolver.policyFor(revision.workload);
  if (!policy || !policy.rebalance?.surgeOnDrain || policy.rebalance.paused) return undefined;
  const { workload, owner } = revision;
  const isAvailable = (one: PodRecord): boolean => one.life === 'active' && availableAt(revision, one) <= now;
  const released = state.podIndex.releasedFrom(owner);
  const stays = (one: PodRecord): boolean =>
    one !== pod &&
    isAvailable(one) &&
    (!isDraining(state.nodes.get(one.node)) || Boolean(pod.release && !one.release));
  if (!isAvailable(pod) || [...state.podIndex.byOwner.get(revision.uid), ...released].some(stays))
    return undefined;
  const name = nameIn(policy, workload);
  const hasFailed = policy.status.rounds.some(
    (one) => one.workload === name && one.drain && backsOff(one, now),
  );
  const distribution =
    !hasFailed && !isRollingOut(state, revision) && Distribution.of(state, revision, policy);
  const startedAt = released[0]?.release?.surge?.startedAt;
  if (!distribution || isDoNotEvict(pod, now)) return undefined;
  return { distribution, surgeStart: startedAt ? Date.parse(startedAt) : undefined };
}

/** For a pod on a node that is being drained. `markedAt` is unknown if the node was so when we started. */
export function heldUntil(
  pod: PodRecord,
  { distribution, surgeStart }: LastPod,
  markedAt: number | undefined,
): number {
  const { state, pods } = distribution;
  const limits = (state.nodes.get(pod.node)?.taints ?? []).map(
    ({ key }) => LONGEST_MS_BY_TAINT.get(key ?? '') ?? LONGEST_MS,
  );
  const longestMs = Math.min(LONGEST_MS, ...limits);
  if (surgeStart !== undefined) return (markedAt ?? surgeStart) + longestMs;
  if (markedAt === undefined || !podsToDrain(distribution).includes(pod)) return 0;
  // A sibling's surge ends when the drain takes that sibling, while its replacement may still be starting.
  const isStarting = pods.some(
    ({ created = 0, readySince }) => readySince === undefined && (created + 1) * 1000 > markedAt,
  );
  return markedAt + (isStarting ? longestMs : Math.min(DUE_MS, longestMs));
}
