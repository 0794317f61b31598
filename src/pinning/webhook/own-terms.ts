/** A new pod's own required node affinity, which can only be narrowed once the pod is stored. */
import { isClusterPolicy } from '../../objects/custom-resources.js';
import type { PodRecord } from '../../objects/pod.js';
import { MOST_KEPT, weighsMore } from '../../objects/size.js';
import { distinctTerms } from '../../seats/pins.js';
import { isPool } from '../../seats/selection.js';
import type { Governed } from '../../split/governed.js';
import { changeRequirements } from '../../split/pod-forms.js';
import type { AdmittedSpec } from './admission.js';

// The scheduler matches each term against each node.
const MOST_TERMS = 100;
// A pod past the limit gets no pin, and other webhooks may add to it.
const HEAVIEST = 0.75 * MOST_KEPT;

/**
 * The pod with one copy of its terms for each group that an open pin may have to admit, which changes nothing until the
 * pin narrows each copy. A pod that was restored from a backup first loses the pin that it had.
 */
export function withOwnTerms({ policy, compiled, revision: { owner } }: Governed, pod: PodRecord): PodRecord {
  const isRestored = pod.pin !== undefined && !isPool(owner);
  const { affinity } = isRestored ? owner.template : pod.requirements;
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
