/** What a pod asks of a node, worked out as the scheduler does. */
import { z } from 'zod';
import {
  type ContainerSize,
  peakResources,
  type PodRequirements,
  type Resources,
  sumResources,
} from '../seats/fit.js';
import { antiAffinitySchema } from './anti-affinity.js';
import { interner } from './intern.js';
import { listOf, NO_LABELS, nodeSelectorSchema, quantities, resourcesOf, text, textMap } from './schema.js';
import { withPinAsAffinity } from './selector-pin.js';

const resourcesSchema = z.object({ requests: quantities }).nullish();
export const requestsAndLimits = z.object({ requests: quantities, limits: quantities }).nullish();

export const containerStatusFields = {
  name: text,
  allocatedResources: quantities,
  resources: resourcesSchema,
};

type ContainerStatus = z.infer<z.ZodObject<typeof containerStatusFields>>;

export const requirementFields = {
  containers: listOf(z.object({ name: text, resources: requestsAndLimits })),
  initContainers: listOf(z.object({ name: text, resources: requestsAndLimits, restartPolicy: text })),
  resources: requestsAndLimits,
  overhead: quantities,
  resourceClaims: listOf(z.object({})),
  priority: z.number().nullish(),
  preemptionPolicy: text,
  nodeSelector: textMap,
  tolerations: listOf(z.object({ key: text, operator: text, value: text, effect: text })),
  affinity: z
    .object({
      nodeAffinity: z
        .object({ requiredDuringSchedulingIgnoredDuringExecution: nodeSelectorSchema })
        .nullish(),
      podAntiAffinity: antiAffinitySchema,
    })
    .nullish(),
};

type RequirementSpec = z.infer<z.ZodObject<typeof requirementFields>>;
type Container = NonNullable<RequirementSpec['containers']>[number];

/** What a container is specified to request, and what it has been allocated and has in fact. They differ in a resize. */
type Sizes = z.infer<typeof quantities>[];

const largest = (sizes: Sizes): Resources => peakResources(sizes.map(resourcesOf));

function requestsOf(
  { resources, overhead }: RequirementSpec,
  containers: readonly Sizes[],
  initContainers: readonly (readonly [Sizes, isSidecar: boolean])[],
): Resources {
  // Init containers run one at a time, beside the sidecars that were started before them.
  const sidecars = new Map<string, number>();
  const initPeak = new Map<string, number>();
  for (const [sizes, isSidecar] of initContainers) {
    for (const [name, amount] of Object.entries(largest(sizes))) {
      const total = amount + (sidecars.get(name) ?? 0);
      initPeak.set(name, Math.max(total, initPeak.get(name) ?? 0));
      if (isSidecar) sidecars.set(name, total);
    }
  }
  const running = sumResources([Object.fromEntries(sidecars), ...containers.map(largest)]);
  const peak = peakResources([Object.fromEntries(initPeak), running]);
  return sumResources([{ ...peak, ...resourcesOf(resources?.requests) }, resourcesOf(overhead), { pods: 1 }]);
}

function containerSize({ name, resources }: Container, isInit: boolean): ContainerSize {
  return {
    name: name ?? '',
    requests: resourcesOf(resources?.requests),
    limits: resourcesOf(resources?.limits),
    isInit,
  };
}

const known = interner<PodRequirements>();

export function requirementsOf(
  spec: RequirementSpec,
  selectorKeys: string | undefined,
  statuses: readonly ContainerStatus[] = [],
): PodRequirements {
  const { containers, initContainers, resources, overhead, nodeSelector, tolerations, affinity } = spec;
  const byName = new Map(statuses.map((status) => [status.name, status]));
  const sizesOf = ({ name, resources }: Container): Sizes => {
    const status = byName.get(name);
    // Each status is used once, or a request could multiply a large one by thousands of equal names.
    byName.delete(name);
    return [resources?.requests, status?.allocatedResources, status?.resources?.requests];
  };
  const sizes = (containers ?? []).map(sizesOf);
  const initSizes = (initContainers ?? []).map(
    (one) => [sizesOf(one), one.restartPolicy === 'Always'] as const,
  );
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const rest = {
    tolerations: tolerations ?? [],
    ...withPinAsAffinity(
      { nodeSelector: nodeSelector ?? NO_LABELS, affinity: terms ?? undefined },
      selectorKeys,
    ),
    priority: spec.priority ?? 0,
    preempts: spec.preemptionPolicy !== 'Never',
    claimsDevices: Boolean(spec.resourceClaims?.length),
  };
  return known(
    JSON.stringify([containers, initContainers, sizes, initSizes, resources, overhead, rest]),
    () => ({
      requests: requestsOf(spec, sizes, initSizes),
      containers: [
        ...(containers ?? []).map((one) => containerSize(one, false)),
        ...(initContainers ?? []).map((one) => containerSize(one, one.restartPolicy !== 'Always')),
      ],
      ...(resources && {
        podLevel: { requests: resourcesOf(resources.requests), limits: resourcesOf(resources.limits) },
      }),
      ...rest,
    }),
  );
}
