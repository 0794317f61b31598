/** The Events that are recorded on a policy. */
import type { MoveOutcome } from '../api/move.js';
import type { Condition, MoveStatus } from '../api/policy-status.js';
import type { ClusterEvent, EventType } from '../kube/events.js';
import { withRelativeTimes } from '../kube/text.js';
import { describeMove, MOVING } from '../moves/move-status.js';
import { isClusterPolicy, type PolicyRecord, resourceOfPolicy } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import { PASSING_REASONS } from '../reports/problems.js';

const WORRYING_REBALANCE = [
  'BackingOff',
  'DisruptionBudget',
  'EvictionRefused',
  'ReleaseRefused',
  'UndoRefused',
];

function event(policy: PolicyRecord, type: EventType, reason: string, message: string): ClusterEvent {
  const { apiVersion, kind } = resourceOfPolicy(policy);
  const { namespace, name, uid } = policy;
  return { about: { apiVersion, kind, namespace, name, uid }, type, reason, message };
}

const podIn = (policy: PolicyRecord, pod: PodRecord): string =>
  isClusterPolicy(policy) ? keyOf(pod) : pod.name;

export function evictionEvent(policy: PolicyRecord, pod: PodRecord, why: string): ClusterEvent {
  return event(policy, 'Normal', 'Evicted', `evicted pod ${podIn(policy, pod)}: ${why}`);
}

export function moveEvent(policy: PolicyRecord, move: MoveStatus, now: number): ClusterEvent {
  const whose = isClusterPolicy(policy) ? `${move.workload}: ` : '';
  return event(policy, 'Normal', MOVING, whose + withRelativeTimes(describeMove(move), now));
}

/** For a move that did not succeed. */
export function unmovedEvent(policy: PolicyRecord, outcome: MoveOutcome, message: string): ClusterEvent {
  return outcome === 'failed'
    ? event(policy, 'Warning', 'MoveFailed', message)
    : event(policy, 'Normal', 'MoveCancelled', message);
}

export function replacementEvent(policy: PolicyRecord, pod: PodRecord, why: string): ClusterEvent {
  return event(policy, 'Normal', 'Replaced', `evicted pod ${podIn(policy, pod)}, which had no node: ${why}`);
}

/** One for each new trouble, and one for the return to balance. A change of numbers alone is no news. */
export function transitionEvents(
  policy: PolicyRecord,
  conditions: readonly Condition[],
  now: number,
): ClusterEvent[] {
  return conditions.flatMap(({ type, status, reason, message }) => {
    if (policy.status.conditions.some((before) => before.type === type && before.reason === reason))
      return [];
    if (type === 'Balanced' && status === 'True') return [event(policy, 'Normal', reason, message)];
    const worrying =
      type === 'Rebalancing'
        ? WORRYING_REBALANCE.includes(reason)
        : status === 'False' && !PASSING_REASONS.includes(reason);
    return worrying ? [event(policy, 'Warning', reason, withRelativeTimes(message, now))] : [];
  });
}
