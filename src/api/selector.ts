import { z } from 'zod';
import { names, withRules, words } from './fields.js';

export type Labels = Readonly<Record<string, string>>;

export interface Requirement {
  key: string;
  operator: string;
  values?: readonly string[] | null;
}

export interface Selector {
  matchLabels?: Labels | null;
  matchExpressions?: readonly Requirement[] | null;
}

const requirementSchema = withRules(
  z.strictObject({
    key: words("The label's key.").min(1),
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']).describe('How the label is compared.'),
    values: names('The values for In and NotIn.').optional(),
  }),
  {
    field: 'values',
    message: 'must be given for In and NotIn, and left out for Exists and DoesNotExist',
    holds: ({ operator, values }) =>
      !(values?.length ? ['Exists', 'DoesNotExist'] : ['In', 'NotIn']).includes(operator),
    cel: "(self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)",
  },
);

/** The fields of a label selector, as our resources accept them. */
export const selectorFields = {
  matchLabels: z
    .record(z.string(), z.string())
    .optional()
    .describe('Labels that must all have these values.'),
  matchExpressions: z
    .array(requirementSchema)
    .max(64)
    .optional()
    .describe('Requirements that must all be met.'),
};

/** A label may be called `constructor`, so inherited properties must not pass for labels. */
export function labelOf(labels: Labels, key: string): string | undefined {
  return Object.hasOwn(labels, key) ? labels[key] : undefined;
}

/** As in Kubernetes, anything but a 64-bit integer in decimal is neither above nor below. */
function isAbove(...texts: [string | undefined, string | undefined]): boolean {
  const [a, b] = texts.map((text = '') => (/^[+-]?\d+$/.test(text) ? BigInt(text) : undefined));
  return a !== undefined && b !== undefined && a > b && a < 2n ** 63n && b >= -(2n ** 63n);
}

function meets(labels: Labels, { key, operator, values }: Requirement): boolean {
  const value = labelOf(labels, key);
  const listed = value !== undefined && (values?.includes(value) ?? false);
  switch (operator) {
    case 'In':
      return listed;
    case 'NotIn':
      return !listed;
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    case 'Gt':
      return isAbove(value, values?.[0]);
    case 'Lt':
      return isAbove(values?.[0], value);
    default:
      return false;
  }
}

export function isEmptySelector(selector: Selector | null | undefined): boolean {
  return Object.keys(selector?.matchLabels ?? {}).length === 0 && !selector?.matchExpressions?.length;
}

/** Its labels as requirements, by key, and then its expressions. */
export function requirementsIn({ matchLabels, matchExpressions }: Selector): Requirement[] {
  return [
    ...Object.entries(matchLabels ?? {})
      .sort()
      .map(([key, value]) => ({ key, operator: 'In', values: [value] })),
    ...(matchExpressions ?? []),
  ];
}

/** As `kubectl get -l` takes it. */
export function describeRequirement({ key, operator, values }: Requirement): string {
  if (!values?.length) return operator === 'Exists' ? key : `!${key}`;
  return operator === 'In' && values.length === 1
    ? `${key}=${values.join()}`
    : `${key} ${operator.toLowerCase()} (${values.join()})`;
}

/** An empty selector matches everything. */
export function matches({ matchLabels, matchExpressions }: Selector, labels: Labels): boolean {
  for (const key in matchLabels) if (labelOf(labels, key) !== matchLabels[key]) return false;
  return matchExpressions?.every((requirement) => meets(labels, requirement)) ?? true;
}
