/** The parts of our resources' schemas. The CRDs are generated from those, with their descriptions and rules. */
import { z } from 'zod';
import { isObject } from './validation.js';

export const integer = (description: string): z.ZodInt => z.int().describe(description);
export const words = (description: string): z.ZodString => z.string().describe(description);
export const time = (description: string): z.ZodString =>
  z.string().meta({ description, format: 'date-time' });
export const names = (description: string): z.ZodType<readonly string[]> =>
  z.array(z.string()).describe(description);
export const choice = <const T extends string>(
  values: readonly T[],
  description: string,
): z.ZodOptional<z.ZodType<T>> => z.enum(values).describe(description).optional();

export const conditionSchema = z.object({
  type: words('What the condition is about.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether it holds.'),
  reason: words('The first cause in one word.'),
  message: words('The causes in full.'),
  observedGeneration: integer('The generation that it describes.').optional(),
  lastTransitionTime: time('When its status last changed.'),
});

export const conditionsSchema = (description: string): z.ZodArray<typeof conditionSchema> =>
  z.array(conditionSchema).meta({
    description,
    'x-kubernetes-list-type': 'map',
    'x-kubernetes-list-map-keys': ['type'],
  });

/** What an object's fields must meet together: once for files, and once in CEL for the API server. */
interface Rule<T> {
  field: string;
  message: string;
  holds: (value: T) => unknown;
  cel: string;
}

/** The rules run beside other faults, so that one pass reports them all. */
export function withRules<S extends z.ZodObject>(schema: S, ...rules: Rule<z.output<S>>[]): S {
  const when = ({ value }: { value: unknown }): boolean => isObject(value);
  const validations = rules.map(({ field, message, cel }) => ({ rule: cel, message: `${field} ${message}` }));
  return schema
    .check(
      ...rules.map(({ field, message, holds }) =>
        z.refine<z.output<S>>(holds, { when, path: [field], error: message }),
      ),
    )
    .meta({ 'x-kubernetes-validations': validations });
}
