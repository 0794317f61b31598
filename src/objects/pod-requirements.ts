/** What a pod asks of a node, worked out as the scheduler does. */
import { z } from 'zod';
import { peakResources, type PodRequirements, type Resources, sumResources } from '../placement/fit.js';
import { interner } from './intern.js';
import { listOf, NO_LABELS, nodeSelectorSchema, quantities, resourcesOf, text, textMap } from './schema.js';

const resourcesSchema = z.object({ requests: quantities }).nullish();

export const requirementFields = {
  containers: listOf(z.object({ resources: resourcesSchema })),
  initContainers: listOf(z.object({ resources: resourcesSchema, restartPolicy: text })),
  resources: resourcesSchema,
  overhead: quantities,
  nodeSelector: textMap,
  tolerations: listOf(z.object({ key: text, operator: text, value: text, effect: text })),
  affinity: z
    .object({
      nodeAffinity: z
        .object({ requiredDuringSchedulingIgnoredDuringExecution: nodeSelectorSchema })
        .nullish(),
    })
    .nullish(),
};

type RequirementSpec = z.infer<z.ZodObject<typeof requirementFields>>;

function requestsOf(spec: RequirementSpec): Resources {
  // Init containers run one at a time, beside the sidecars that were started before them.
  const sidecars = new Map<string, number>();
  const stages: Resources[] = [];
  for (const { resources, restartPolicy } of spec.initContainers ?? []) {
    for (const [name, amount] of Object.entries(resourcesOf(resources?.requests))) {
      const total = amount + (sidecars.get(name) ?? 0);
      stages.push({ [name]: total });
      if (restartPolicy === 'Always') sidecars.set(name, total);
    }
  }
  const containers = (spec.containers ?? []).map(({ resources }) => resourcesOf(resources?.requests));
  const peak = peakResources([...stages, sumResources([Object.fromEntries(sidecars), ...containers])]);
  return sumResources([
    { ...peak, ...resourcesOf(spec.resources?.requests) },
    resourcesOf(spec.overhead),
    { pods: 1 },
  ]);
}

const known = interner<PodRequirements>();

export function requirementsOf(spec: RequirementSpec): PodRequirements {
  const { containers, initContainers, resources, overhead, nodeSelector, tolerations, affinity } = spec;
  const required = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  const sizes = [containers, initContainers, resources, overhead];
  const key = JSON.stringify([sizes, nodeSelector, tolerations, required]);
  return known(key, () => ({
    requests: requestsOf(spec),
    tolerations: tolerations ?? [],
    nodeSelector: nodeSelector ?? NO_LABELS,
    affinity: required?.nodeSelectorTerms ?? undefined,
  }));
}
