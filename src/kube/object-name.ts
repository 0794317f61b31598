/** Tells which object this is, even if nothing else of it can be read. */
import { z } from 'zod';

export interface ObjectName {
  uid: string;
  name: string;
  namespace: string;
}

const text = z.string().catch('');
const namedSchema = z
  .object({ metadata: z.object({ uid: text, name: text, namespace: text }) })
  .catch({ metadata: { uid: '', name: '', namespace: '' } });

/** As in a record, the namespace is `default` if there is none. */
export function objectNameOf(object: unknown): ObjectName {
  const { metadata } = namedSchema.parse(object);
  return { ...metadata, namespace: metadata.namespace || 'default' };
}

/** Such as `shop/web`, or `spot-a` for an object without a namespace. */
export function describeObject(object: unknown): string {
  const { namespace, name } = namedSchema.parse(object).metadata;
  return namespace ? `${namespace}/${name}` : name;
}
