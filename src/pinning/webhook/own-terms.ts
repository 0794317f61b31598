/** A new pod's own required node affinity, which can only be narrowed once the pod is stored. */
import type { Requirement } from '../../api/selector.js';
import { isClusterPolicy } from '../../objects/custom-resources.js';
import type { PodRecord } from '../../objects/pod.js';
import { MOST_KEPT, weighsMore } from '../../objects/size.js';
import type { NodeTerm } from '../../seats/fit.js';
import { distinctTerms } from '../../seats/pins.js';
import { isPool } from '../../seats/selection.js';
import type { Governed } from '../../split/governed.js';
import { changeRequirements, pinsOfEntry } from '../../split/pod-forms.js';
import type { ClusterState } from '../../state/cluster-state.js';
import type { AdmittedSpec } from './admission.js';

// The scheduler matches each term against each node.
const MOST_TERMS = 100;
// A pod past the limit gets no pin, and other webhooks may add to it.
const HEAVIEST = 0.75 * MOST_KEPT;

/**
 * A pinned pod's terms, without the pin. Only requirements on the labels that a pin would use are taken out, so that
 * nobody can shed what admission requires by writing our annotation.
 */
function termsBeforePin(state: ClusterState, governed: Governed, pod: PodRecord): NodeTerm[] | undefined {
  const groups = [...new Set([...(pod.pin ?? []), ...governed.compiled.groups.map(({ name }) => name)])];
  const pinned = pinsOfEntry(state, { groups, values: undefined }, false).flatMap(({ terms }) =>
    terms.flat(),
  );
  const keys = new Set([pod.spread?.topologyKey, ...pinned.map(({ key }) => key)]);
  const textOf = ({ key, operator, values }: Requirement): string => [key, operator, values].join();
  const { affinity = [] } = governed.revision.owner.template;
  const own = new Set(affinity.flatMap(({ matchExpressions }) => matchExpressions?.map(textOf) ?? []));
  const terms = pod.requirements.affinity?.map((term) => ({
    ...term,
    matchExpressions: term.matchExpressions?.filter((one) => !keys.has(one.key) || own.has(textOf(one))),
  }));
  const wasAllPin = (term: NodeTerm): boolean =>
    term.matchExpressions?.length === 0 && !term.matchFields?.length;
  return terms?.some(wasAllPin) ? undefined : terms;
}

/**
 * The pod with one copy of its terms for each group that an open pin may have to admit, which changes nothing until the
 * pin narrows each copy. A pod that was restored from a backup first loses the pin that it had.
 */
export function withOwnTerms(state: ClusterState, governed: Governed, pod: PodRecord): PodRecord {
  const { policy, compiled, revision } = governed;
  const isRestored = pod.pin !== undefined && !isPool(revision.owner);
  const affinity = isRestored ? termsBeforePin(state, governed, pod) : pod.requirements.affinity;
  if (!affinity?.length && !isRestored) return pod;
  const terms = distinctTerms(affinity ?? []);
  const groups =
    compiled.spillAfterMs === undefined
      ? Math.max(...compiled.entries.map(({ groups }) => groups.length))
      : compiled.groups.length + Number(isClusterPolicy(policy));
  for (let copies = Math.max(Math.min(groups, Math.floor(MOST_TERMS / terms.length)), 1); ; copies--) {
    const repeated = affinity && Array.from({ length: copies }, () => terms).flat();
    const changed = changeRequirements({ ...pod, pin: undefined }, { affinity: repeated });
    if (copies === 1 || !weighsMore(changed, HEAVIEST)) return changed;
  }
}

/** The spec with the pod's affinity, and without the part of its node selector that was a pin. */
export function specWithTerms(spec: AdmittedSpec, { requirements }: PodRecord): AdmittedSpec {
  const required = requirements.affinity && { nodeSelectorTerms: requirements.affinity };
  const changed = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: required } };
  const hasTerms = required ?? spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return {
    ...spec,
    ...(spec.nodeSelector && { nodeSelector: requirements.nodeSelector }),
    ...(hasTerms && { affinity: changed as AdmittedSpec['affinity'] }),
  };
}
