/** Tells of a move's steps in Events, the log and the metrics. */
import type { MoveOutcome } from '../api/move.js';
import type { Context } from '../leader/context.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import { entryOf } from '../split/occupancy.js';
import { evictionEvent, unmovedEvent } from '../status/policy-events.js';

export function announceEviction(
  context: Context,
  policy: PolicyRecord,
  pod: PodRecord,
  occasion: string,
): void {
  const { compiled } = policy;
  const here = compiled?.entries[entryOf(context.state, compiled, pod)]?.name;
  const why = `it was misplaced on ${here ?? "a node outside the policy's groups"}, and ${occasion}`;
  context.recorder.record(evictionEvent(policy, pod, why));
  context.log.info({ policy: keyOf(policy), pod: keyOf(pod), why }, 'evicted');
  context.onEviction(keyOf(policy));
}

export interface Ending {
  outcome: MoveOutcome;
  /** Why it did not succeed. */
  why?: string;
}

/** The policy is undefined if it has been deleted. */
export function announceEnd(
  context: Context,
  policy: PolicyRecord | undefined,
  pods: readonly string[],
  { outcome, why }: Ending,
): void {
  context.log.info({ policy: policy && keyOf(policy), pods, outcome, why }, 'move ended');
  if (!policy) return;
  context.onMoveEnded(keyOf(policy), outcome, pods.length);
  if (why) context.recorder.record(unmovedEvent(policy, outcome, `moving ${pods.join(', ')}: ${why}`));
}
