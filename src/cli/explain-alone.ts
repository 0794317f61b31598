/** `explain` for a team that has rights in its own namespace only: what the pod and its Events show. */
import { z } from 'zod';
import type { ApiClient } from '../kube/client.js';
import { systemClock } from '../kube/clock.js';
import { hasStatus } from '../kube/errors.js';
import { EVENTS } from '../kube/events.js';
import { pathOf, type Resource } from '../kube/resource.js';
import { clip } from '../kube/text.js';
import { type PodRecord, storedPodRecord } from '../objects/pod.js';
import { RESOURCES } from '../objects/resources.js';
import { listOf, text } from '../objects/schema.js';
import { explainPod, type Explanation } from '../reports/explanation.js';
import { ClusterState } from '../state/cluster-state.js';
import type { ReadOptions } from './options.js';

const MOST_EVENTS = 5;
const LONGEST_EVENT = 400;

const eventsSchema = z.object({ items: listOf(z.object({ reason: text, message: text })) });

function summaryOf({ node, pin, unbound }: PodRecord): string {
  const fallback = unbound?.fallback ? `, or else ${unbound.fallback.join(', ')}` : '';
  const pinned = pin ? `It is pinned to ${pin.join(', ')}${fallback}` : 'It has no pin';
  if (unbound?.toPin) return 'It waits for kube-apportion to pin it.';
  return `${pinned}, and ${node ? `runs on ${node}` : 'has no node'}.`;
}

/** Undefined unless rights are missing in the pod's namespace, and the pod itself can be read. */
export async function explainAlone(
  client: ApiClient,
  name: string,
  options: ReadOptions,
): Promise<Explanation | undefined> {
  const namespace = options.namespace ?? client.connection.namespace;
  const object = await client.json({ path: pathOf(RESOURCES.pods, namespace, name) }).catch(() => undefined);
  if (!object) return undefined;
  const pod = storedPodRecord(object);
  const unread: string[] = [];
  const list = (resource: Resource, query: Record<string, string>): Promise<unknown> =>
    client.json({ path: pathOf(resource, namespace), query }).catch((error: unknown) => {
      if (hasStatus(error, 403)) unread.push(resource.plural);
      return {};
    });
  const state = new ClusterState(systemClock);
  for (const { resource } of state.stores) if (!resource.optional) await list(resource, { limit: '1' });
  if (unread.length === 0) return undefined;
  const { items } = eventsSchema.parse(
    await list(EVENTS, { fieldSelector: `involvedObject.uid=${pod.uid}` }),
  );
  const events = (items ?? []).slice(-MOST_EVENTS);
  return {
    ...explainPod(state, pod, systemClock.now()),
    state: 'Unknown',
    summary: summaryOf(pod),
    advice: [
      ...events.map(({ reason, message }) => `Event ${reason}: ${clip(message ?? '', LONGEST_EVENT)}`),
      `Its policy and the room on nodes are not shown, because you may not list ${unread.join(', ')}.`,
    ],
  };
}
