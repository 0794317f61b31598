/** What is known of the nodes that can be had. Pins are chosen by it. */
import { type Shape, type Shortage, TIMEOUT } from '../api/node-group.js';
import type { PodRecord } from '../objects/pod.js';
import { asksAtLeast } from '../seats/shape.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Answer } from './autoscaler-events.js';

export interface Outlook {
  shortagesOf(group: string): readonly Shortage[];
  answerOn(pod: PodRecord): Answer | undefined;
}

/** As far as the node groups' status tells. Only the leader listens to autoscalers. */
export function storedOutlook({ groups }: ClusterState): Outlook {
  return {
    shortagesOf: (group) => groups.get(group)?.status.shortages ?? [],
    answerOn: () => undefined,
  };
}

/**
 * The shortage that spares a pod its firm try, if it would wait for `waitMs`. It must rest on a probe, since a tenant
 * can forge a refusal, and an autoscaler passes over some pods. A time-out counts only when it has lasted as long as
 * the pod would wait, so that an impatient policy does not decide for a patient one.
 */
export function provenShortage(
  shortages: readonly Shortage[],
  shape: Shape,
  waitMs: number,
  now: number,
): Shortage | undefined {
  const isProven = ({ source, probedAt, since }: Shortage): boolean =>
    probedAt !== undefined && (source !== TIMEOUT || now >= Date.parse(since) + waitMs);
  return shortages.find((one) => isProven(one) && asksAtLeast(shape, one.shape));
}
