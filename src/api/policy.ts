import { z } from 'zod';
import { containersSchema } from './containers.js';
import { choice, integer, withRules, words } from './fields.js';
import { objectName } from './node-group.js';
import { type Selector, selectorFields } from './selector.js';
import { isObject } from './validation.js';

// The API server only accepts a CEL rule whose cost it can bound, so the lists have limits.
const MAX_ENTRIES = 100;
const MAX_GROUPS_IN_ENTRY = 20;
const MAX_GROUPS = 200;
const MAX_SELECTORS = 1000;
const MAX_WINDOWS = 20;
// Each open move may be stored in the policy's status.
const MAX_CONCURRENT = 500;

const count = (description: string, least = 0): z.ZodOptional<z.ZodInt> =>
  integer(description).min(least).max(2_147_483_647).optional();

const labelSelectorSchema = z.strictObject(selectorFields);

const resourceSelectorSchema = z.strictObject({
  apiVersion: words("The workload's API version, such as apps/v1. Only its group is compared.").min(1),
  kind: words(
    'Deployment, StatefulSet, Job, CronJob, ReplicaSet, or any kind that owns ReplicaSets. Pod makes one pool of the pods that it matches, and needs name or labelSelector.',
  ).min(1),
  name: words("One workload's name. If it is set, labelSelector is ignored.").optional(),
  namespace: words('Narrows a cluster policy. A namespaced policy can name only its own.').optional(),
  labelSelector: labelSelectorSchema
    .optional()
    .describe("Selects by the workload's own labels. For kind Pod, those are the pods'."),
});

const entrySchema = withRules(
  z.strictObject({
    nodeGroupNames: z.array(objectName).min(1).max(MAX_GROUPS_IN_ENTRY).meta({
      description: "The entry's node groups. Several pool their nodes and share its weight.",
      'x-kubernetes-list-type': 'set',
    }),
    weight: integer(
      "The entry's part of the replicas. At 0 it gets only its minimum, spilled pods, and what is left when every other entry is at its maximum.",
    ).min(0),
    minReplicas: count("A floor that is filled before any weight counts. It is part of the entry's share."),
    maxReplicas: count('The most pods of one revision that are placed here, spilled ones included.'),
    containers: containersSchema.optional(),
  }),
  {
    field: 'minReplicas',
    message: 'must not be above maxReplicas',
    holds: ({ minReplicas = 0, maxReplicas = Infinity }) => !(minReplicas > maxReplicas),
    cel: '!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas',
  },
);

const NO_WEIGHT = 'needs at least one weight above 0';
const TOO_MANY_GROUPS = `must name at most ${MAX_GROUPS} node groups`;

function checkEntries(entries: readonly unknown[], context: z.RefinementCtx): void {
  const fail = (message: string, ...path: (string | number)[]): void =>
    context.addIssue({ code: 'custom', message, path });
  if (entries.length > 0 && entries.every((entry) => isObject(entry) && entry.weight === 0)) {
    fail(NO_WEIGHT);
  }
  const seen = new Set<unknown>();
  entries.forEach((entry, index) => {
    if (!isObject(entry) || !Array.isArray(entry.nodeGroupNames)) return;
    for (const name of entry.nodeGroupNames) {
      if (seen.has(name)) fail(`names node group ${JSON.stringify(name)} twice`, index, 'nodeGroupNames');
      seen.add(name);
    }
  });
  if (seen.size > MAX_GROUPS) fail(TOO_MANY_GROUPS);
}

/** `checkEntries` in CEL. */
const ENTRY_RULES = [
  { rule: 'self.exists(e, e.weight > 0)', message: NO_WEIGHT },
  { rule: `self.map(e, size(e.nodeGroupNames)).sum() <= ${MAX_GROUPS}`, message: TOO_MANY_GROUPS },
  {
    rule: 'self.all(e, e.nodeGroupNames.all(n, self.exists_one(f, n in f.nodeGroupNames)))',
    message: 'names a node group twice',
  },
];

const placementFields = z.strictObject({
  staticWeightList: z
    .array(entrySchema)
    .min(1)
    .max(MAX_ENTRIES)
    .superRefine(checkEntries, { when: ({ value }) => Array.isArray(value) })
    .describe('The entries that share the replicas. A node in two entries belongs to the first.')
    .meta({ 'x-kubernetes-validations': ENTRY_RULES }),
  whenFull: choice(
    ['Wait', 'Spill'],
    'What a pod does when no entry with a vacant seat has a node for it. Wait, the default, leaves it Pending. Spill places it in another entry.',
  ),
  spillAfterSeconds: count(
    "How long a pod waits before it spills. Under the extender it is counted from the pod's creation, and the default is 0. For a pinned pod it is counted from when the scheduler finds no node, and the default is 300.",
  ),
  spillEarly: z
    .boolean()
    .optional()
    .describe(
      'Whether a pinned pod goes on at once when no node can come for it, or when it replaces a running pod and another entry has room. The default is true. With false, it waits all of spillAfterSeconds.',
    ),
  spillOnScaleUp: z
    .boolean()
    .optional()
    .describe(
      "With whenFull: Spill. If true, the pinned pods of a scale-up take free room in any entry, as the replacements of lost pods do. Those of a rollout still wait for their own entry's node. The default is false.",
    ),
  lastTryIn: objectName
    .optional()
    .describe(
      "A node group of one of the entries. A Job's pod whose failure would fail the Job goes to that entry.",
    ),
});

