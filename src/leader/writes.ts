/** The leader's patches. Each reply goes into the state at once, so no controller need remember what it has written. */
import { isDeepStrictEqual } from 'node:util';
import type { ApiRequest } from '../kube/client.js';
import { hasStatus } from '../kube/errors.js';
import { pathOf } from '../kube/resource.js';
import type { Identity } from '../objects/metadata.js';
import type { PodRecord } from '../objects/pod.js';
import type { Store } from '../state/store.js';
import type { Context } from './context.js';

export async function write<R extends Identity>(
  { client, signal }: Context,
  store: Store<R>,
  request: ApiRequest,
): Promise<void> {
  const reply = await client.json({ ...request, signal });
  store.assume(store.read(reply));
}

/**
 * Returns false if the object is gone, or was re-created, which naming its UID shows. The server passes over that
 * UID in the status of a custom resource, so a status may reach a namesake, and is then planned anew.
 */
async function patch<R extends Identity>(
  context: Context,
  store: Store<R>,
  { uid, namespace, name }: R,
  { metadata, status }: { metadata?: object; status?: object },
): Promise<boolean> {
  const path = pathOf(store.resource, namespace, name) + (status ? '/status' : '');
  try {
    await write(context, store, { method: 'PATCH', path, body: { metadata: { ...metadata, uid }, status } });
    return true;
  } catch (error) {
    const wasRecreated = hasStatus(error, 422) && error.causes.some(({ field }) => field === 'metadata.uid');
    if (hasStatus(error, 404) || wasRecreated) return false;
    throw error;
  }
}

/** A null removes an annotation. */
export async function annotatePod(context: Context, pod: PodRecord, annotations: object): Promise<void> {
  await patch(context, context.state.pods, pod, { metadata: { annotations } });
}

export function patchStatus<R extends Identity>(
  context: Context,
  store: Store<R>,
  record: R,
  status: object,
): Promise<boolean> {
  return patch(context, store, record, { status });
}

/** Whether the stored status already has each of these fields, and none that is null here. It may have others, which are not ours to judge. */
export function isStored(status: object, stored: Record<string, unknown>): boolean {
  return Object.entries(status).every(([field, value]) => isDeepStrictEqual(stored[field] ?? null, value));
}
