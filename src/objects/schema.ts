/**
 * The parts that Kubernetes' own objects share, as far as we read them. Unknown fields are dropped, and null
 * counts as absent, because that is how Go writes an empty list or time.
 */
import { z } from 'zod';
import type { Labels } from '../api/selector.js';
import { isObject } from '../api/validation.js';
import { parseQuantity } from '../kube/quantity.js';
import { parseVersion } from '../kube/version.js';
import type { Resources } from '../placement/fit.js';
import { interner, internText } from './intern.js';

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

export const metadataSchema = z.object({
  name: text,
  namespace: text,
  uid: text,
  resourceVersion: text,
  generation: z.number().nullish(),
  creationTimestamp: text,
  deletionTimestamp: text,
  labels: textMap,
  annotations: textMap,
  ownerReferences: listOf(
    z.object({
      apiVersion: text,
      kind: z.string(),
      name: z.string(),
      uid: text,
      controller: z.boolean().nullish(),
    }),
  ),
});

export type Metadata = z.infer<typeof metadataSchema>;

export const NO_LABELS: Labels = {};

/** What every record has. */
export interface Identity {
  uid: string;
  name: string;
  /** `default` if it has none. */
  namespace: string;
  /** Its resource version; 0 for an object that no API server has stored. */
  version: bigint;
  /** Seconds since the epoch. */
  created: number | undefined;
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
}

export function secondsOf(time: string | null | undefined): number | undefined {
  return time ? Math.floor(Date.parse(time) / 1000) || undefined : undefined;
}

export function identityOf(metadata: Metadata): Identity {
  return {
    uid: metadata.uid ?? '',
    name: metadata.name ?? '',
    namespace: internText(metadata.namespace || 'default'),
    version: parseVersion(metadata.resourceVersion),
    created: secondsOf(metadata.creationTimestamp),
  };
}

const owners = interner<OwnerReference>();

/** The controlling owner. A hand-written reference often leaves out `controller`, the API version and the UID. */
export function ownerOf({ ownerReferences }: Metadata): OwnerReference | undefined {
  const reference =
    ownerReferences?.find(({ controller }) => controller) ?? ownerReferences?.find(({ uid }) => !uid);
  if (!reference) return undefined;
  const { apiVersion, kind, name, uid } = reference;
  const owner = { apiVersion: apiVersion ?? 'apps/v1', kind, name, uid: uid ?? '' };
  return owners(`${uid} ${apiVersion} ${kind} ${name}`, () => owner);
}
