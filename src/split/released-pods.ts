/** How released pods bear on the pods of their ReplicaSet. */
import type { Surge } from '../api/move.js';
import type { PodRecord } from '../objects/pod.js';
import { isDraining } from '../seats/constraints.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Revision } from '../state/workload-index.js';

/**
 * The surges whose released pods serve in place of every pod that has no node. Those pods are their replacements,
 * and do not spill. Empty as soon as more pods are missing, since the workload is then short. A drain's replacement may spill.
 */
export function surgesAwaiting({ podIndex }: ClusterState, { uid, owner }: Revision): Surge[] {
  const surges = podIndex
    .releasedFrom(owner)
    .flatMap(({ readySince, release }) =>
      readySince === undefined || release?.surge?.drain ? [] : (release?.surge ?? []),
    );
  const bound = podIndex.byOwner.get(uid).size - podIndex.unbound.get(uid).size;
  return bound + surges.length >= owner.replicas ? surges : [];
}

/** The revision's pods on nodes that are being emptied. */
export function drainingPods({ nodes, podIndex }: ClusterState, { uid }: Revision): PodRecord[] {
  return [...podIndex.byOwner.get(uid)].filter(({ node }) => isDraining(nodes.get(node)));
}

/** Whether a pod that is not counted for the revision now may yet come back to it. */
export function hasPodsOut({ podIndex, adoptions }: ClusterState, { uid, owner }: Revision): boolean {
  return podIndex.releasedFrom(owner).length > 0 || adoptions.isAwaited(uid);
}

/** The latest creation time, in seconds. */
export function newestAmong(pods: readonly PodRecord[]): number {
  return pods.reduce((newest, { created = 0 }) => Math.max(newest, created), 0);
}

/** Of a ReplicaSet's pods, the first `count` that were made since a surge began. */
export function replacementsAmong(
  pods: Iterable<PodRecord>,
  { newestPod }: Surge,
  count: number,
): PodRecord[] {
  return [...pods]
    .filter(({ created = 0, life }) => created > newestPod && life === 'active')
    .sort((a, b) => (a.created ?? 0) - (b.created ?? 0))
    .slice(0, count);
}
