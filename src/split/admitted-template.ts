/** Admission plugins add to a template's constraints, as a namespace's node selector or a runtime class does. */
import { type PodTemplate, tolerating, withConstraints } from '../objects/pod-template.js';
import type { PodRecord } from '../objects/pod.js';
import { selectsNodes } from '../seats/constraints.js';
import type { Constraints, Toleration } from '../seats/fit.js';
import { tolerationsBeyond } from '../seats/pins.js';
import type { Workload } from '../seats/selection.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Revision } from '../state/workload-index.js';

/** For one pod, which has no pin. One that was typed by hand may leave out the template's selector. */
export function templateFor({ owner: { template } }: Revision, own: Constraints): PodTemplate {
  return selectsNodes(own) ? withConstraints(template, own) : tolerating(template, own.tolerations);
}

/** A pinned pod's own affinity cannot be told from its pin, so its template speaks for that. */
export function templateOfPod(revision: Revision, { pin, requirements }: PodRecord): PodTemplate {
  return pin
    ? tolerating(revision.owner.template, requirements.tolerations)
    : templateFor(revision, requirements);
}

const isNewer = ({ created = 0, uid }: PodRecord, other: PodRecord): boolean =>
  created === (other.created ?? 0) ? uid > other.uid : created > (other.created ?? 0);

/** The tolerations that a pod has from neither its template nor us. */
function gainedTolerations(state: ClusterState, { owner, workload }: Revision, pod: PodRecord): Toleration[] {
  const { inject, compiled } = state.policies.get(state.resolver.keysFor(workload)[0]) ?? {};
  const groups = [...(pod.pin ?? []), ...((inject && compiled?.groups.map(({ name }) => name)) || [])];
  return tolerationsBeyond(pod.requirements.tolerations, [
    ...owner.template.tolerations,
    ...state.tolerationsEverOf(groups),
  ]);
}

/**
 * For a whole revision, or for the template that is to follow it: with what its newest pod's node selector and
 * tolerations have gained. Gains in affinity cannot be told from a pin.
 */
export function admittedTemplate(
  state: ClusterState,
  revision: Revision,
  template = revision.owner.template,
): PodTemplate {
  const { uid, owner } = revision;
  let newest: PodRecord | undefined;
  for (const pod of state.podIndex.byOwner.get(uid)) if (!newest || isNewer(pod, newest)) newest = pod;
  if (!newest) return template;
  const gained = Object.entries(newest.requirements.nodeSelector).filter(
    ([key]) => !Object.hasOwn(owner.template.nodeSelector, key),
  );
  const nodeSelector = { ...Object.fromEntries(gained), ...template.nodeSelector };
  const selecting = gained.length > 0 ? withConstraints(template, { ...template, nodeSelector }) : template;
  return tolerating(selecting, gainedTolerations(state, revision, newest));
}

/** What the workload's next pod will be like. */
export function templateOfWorkload(state: ClusterState, workload: Workload): PodTemplate | undefined {
  const [current] = state.workloads.revisionsOf(workload);
  return current && admittedTemplate(state, current, state.workloads.get(workload.uid)?.template);
}
