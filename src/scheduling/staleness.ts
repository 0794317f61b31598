import type { PodRecord } from '../objects/pod.js';
import type { ClusterState } from '../state/cluster-state.js';
import { Place } from './candidate-nodes.js';
import type { Decision } from './decision.js';

/**
 * Whether a refusal or a spill may rest on a view that is older than the scheduler's.
 * Placing a pod never does harm that way: a seat that looks vacant is vacant.
 */
export function mayBeStale(state: ClusterState, pod: PodRecord, decision: Decision): boolean {
  if (state.sync === 'fixed' || !pod.owner) return false;
  if (decision.outcome === 'held') return decision.assessment.cause === 'unseen-owner';
  if (decision.outcome !== 'refused' && decision.outcome !== 'spilled') return false;
  const { revision, occupancy } = decision.assessment;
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
    decision.offer.has(Place.unknown)
  );
}
