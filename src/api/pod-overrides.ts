/** What a node group adds to the pods that are sent to it. The rules are those that the API server has for a pod. */
import { z } from 'zod';
import { besideOtherFaults } from './validation.js';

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
  return z
    .record(z.string().regex(new RegExp(`^${KEY}$`)), value, {
      error: ({ code }) => (code === 'invalid_key' ? KEY_RULE : undefined),
    })
    .refine((map) => Object.keys(map).length <= MOST_ITEMS, `must have at most ${MOST_ITEMS} items`)
    .meta({ maxProperties: MOST_ITEMS });
}

const rule = (field: string, error: string): z.core.$ZodCustomParams => ({
  ...besideOtherFaults,
  path: [field],
  error,
});

const tolerationSchema = z
  .strictObject({
    key: z
      .string()
      .max(LONGEST_KEY)
      .regex(new RegExp(`^(${KEY})?$`), KEY_RULE)
      .optional(),
    operator: z.enum(['Equal', 'Exists']).optional(),
    value: labelValue.optional(),
    effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']).optional(),
    tolerationSeconds: z.int().min(0).optional(),
  })
  .refine(
    ({ key, operator }) => key || operator === 'Exists',
    rule('operator', 'must be Exists without a key'),
  )
  .refine(
    ({ value, operator }) => !value || operator !== 'Exists',
    rule('value', 'must be left out for Exists'),
  )
  .refine(
    ({ effect, tolerationSeconds }) => tolerationSeconds === undefined || effect === 'NoExecute',
    rule('effect', 'must be NoExecute with tolerationSeconds'),
  );

export const podOverridesSchema = z.strictObject({
  tolerations: z.array(tolerationSchema).max(MOST_ITEMS).optional(),
  labels: metadataMap(labelValue).optional(),
  annotations: metadataMap(z.string()).optional(),
  imageRegistry: z
    .string()
    .max(253)
    .regex(
      /^(localhost(:[0-9]+)?|[-a-z0-9]+(([.][-a-z0-9]+)+(:[0-9]+)?|:[0-9]+))([/][-a-z0-9_.]+)*$/,
      'must be a host, perhaps with a port and a path, such as mirror.example:5000/hub',
    )
    .optional(),
});

export type PodOverrides = z.infer<typeof podOverridesSchema>;

export type Tolerations = NonNullable<PodOverrides['tolerations']>;
