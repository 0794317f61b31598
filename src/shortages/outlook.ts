/** What is known of the nodes that can be had. Pins are chosen by it. */
import { type Shape, type Shortage, TIMEOUT } from '../api/node-group.js';
import type { PodRecord } from '../objects/pod.js';
import { asksAtLeast } from '../seats/shape.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Answer } from './autoscaler-events.js';

export interface Relief {
  shape: Shape;
  /** Milliseconds since the epoch. */
  at: number;
}

export interface Outlook {
  shortagesOf(group: string): readonly Shortage[];
  /** The shapes that have lately been seen to get a node there. */
  reliefsOf(group: string): readonly Relief[];
  answerOn(pod: PodRecord): Answer | undefined;
}

/** As far as the node groups' status tells. Only the leader listens to autoscalers. */
export function storedOutlook({ groups }: ClusterState): Outlook {
  return {
    shortagesOf: (group) => groups.get(group)?.status.shortages ?? [],
    reliefsOf: () => [],
    answerOn: () => undefined,
  };
}

/**
 * Whether a pod that would wait for `waitMs` need not. An autoscaler's refusal counts for others once
 * a probe has had it too, since a tenant can forge one. Any other shortage counts when it has lasted that long, so
 * that an impatient policy does not decide for a patient one.
 */
export function isKnownShort(
  shortages: readonly Shortage[],
  shape: Shape,
  waitMs: number,
  now: number,
): boolean {
  const isCertain = ({ source, probedAt, since }: Shortage): boolean =>
    (source !== TIMEOUT && probedAt !== undefined) || now >= Date.parse(since) + waitMs;
  return shortages.some((one) => isCertain(one) && asksAtLeast(shape, one.shape));
}
