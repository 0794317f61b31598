/** Records Kubernetes Events. It drops a repeat within ten minutes, and an Event that is refused or unsent by then. */
import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { ApiClient } from './client.js';
import { wallTimeOf } from './clock.js';
import { hasStatus, messageOf } from './errors.js';
import type { ObjectName } from './object-name.js';
import { pathOf, type Resource } from './resource.js';
import type { Runtime } from './runtime.js';
import { clip, timestamp } from './text.js';
import { WorkQueue } from './work-queue.js';

export type EventType = 'Normal' | 'Warning';

export interface ClusterEvent {
  resource: Pick<Resource, 'apiVersion' | 'kind'>;
  object: ObjectName;
  type: EventType;
  reason: string;
  message: string;
}

export const EVENTS: Resource = {
  apiVersion: 'v1',
  kind: 'Event',
  plural: 'events',
  namespaced: true,
  uncached: true,
};
const REPEAT_MS = 10 * 60_000;
const MOST_REMEMBERED = 4096;
const LONGEST_MESSAGE = 1024;

export class EventRecorder {
  private readonly recent = new LRUCache<string, { event: ClusterEvent; at: number; name: string }>({
    max: MOST_REMEMBERED,
  });
  private readonly queue: WorkQueue;

  constructor(
    private readonly client: ApiClient,
    private readonly runtime: Runtime,
  ) {
    this.queue = new WorkQueue(runtime, { name: 'events', perSecond: 20, concurrency: 2 }, (key) =>
      this.send(key),
    );
  }

  record(event: ClusterEvent): void {
    const now = this.runtime.clock.monotonic();
    const key = `${event.object.uid} ${event.reason} ${event.message}`;
    if (now - (this.recent.peek(key)?.at ?? -Infinity) < REPEAT_MS) return;
    this.recent.set(key, { event, at: now, name: `kube-apportion.${randomUUID()}` });
    this.queue.add(key);
  }

  private async send(key: string): Promise<void> {
    const entry = this.recent.peek(key);
    if (!entry || this.runtime.clock.monotonic() - entry.at >= REPEAT_MS) return;
    const { resource, object, type, reason, message } = entry.event;
    const { namespace, name, uid } = object;
    const time = timestamp(wallTimeOf(this.runtime.clock, entry.at));
    const body = {
      metadata: { name: entry.name },
      involvedObject: { apiVersion: resource.apiVersion, kind: resource.kind, namespace, name, uid },
      type,
      reason,
      message: clip(message, LONGEST_MESSAGE),
      source: { component: 'kube-apportion' },
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
    };
    const { signal, log } = this.runtime;
    // The API server takes the Events of a cluster-scoped object in this namespace.
    const path = pathOf(EVENTS, namespace || 'default');
    try {
      await this.client.json({ method: 'POST', path, body, signal });
    } catch (error) {
      if (!hasStatus(error, 400, 403, 404, 409, 422)) throw error;
      log.warn({ reason, error: messageOf(error) }, 'event dropped');
    }
  }
}
