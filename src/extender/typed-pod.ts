/** A pod that was typed into curl has no owner reference, or one without a UID. This finds the revision it means. */
import type { PodRecord } from '../objects/pod.js';
import { guessRevisions } from '../sources/hand-written.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Revision } from '../state/workload-index.js';

export function guessRevision(state: ClusterState, pod: PodRecord, attempt: boolean): Revision | undefined {
  const { owner } = pod;
  // The scheduler's pods are never guessed at. A stored pod without an owner is no replica, whatever its labels.
  if (owner ? owner.uid && attempt && state.sync !== 'fixed' : pod.uid && pod.version > 0) return undefined;
  if (state.workloads.get(owner?.uid) || !state.resolver.hasPoliciesFor(pod.namespace)) return undefined;
  const guesses = guessRevisions(state.workloads, pod);
  return guesses.find(({ workload }) => state.resolver.policyFor(workload)) ?? guesses[0];
}
