/**
 * The parts that Kubernetes' own objects share, as far as we read them. Unknown fields are dropped, and null
 * counts as absent, because that is how Go writes an empty list or time.
 */
import { z } from 'zod';
import { GATE } from '../api/annotations.js';
import type { Labels } from '../api/selector.js';
import { isObject } from '../api/validation.js';
import { parseQuantity } from '../kube/quantity.js';
import type { Resources } from '../seats/fit.js';

export const NO_LABELS: Labels = {};

export const text = z.string().nullish();

/** Unlike z.record, this makes no copy and stops at the first fault, of which a request could hold a million. */
function mapOf<T>(accepts: (value: unknown) => value is T, message: string): z.ZodType<Record<string, T>> {
  return z.custom<Record<string, T>>(isObject, 'must be an object').check(({ value, issues }) => {
    for (const key in value) {
      if (!accepts(value[key]))
        return void issues.push({ code: 'custom', message, path: [key], input: value });
    }
  });
}

export const textMap = mapOf(
  (value) => typeof value === 'string',
  'must be a string (put it in quotes)',
).nullish();

export function listOf<T extends z.ZodType>(item: T): z.ZodOptional<z.ZodNullable<z.ZodArray<T>>> {
  return z.array(item).nullish();
}

export const requirements = listOf(
  z.object({ key: z.string(), operator: z.string(), values: listOf(z.string()) }),
);

export const nodeSelectorSchema = z
  .object({
    nodeSelectorTerms: listOf(z.object({ matchExpressions: requirements, matchFields: requirements })),
  })
  .nullish();

export const quantities = mapOf(
  (value): value is string | number =>
    (typeof value === 'string' || typeof value === 'number') && Number.isFinite(parseQuantity(value)),
  'must be a quantity, such as 500m or 2Gi',
).nullish();

export function resourcesOf(amounts: z.infer<typeof quantities>): Resources {
  return Object.fromEntries(
    Object.entries(amounts ?? {}).map(([name, amount]) => [
      name,
      parseQuantity(amount, name === 'cpu' ? 3 : 0),
    ]),
  );
}

export const schedulingGates = listOf(z.looseObject({ name: text }));

export function hasOurGate(gates: z.infer<typeof schedulingGates>): boolean {
  return gates?.some(({ name }) => name === GATE) ?? false;
}