const placementSchema = withRules(placementFields, {
  field: 'lastTryIn',
  message: 'must name a node group of one of the entries',
  // The entries may have faults of their own.
  holds: ({ lastTryIn, staticWeightList }) =>
    lastTryIn === undefined ||
    [staticWeightList]
      .flat()
      .some((entry) => isObject(entry) && [entry.nodeGroupNames].flat().includes(lastTryIn)),
  cel: '!has(self.lastTryIn) || self.staticWeightList.exists(e, self.lastTryIn in e.nodeGroupNames)',
});

/** The API server refuses a window of another form. Here that is no fault of the whole policy, since it stops only moves. */
export const WINDOW_FORMS = {
  schedule:
    /^\s*(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|([0-9A-Za-z*?/,-]+\s+){4}[0-9A-Za-z*?/,-]+)\s*$/,
  duration: /^([0-9]+(\.[0-9]+)?[hms])+$/,
  timeZone: /^[A-Za-z][A-Za-z0-9_+-]*([/][A-Za-z0-9_+-]+)*$/,
};

const windowField = (field: keyof typeof WINDOW_FORMS, description: string): z.ZodString =>
  z.string().max(200).meta({ description, pattern: WINDOW_FORMS[field].source });

const windowSchema = z.strictObject({
  schedule: windowField(
    'schedule',
    'When the window opens, as a CronJob has it: five fields, or a word such as @daily.',
  ),
  duration: windowField('duration', 'How long it stays open, such as 8h or 1h30m.'),
  timeZone: windowField(
    'timeZone',
    "The schedule's time zone, such as Europe/Berlin. The default is UTC.",
  ).optional(),
});

const rebalanceSchema = z.strictObject({
  strategy: choice(
    ['Surge', 'SurgeOrEvict', 'Evict'],
    'Surge, the default, starts the replacement first, and leaves alone a workload that cannot surge. SurgeOrEvict evicts the pods of such a workload first, but never its last available one. Evict always evicts the old pod first, even the last one.',
  ),
  maxUnavailable: count('The most pods of one workload that are moved at a time. The default is 1.', 1),
  retryAfterSeconds: count(
    'The wait between two probes, and after a failed move, where it doubles each time. The default is 300.',
    1,
  ),
  maxConcurrent: integer(
    "The most pods that are moved at a time, among all of the policy's workloads. The default is 10.",
  )
    .min(1)
    .max(MAX_CONCURRENT)
    .optional(),
  paused: z
    .boolean()
    .optional()
    .describe('While true, no move starts. Open moves finish, and pods are still placed.'),
  windows: z
    .array(windowSchema)
    .max(MAX_WINDOWS)
    .optional()
    .describe('Moves start only while one of these is open. Without any, at any time.'),
  surgeOnDrain: z
    .boolean()
    .optional()
    .describe(
      'If true, a pod on a node that is cordoned or tainted for removal is moved by surge, also outside the windows.',
    ),
});

const specFields = {
  resourceSelectors: z
    .array(resourceSelectorSchema)
    .min(1)
    .max(MAX_SELECTORS)
    .describe(
      'The workloads to split. A PropagationPolicy beats a cluster policy. Then a selector by name beats one by labels, which beats one for a whole kind; then the oldest policy wins.',
    ),
  placement: placementSchema.describe('Where the pods go.'),
  inject: choice(
    ['NodeAffinity', 'SchedulerName'],
    "What the webhook does to the workloads' new pods. NodeAffinity has each pinned to its seat's node groups, which node autoscalers can see. SchedulerName sends each to the scheduler that calls the extender. If absent, pods are left as their template made them.",
  ),
  rebalance: rebalanceSchema
    .optional()
    .describe('If present, misplaced pods are moved. If absent, no pod that has a node ever is.'),
};

const CONTAINERS_NEED_PINS = {
  field: 'inject',
  message: 'must be NodeAffinity where an entry has containers',
  holds: ({ inject, placement }: { inject?: unknown; placement?: unknown }): boolean =>
    inject === 'NodeAffinity' ||
    !(
      isObject(placement) &&
      Array.isArray(placement.staticWeightList) &&
      placement.staticWeightList.some((entry) => isObject(entry) && entry.containers)
    ),
  cel: "has(self.inject) && self.inject == 'NodeAffinity' || self.placement.staticWeightList.all(e, !has(e.containers))",
};

export const policySpecSchema = withRules(z.strictObject(specFields), CONTAINERS_NEED_PINS);

export const clusterPolicySpecSchema = withRules(
  z.strictObject({
    ...specFields,
    namespaceSelector: labelSelectorSchema.describe(
      "The namespaces to cover, by their labels. Empty means all. The platform's namespaces, such as kube-system, kube-apportion's own namespace and those marked kube-apportion/ignore are never covered.",
    ),
  }),
  CONTAINERS_NEED_PINS,
);

export type PolicySpec = z.infer<typeof policySpecSchema>;
export type WindowSpec = z.infer<typeof windowSchema>;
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
