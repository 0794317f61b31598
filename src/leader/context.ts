import { isDeepStrictEqual } from 'node:util';
import type { MoveOutcome } from '../api/move.js';
import { isObject } from '../api/validation.js';
import type { ApiClient } from '../kube/client.js';
import { hasStatus } from '../kube/errors.js';
import type { EventRecorder } from '../kube/events.js';
import { pathOf, type Resource } from '../kube/resource.js';
import type { Runtime } from '../kube/runtime.js';
import type { Placers } from '../moves/replacements.js';
import type { Identity } from '../objects/metadata.js';
import { RESOURCES } from '../objects/resources.js';
import type { ClusterState } from '../state/cluster-state.js';

/** What every controller works with, for one term of leadership. The signal aborts when the term ends. */
export interface Context extends Runtime, Placers {
  state: ClusterState;
  client: ApiClient;
  recorder: Pick<EventRecorder, 'record'>;
  /** Each is given the policy's key. */
  onEviction: (policy: string) => void;
  onPin: (policy: string) => void;
  onReplacement: (policy: string) => void;
  onMoveEnded: (policy: string, outcome: MoveOutcome, pods: number) => void;
}

/** What a controller is doing or waiting for: a reason and a message for a condition. */
export interface Note {
  reason: string;
  message: string;
}

export type Target = Pick<Identity, 'uid' | 'namespace' | 'name'>;

/** Each patch names the UID, so it fails if the object was re-created. Returns undefined then, or if it is gone. */
async function patch({ client, signal }: Context, path: string, body: object): Promise<unknown> {
  try {
    return await client.json({ method: 'PATCH', path, body, signal });
  } catch (error) {
    const wasRecreated = hasStatus(error, 409, 422) && /uid/i.test(error.message);
    if (hasStatus(error, 404) || wasRecreated) return undefined;
    throw error;
  }
}

/** A null removes an annotation. */
export function annotatePod(
  context: Context,
  pod: Target,
  annotations: Record<string, string | null>,
): Promise<unknown> {
  return patch(context, pathOf(RESOURCES.pods, pod.namespace, pod.name), {
    metadata: { uid: pod.uid, annotations },
  });
}

/** Whether the stored status already has each of these fields, and none that is null here. It may have others, which are not ours to judge. */
export function isStored(status: object, stored: unknown): boolean {
  return Object.entries(status).every(([field, value]) =>
    isDeepStrictEqual((isObject(stored) ? stored[field] : undefined) ?? null, value),
  );
}

export function patchStatus(
  context: Context,
  resource: Resource,
  target: Target,
  status: object,
): Promise<unknown> {
  const { uid, namespace, name } = target;
  return patch(context, `${pathOf(resource, namespace, name)}/status`, { metadata: { uid }, status });
}
