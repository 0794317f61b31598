import { z } from 'zod';
import { type Selector, selectorFields } from './selector.js';
import { besideOtherFaults, isObject } from './validation.js';

// The API server only accepts a CEL rule whose cost it can bound, so the lists have limits.
const MAX_ENTRIES = 100;
const MAX_GROUPS_IN_ENTRY = 20;
const MAX_GROUPS = 200;
const MAX_SELECTORS = 1000;

const count = z.int().min(0).max(2_147_483_647);

const labelSelectorSchema = z.strictObject(selectorFields);

const resourceSelectorSchema = z.strictObject({
  apiVersion: z.string().min(1),
  kind: z.string().min(1),
  name: z.string().optional(),
  namespace: z.string().optional(),
  labelSelector: labelSelectorSchema.optional(),
});

const entrySchema = z
  .strictObject({
    nodeGroupNames: z.array(z.string().min(1).max(253)).min(1).max(MAX_GROUPS_IN_ENTRY),
    weight: z.int().min(0),
    minReplicas: count.optional(),
    maxReplicas: count.optional(),
  })
  .refine(({ minReplicas = 0, maxReplicas = Infinity }) => !(minReplicas > maxReplicas), {
    ...besideOtherFaults,
    path: ['minReplicas'],
    error: 'must not be above maxReplicas',
  });

function checkEntries(entries: readonly unknown[], context: z.RefinementCtx): void {
  const fail = (message: string, ...path: (string | number)[]): void =>
    context.addIssue({ code: 'custom', message, path });
  if (entries.length > 0 && entries.every((entry) => isObject(entry) && entry.weight === 0)) {
    fail('needs at least one weight above 0');
  }
  const seen = new Set<unknown>();
  entries.forEach((entry, index) => {
    if (!isObject(entry) || !Array.isArray(entry.nodeGroupNames)) return;
    for (const name of entry.nodeGroupNames) {
      if (seen.has(name)) fail(`names node group ${JSON.stringify(name)} twice`, index, 'nodeGroupNames');
      seen.add(name);
    }
  });
  if (seen.size > MAX_GROUPS) fail(`must name at most ${MAX_GROUPS} node groups`);
}

export const policySpecSchema = z.strictObject({
  resourceSelectors: z.array(resourceSelectorSchema).min(1).max(MAX_SELECTORS),
  placement: z.strictObject({
    staticWeightList: z
      .array(entrySchema)
      .min(1)
      .max(MAX_ENTRIES)
      .superRefine(checkEntries, { when: ({ value }) => Array.isArray(value) }),
    whenFull: z.enum(['Wait', 'Spill']).optional(),
    spillAfterSeconds: count.optional(),
  }),
  inject: z.enum(['NodeAffinity', 'SchedulerName']).optional(),
  rebalance: z
    .strictObject({
      strategy: z.enum(['Surge', 'Evict']).optional(),
      maxUnavailable: count.min(1).optional(),
      retryAfterSeconds: count.min(1).optional(),
    })
    .optional(),
});

export const clusterPolicySpecSchema = policySpecSchema.extend({ namespaceSelector: labelSelectorSchema });

export type PolicySpec = z.infer<typeof policySpecSchema>;
export type ResourceSelector = z.infer<typeof resourceSelectorSchema>;

/** The selectors of a spec that may be broken elsewhere: they say whose pods must wait for the repair. */
export function readableSelectors(spec: unknown): ResourceSelector[] {
  if (!isObject(spec) || !Array.isArray(spec.resourceSelectors)) return [];
  const lenient = z.object(resourceSelectorSchema.shape);
  return spec.resourceSelectors.flatMap((selector) => lenient.safeParse(selector).data ?? []);
}

/** Undefined if the spec has none that can be read. */
export function readableNamespaceSelector(spec: unknown): Selector | undefined {
  return z.object(selectorFields).safeParse(isObject(spec) && spec.namespaceSelector).data;
}
