/**
 * How much the pod of a request may hold. It is measured before it is read, and only in the fields of `podSchema`,
 * because the others cost nothing more once they are parsed. The pods of the cluster have no such limits.
 */
import { z } from 'zod';
import { isObject } from '../api/validation.js';
import { podSchema } from './pod.js';

/** Kubernetes' own limit for the name of a pod or a node. */
export const LONGEST_NAME = 253;
// Kubernetes' own limit too. Some annotations are parsed, which multiplies their size.
const ANNOTATION_CHARACTERS = 256 * 1024;
// A real pod has a few hundred. The 1.5 MiB that etcd allows have room for about 160,000 labels, 100,000
// tolerations, 60,000 resource names or 25,000 containers.
const MOST_ITEMS = 200_000;

type Counter = (value: unknown) => number;

/** Makes a function that counts the items in those lists and maps of a value that `schema` reads. */
function counterFor(schema: z.core.$ZodType): Counter {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable) return counterFor(schema.unwrap());
  if (schema instanceof z.ZodObject) {
    const shape: z.core.$ZodShape = schema.shape;
    const fields = Object.entries(shape).map(([name, field]) => ({ name, count: counterFor(field) }));
    return (value) =>
      isObject(value) ? fields.reduce((sum, { name, count }) => sum + count(value[name]), 0) : 0;
  }
  if (schema instanceof z.ZodArray) {
    // The strings of a list cost us little, and a stored pod has room for more of them than of anything else.
    if (schema.element instanceof z.ZodString) return () => 0;
    const count = counterFor(schema.element);
    return (value) =>
      Array.isArray(value) ? value.reduce((sum: number, item) => sum + 1 + count(item), 0) : 0;
  }
  return (value) => (typeof value === 'object' && value ? Object.keys(value).length : 0);
}

const countItems = counterFor(podSchema);

const lengthOf = (text: unknown): number => (typeof text === 'string' ? text.length : 0);

/** The limit that a pod is past, if any. A malformed pod is left to its schema. */
export function whyTooLarge(pod: unknown): string | undefined {
  if (countItems(pod) > MOST_ITEMS)
    return `the pod has more than ${MOST_ITEMS} containers, resource names and other items of lists and maps`;
  const metadata = isObject(pod) && isObject(pod.metadata) ? pod.metadata : {};
  const long = ['name', 'namespace', 'uid'].find((field) => lengthOf(metadata[field]) > LONGEST_NAME);
  if (long) return `the pod's ${long} is longer than ${LONGEST_NAME} characters`;
  const annotations = isObject(metadata.annotations) ? Object.entries(metadata.annotations) : [];
  if (annotations.reduce((sum, [key, text]) => sum + key.length + lengthOf(text), 0) > ANNOTATION_CHARACTERS)
    return `the pod's annotations are longer than ${ANNOTATION_CHARACTERS / 1024} KiB`;
  return undefined;
}
