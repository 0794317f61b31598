/** Tells of a move's steps in Events, the log and the metrics. */
import { type Context, podIn, recordOnPolicy } from '../leader/context.js';
import { isClusterPolicy, type PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import { type Reason, word } from '../reasons/reason.js';
import { entryOf } from '../split/occupancy.js';
import type { PodMove } from './move-status.js';
import type { Step } from './review.js';

export function announceMoving(context: Context, policy: PolicyRecord, move: PodMove): void {
  const whose = isClusterPolicy(policy) ? `${move.workload}: ` : '';
  recordOnPolicy(context, policy, 'Normal', move.code, whose + word(move, context.clock.now()));
}

export function announceEviction(
  context: Context,
  policy: PolicyRecord,
  pod: PodRecord,
  occasion: Reason,
): void {
  const { compiled } = policy;
  const here = compiled?.entries[entryOf(context.state, compiled, pod)]?.name;
  const why = `it was misplaced on ${here ?? "a node outside the policy's groups"}, and ${word(occasion)}`;
  recordOnPolicy(context, policy, 'Normal', 'Evicted', `evicted pod ${podIn(policy, pod)}: ${why}`);
  context.log.info({ policy: keyOf(policy), pod: keyOf(pod), why }, 'evicted');
  context.metrics.evictions.inc({ policy: keyOf(policy) });
}

/** The policy is undefined if it has been deleted. */
export function announceEnd(
  context: Context,
  policy: PolicyRecord | undefined,
  moved: readonly { name: string }[],
  { outcome, why }: Step,
): void {
  const pods = moved.map(({ name }) => name);
  context.log.info({ policy: policy && keyOf(policy), pods, outcome, why: word(why) }, 'move ended');
  if (!policy) return;
  context.metrics.moves.inc({ policy: keyOf(policy), outcome }, pods.length);
  const message = `moving ${pods.join(', ')}: ${word(why)}`;
  if (outcome === 'failed') recordOnPolicy(context, policy, 'Warning', 'MoveFailed', message);
  if (outcome === 'cancelled') recordOnPolicy(context, policy, 'Normal', 'MoveCancelled', message);
}
