import type { ClusterState } from '../state/cluster-state.js';
import type { Decision } from './decision.js';

/**
 * Whether a refusal or a spill may rest on a state that is older than the scheduler's.
 * Placing a pod never does harm that way: a seat that looks vacant is vacant.
 */
export function mayBeStale(state: ClusterState, decision: Decision): boolean {
  const { pod } = decision.query;
  if (state.sync === 'fixed' || !pod.owner) return false;
  if (decision.kind !== 'managed') return decision.kind === 'held' && decision.cause === 'unseen-owner';
  if (decision.outcome !== 'refused' && decision.outcome !== 'spilled') return false;
  const { revision, occupancy } = decision;
  const { fixedSeat = 1 } = occupancy;
  return (
    state.sync === 'behind' ||
    // Pod events come in order. Once this pod has arrived, so has the end of the one that it replaces.
    !state.pods.get(pod.uid) ||
    // A pod that its owner has no room for means that the owner has changed since we saw it.
    state.podIndex.byOwner.get(revision.uid).size > revision.owner.replicas ||
    fixedSeat < 1 ||
    fixedSeat > revision.replicas ||
    !state.knowsVolumesOf(pod) ||
    decision.candidates.has('unknown')
  );
}
