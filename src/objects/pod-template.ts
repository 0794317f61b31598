/** What a workload's next pod will be like, in the fields in which a running pod may differ from it. */
import { z } from 'zod';
import { SELECTOR_KEYS } from '../api/annotations.js';
import { isPassing } from '../seats/constraints.js';
import type { Constraints, PodRequirements, Toleration } from '../seats/fit.js';
import { tolerationsBeyond } from '../seats/pins.js';
import type { Spread } from '../seats/spread.js';
import { interner } from './intern.js';
import { templateMetadata } from './metadata.js';
import { requestsAndLimits, requirementFields, requirementsOf } from './pod-requirements.js';
import { hasOurGate, listOf, NO_LABELS, schedulingGates, text } from './schema.js';
import { spreadConstraints, spreadsOf } from './spread.js';

const { nodeSelector, affinity, tolerations } = requirementFields;

// The API server makes a limit the request of a pod that has none, but leaves a template as it was written.
const resources = requestsAndLimits.transform((given) => ({
  ...given,
  requests: { ...given?.limits, ...given?.requests },
}));
const containers = listOf(z.object({ name: text, resources, restartPolicy: text }));

/** A template that cannot be read counts as empty, so that its workload is still seen. */
export const templateSchema = z
  .object({
    metadata: templateMetadata.catch(undefined),
    spec: z.object({
      nodeSelector,
      affinity,
      tolerations,
      schedulingGates,
      topologySpreadConstraints: spreadConstraints,
      containers,
      initContainers: containers,
      resources: requirementFields.resources,
    }),
  })
  .optional()
  .catch(undefined);

export interface PodTemplate
  extends Constraints, Pick<PodRequirements, 'requests' | 'containers' | 'podLevel'> {
  /** Its author wrote our gate into it. */
  gated: boolean;
  spreads: readonly Spread[];
}

const known = interner<PodTemplate>();

export function templateOf(template: z.infer<typeof templateSchema>): PodTemplate {
  const spec = template?.spec ?? {};
  const spreads = spreadsOf(spec.topologySpreadConstraints, template?.metadata?.labels ?? NO_LABELS);
  const selectorKeys = template?.metadata?.annotations?.[SELECTOR_KEYS];
  return known(JSON.stringify({ ...spec, topologySpreadConstraints: spreads, selectorKeys }), () => {
    const { nodeSelector, affinity, tolerations, requests, containers, podLevel } = requirementsOf(
      spec,
      selectorKeys,
    );
    return {
      nodeSelector,
      affinity,
      tolerations,
      requests,
      containers,
      podLevel,
      spreads,
      gated: hasOurGate(spec.schedulingGates),
    };
  });
}

/** The template with one pod's constraints, to which admission plugins may have added. */
export function withConstraints(
  template: PodTemplate,
  { nodeSelector, affinity, tolerations }: Constraints,
): PodTemplate {
  const changed = { ...template, nodeSelector, affinity, tolerations };
  return known(JSON.stringify([changed]), () => changed);
}

/** The template with further tolerations. Those for a node's passing troubles, which every pod is given, are left out. */
export function tolerating(template: PodTemplate, tolerations: readonly Toleration[]): PodTemplate {
  const lasting = tolerations.filter((one) => !isPassing(one));
  const gained = lasting.length > 0 ? tolerationsBeyond(lasting, template.tolerations) : [];
  return gained.length > 0
    ? withConstraints(template, { ...template, tolerations: [...template.tolerations, ...gained] })
    : template;
}
