/** The leader's patches. Each reply goes into the state at once, so no controller need remember what it has written. */
import { isDeepStrictEqual } from 'node:util';
import type { ApiRequest } from '../kube/client.js';
import { hasStatus, isRefusal } from '../kube/errors.js';
import { pathOf } from '../kube/resource.js';
import type { GroupRecord, PolicyRecord } from '../objects/custom-resources.js';
import type { Identity } from '../objects/metadata.js';
import type { PodRecord } from '../objects/pod.js';
import { quoting, type Reason, word } from '../reasons/reason.js';
import type { Store } from '../state/store.js';
import { type Context, recordOnPolicy } from './context.js';
import type { NoteCode } from './notes.js';

export async function write<R extends Identity>(
  { client, signal }: Context,
  store: Store<R>,
  request: ApiRequest,
): Promise<R> {
  const record = store.read(await client.json({ ...request, signal }));
  store.assume(record);
  return record;
}

/**
 * Returns undefined if the object is gone, or was re-created, which naming its UID shows. The server passes over that
 * UID in the status of a custom resource, so a status may reach a namesake, and is then planned anew.
 */
async function patch<R extends Identity>(
  context: Context,
  store: Store<R>,
  { uid, namespace, name }: R,
  { metadata, status }: { metadata?: object; status?: object },
  onRefusal: (why: Reason) => void,
): Promise<R | undefined> {
  const path = pathOf(store.resource, namespace, name) + (status ? '/status' : '');
  try {
    return await write(context, store, {
      method: 'PATCH',
      path,
      body: { metadata: { ...metadata, uid }, status },
    });
  } catch (error) {
    const wasRecreated = hasStatus(error, 422) && error.causes.some(({ field }) => field === 'metadata.uid');
    if (hasStatus(error, 404) || wasRecreated) return undefined;
    if (isRefusal(error)) onRefusal(quoting(error));
    throw error;
  }
}

/** A null removes an annotation. A refusal is noted under `code`, and thrown. */
export function annotatePod(
  context: Context,
  pod: PodRecord,
  annotations: object,
  code: NoteCode,
): Promise<PodRecord | undefined> {
  const { state, notes } = context;
  return patch(context, state.pods, pod, { metadata: { annotations } }, (why) => notes.onPod(pod, code, why));
}

export function patchPolicyStatus(
  context: Context,
  policy: PolicyRecord,
  status: object,
): Promise<PolicyRecord | undefined> {
  return patch(context, context.state.policies.storeOf(policy), policy, { status }, (because) =>
    recordOnPolicy(context, policy, 'Warning', 'StatusRefused', word({ code: 'StatusRefused', because })),
  );
}

export function patchGroupStatus(
  context: Context,
  group: GroupRecord,
  status: object,
): Promise<GroupRecord | undefined> {
  const { state, notes } = context;
  return patch(context, state.groups, group, { status }, (why) => notes.onGroup(group, 'StatusRefused', why));
}

/** Whether the stored status already has each of these fields, and none that is null here. It may have others, which are not ours to judge. */
export function isStored(status: object, stored: Record<string, unknown>): boolean {
  return Object.entries(status).every(([field, value]) => isDeepStrictEqual(stored[field] ?? null, value));
}
