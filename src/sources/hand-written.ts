/** Objects that a person wrote name their owners without UIDs, or not at all. This guesses what they meant. */
import { isEmptySelector, type Labels, matches } from '../api/selector.js';
import { compareText } from '../kube/text.js';
import type { OwnerRecord } from '../objects/owner.js';
import type { PodRecord } from '../objects/pod.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Revision, WorkloadIndex } from '../state/workload-index.js';
import { adapterFor } from '../workloads/kinds.js';

export const madeUpUid = (kind: string, namespace: string, name: string): string =>
  `${kind}/${namespace}/${name}`;

/** The revisions that a pod could belong to: by its owner's name, else by its labels. */
export function guessRevisions(workloads: WorkloadIndex, pod: PodRecord, labels: Labels): Revision[] {
  if (pod.owner && !adapterFor(pod.owner)) return [];
  const named = pod.owner && workloads.named(pod.namespace, pod.owner);
  const revision = workloads.revision(named?.uid);
  if (revision?.adapter.ownsPods) return [revision];
  const selects = ({ selector }: OwnerRecord): boolean =>
    selector !== undefined && !isEmptySelector(selector) && matches(selector, labels);
  return (named ? [named] : workloads.owners(pod.namespace).filter(selects))
    .sort((a, b) => compareText(a.name, b.name) || compareText(a.kind, b.kind))
    .flatMap((owner) => workloads.revisionsOf(workloads.workloadOf(owner)).slice(0, 1));
}

/** Gives the ReplicaSets and pods that came from files the owner references that their controllers would have. */
export function adoptOrphans(
  { workloads, pods }: ClusterState,
  podLabels: ReadonlyMap<string, Labels>,
): void {
  for (const owner of workloads.owners()) {
    const { parent, namespace } = owner;
    if (!parent || workloads.parentOf(owner)) continue;
    const uid =
      workloads.named(namespace, parent)?.uid ??
      (parent.uid || madeUpUid(parent.kind, namespace, parent.name));
    workloads.storeOf(owner)?.set({ ...owner, parent: { ...parent, uid } });
  }
  for (const [uid, labels] of podLabels) {
    const pod = pods.get(uid);
    // A stored pod without an owner really has none.
    if (!pod || (pod.owner ? workloads.get(pod.owner.uid) : pod.version > 0)) continue;
    const [revision] = guessRevisions(workloads, pod, labels);
    if (revision) pods.set({ ...pod, owner: revision.owner });
  }
}
