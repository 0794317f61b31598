import { DO_NOT_DISRUPT, DO_NOT_EVICT } from '../api/annotations.js';
import type { Labels } from '../api/selector.js';
import { parseDuration } from '../kube/duration.js';

/** Until when a pod is not to be evicted, in milliseconds since the epoch. `started` is in seconds. */
export function doNotEvictUntil(annotations: Labels, started: number | undefined): number | undefined {
  if (DO_NOT_EVICT.some(([key, value]) => annotations[key] === value)) return Infinity;
  const duration = annotations[DO_NOT_DISRUPT];
  const durationMs = duration ? parseDuration(duration) : 0;
  return durationMs > 0 ? (started ?? Infinity) * 1000 + durationMs : undefined;
}
