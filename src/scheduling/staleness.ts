import type { Decision } from './decision.js';
import { Place } from './candidate-nodes.js';
import type { PodRecord } from '../objects/pod.js';
import type { View } from '../state/cluster-state.js';

/**
 * Whether a refusal or a spill may rest on a view that is older than the scheduler's.
 * Placing a pod never does harm that way: a seat that looks vacant is vacant.
 */
export function isDoubtful(view: View, pod: PodRecord, decision: Decision): boolean {
  if (view.state === 'fixed' || !pod.owner) return false;
  if (decision.outcome === 'held') return decision.assessment.cause === 'unseen-owner';
  if (decision.outcome !== 'refused' && decision.outcome !== 'spilled') return false;
  const { revision, standing } = decision.assessment;
  const { fixedSeat = 1 } = standing;
  return (
    view.state === 'behind' ||
    // Pod events come in order. Once this pod has arrived, so has the end of the one that it replaces.
    !view.pods.get(pod.uid) ||
    // A pod that its owner has no room for means that the owner has changed since we saw it.
    view.census.byOwner.get(revision.set.uid).size > revision.set.replicas ||
    fixedSeat < 1 ||
    fixedSeat > revision.replicas ||
    !view.knowsVolumesOf(pod) ||
    decision.offer.has(Place.unknown)
  );
}
