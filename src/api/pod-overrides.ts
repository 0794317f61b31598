/** What a node group adds to the pods that are sent to it. The rules are those that the API server has for a pod. */
import { z } from 'zod';
import { choice, integer, withRules, words } from './fields.js';

const NAME = '[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?';
const DOMAIN = '[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*';
const KEY = `(${DOMAIN}/)?${NAME}`;
const KEY_RULE = 'must be a name of letters, digits, "-", "_" and ".", perhaps after a domain and "/"';
const LONGEST_KEY = 317;
// The API server only accepts a CEL rule whose cost it can bound.
const MOST_ITEMS = 64;

export const LABEL_VALUE = new RegExp(`^(${NAME})?$`);

const labelValue = z.string().regex(LABEL_VALUE, 'must be up to 63 letters, digits, "-", "_" and "."');

function metadataMap(value: z.ZodString): z.ZodType<Record<string, string>> {
  const validation = { rule: `self.all(k, k.matches('^${KEY}$'))`, message: `each key ${KEY_RULE}` };
  return z
    .record(z.string().regex(new RegExp(`^${KEY}$`)), value, {
      error: ({ code }) => (code === 'invalid_key' ? KEY_RULE : undefined),
    })
    .refine((map) => Object.keys(map).length <= MOST_ITEMS, `must have at most ${MOST_ITEMS} items`)
    .meta({ maxProperties: MOST_ITEMS, 'x-kubernetes-validations': [validation] });
}

const EFFECTS = ['NoSchedule', 'PreferNoSchedule', 'NoExecute'] as const;
const REGISTRY = /^(localhost(:[0-9]+)?|[-a-z0-9]+(([.][-a-z0-9]+)+(:[0-9]+)?|:[0-9]+))([/][-a-z0-9_.]+)*$/;

const tolerationFields = {
  key: words("The taint's key. Without it, every taint is tolerated.")
    .max(LONGEST_KEY)
    .regex(new RegExp(`^(${KEY})?$`), KEY_RULE),
  operator: choice(['Equal', 'Exists'], 'Equal, the default, compares the value too.'),
  value: labelValue.describe("The taint's value."),
  effect: choice(EFFECTS, "The taint's effect. Without it, every effect is tolerated."),
  tolerationSeconds: integer('How long the pod stays on a node with a NoExecute taint.').min(0),
};

const tolerationSchema = withRules(
  z.strictObject(tolerationFields).partial(),
  {
    field: 'operator',
    message: 'must be Exists without a key',
    holds: ({ key, operator }) => key || operator === 'Exists',
    cel: "has(self.key) && self.key != '' || has(self.operator) && self.operator == 'Exists'",
  },
  {
    field: 'value',
    message: 'must be left out for Exists',
    holds: ({ value, operator }) => !value || operator !== 'Exists',
    cel: "!has(self.value) || self.value == '' || !has(self.operator) || self.operator != 'Exists'",
  },
  {
    field: 'effect',
    message: 'must be NoExecute with tolerationSeconds',
    holds: ({ effect, tolerationSeconds }) => tolerationSeconds === undefined || effect === 'NoExecute',
    cel: "!has(self.tolerationSeconds) || has(self.effect) && self.effect == 'NoExecute'",
  },
);

export const podOverridesSchema = z
  .strictObject({
    tolerations: z.array(tolerationSchema).max(MOST_ITEMS).describe("Added to the pod's own."),
    labels: metadataMap(labelValue).describe('Added to the pod. A label that it already has is kept.'),
    annotations: metadataMap(z.string()).describe('Added to the pod. One that it already has is kept.'),
    imageRegistry: words("Replaces the registry of every container's image.")
      .max(253)
      .regex(REGISTRY, 'must be a host, perhaps with a port and a path, such as mirror.example:5000/hub'),
  })
  .partial()
  .describe(
    'Changes to the pods that a policy with inject sends to this group. All but the tolerations need inject: NodeAffinity.',
  );

export type PodOverrides = z.infer<typeof podOverridesSchema>;

export type Tolerations = NonNullable<PodOverrides['tolerations']>;
