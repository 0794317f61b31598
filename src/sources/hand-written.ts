/** Objects that a person wrote name their owners without UIDs, or not at all. This guesses what they meant. */
import { isEmptySelector, matches } from '../api/selector.js';
import { compareText } from '../kube/text.js';
import type { OwnerRecord } from '../objects/owner.js';
import { labelsOf, type PodRecord } from '../objects/pod.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Revision, WorkloadIndex } from '../state/workload-index.js';
import { adapterFor } from '../workloads/kinds.js';

export const madeUpUid = (kind: string, namespace: string, name: string): string =>
  `${kind}/${namespace}/${name}`;

/** The revisions that a pod could belong to: by its owner's name, else by its labels. */
export function guessRevisions(workloads: WorkloadIndex, pod: PodRecord): Revision[] {
  if (pod.controller && !adapterFor(pod.controller)) return [];
  const labels = labelsOf(pod);
  const named = pod.controller && workloads.named(pod.namespace, pod.controller);
  const revision = workloads.revision(named?.uid);
  if (revision?.adapter.ownsPods) return [revision];
  const selects = ({ selector }: OwnerRecord): boolean =>
    selector !== undefined && !isEmptySelector(selector) && matches(selector, labels);
  return (named ? [named] : workloads.owners(pod.namespace).filter(selects))
    .sort((a, b) => compareText(a.name, b.name) || compareText(a.kind, b.kind))
    .flatMap((owner) => workloads.revisionsOf(workloads.workloadOf(owner)).slice(0, 1));
}

/** Gives the ReplicaSets and pods that came from files the owner references that their controllers would have. */
export function adoptOrphans({ workloads, pods, pools }: ClusterState, podUids: readonly string[]): void {
  for (const owner of workloads.owners()) {
    const { parent, namespace } = owner;
    if (!parent || workloads.parentOf(owner)) continue;
    const uid =
      workloads.named(namespace, parent)?.uid ??
      (parent.uid || madeUpUid(parent.kind, namespace, parent.name));
    workloads.storeOf(owner)?.set({ ...owner, parent: { ...parent, uid } });
  }
  for (const uid of podUids) {
    const pod = pods.get(uid);
    // A stored pod without an owner really has none.
    if (!pod || (pod.controller ? workloads.get(pod.controller.uid) : pod.version > 0)) continue;
    const [revision] = guessRevisions(workloads, pod);
    if (revision) pods.set(pools.assign({ ...pod, controller: revision.owner }));
  }
}
