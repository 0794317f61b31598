/** Admission plugins add to a template's constraints, as a namespace's node selector or a runtime class does. */
import { type PodTemplate, withConstraints } from '../objects/pod-template.js';
import type { PodRecord } from '../objects/pod.js';
import { selectsNodes } from '../seats/constraints.js';
import type { Constraints } from '../seats/fit.js';
import type { Workload } from '../seats/selection.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Revision } from '../state/workload-index.js';

/** For one pod, which has no pin. Its own constraints count where it has any. */
export function templateFor({ owner: { template } }: Revision, own: Constraints): PodTemplate {
  return selectsNodes(own) ? withConstraints(template, own) : template;
}

/** A pinned pod's own affinity cannot be told from its pin, so its template speaks for it. */
export function templateOfPod(revision: Revision, { pin, requirements }: PodRecord): PodTemplate {
  return pin ? revision.owner.template : templateFor(revision, requirements);
}

const isNewer = ({ created = 0, uid }: PodRecord, other: PodRecord): boolean =>
  created === (other.created ?? 0) ? uid > other.uid : created > (other.created ?? 0);

/**
 * For a whole revision, or for the template that is to follow it: with what its newest pod's node selector has gained.
 * Gains in affinity cannot be told from a pin.
 */
export function admittedTemplate(
  { podIndex }: ClusterState,
  { uid, owner }: Revision,
  template = owner.template,
): PodTemplate {
  let newest: PodRecord | undefined;
  for (const pod of podIndex.byOwner.get(uid)) if (!newest || isNewer(pod, newest)) newest = pod;
  const gained = Object.entries(newest?.requirements.nodeSelector ?? {}).filter(
    ([key]) => !Object.hasOwn(owner.template.nodeSelector, key),
  );
  if (!newest || gained.length === 0) return template;
  const nodeSelector = { ...Object.fromEntries(gained), ...template.nodeSelector };
  // A runtime class brings the tolerations for its nodes too.
  return withConstraints(template, {
    ...template,
    nodeSelector,
    tolerations: newest.requirements.tolerations,
  });
}

/** What the workload's next pod will be like. */
export function templateOfWorkload(state: ClusterState, workload: Workload): PodTemplate | undefined {
  const [current] = state.workloads.revisionsOf(workload);
  return current && admittedTemplate(state, current, state.workloads.get(workload.uid)?.template);
}
