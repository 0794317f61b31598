/** What only the leader can know of a policy, as its status has it. */
import type { Cause } from '../api/policy-status.js';
import { MOST_LISTED } from '../kube/text.js';
import { nameIn, type PolicyRecord } from '../objects/custom-resources.js';
import { describeCause, NOTED } from '../reasons/reason.js';
import type { Workload } from '../seats/selection.js';
import type { Problem } from './problem.js';

const LEADERS_REASONS = ['NoExtender', 'BackingOff', ...Object.keys(NOTED)];
// Such as `shop/Deployment/web: `, at the start of a message or of one of its parts.
const WORKLOAD = /(?:^|; )((?:[a-z0-9-]+\/)?[A-Z]\w*\/[a-z0-9.-]+): /;

// A condition's message is cut short after twice as many characters.
const COMPARED = 1000;

/**
 * 0.2.0 writes no `causes`, and after a rollback leaves those of a later leader standing. Its condition's message
 * has them, each after the name of its workload.
 */
export function storedCauses({ status }: PolicyRecord, condition: Cause['condition']): Cause[] {
  const { reason = '', message = '' } = status.conditions.find(({ type }) => type === condition) ?? {};
  const causes = status.causes?.filter((cause) => cause.condition === condition) ?? [];
  const told = causes.slice(0, MOST_LISTED).map((cause) => describeCause(cause));
  if (causes.length > 0 && message.startsWith(told.join('; ').slice(0, COMPARED))) return causes;
  if (condition !== 'Rebalancing' && !LEADERS_REASONS.includes(reason)) return [];
  const [, ...parts] = message.split(WORKLOAD);
  return parts.flatMap((workload, at) =>
    at % 2 ? [] : { condition, reason, workload, message: parts[at + 1] ?? '' },
  );
}

export function causesAbout(
  policy: PolicyRecord,
  workload: Workload,
  condition: Cause['condition'],
): Cause[] {
  return storedCauses(policy, condition).filter((cause) => cause.workload === nameIn(policy, workload));
}

/** With `now`, its time is given from then on. */
export function problemOfCause(cause: Cause, now?: number): Problem {
  const { reason, workload } = cause;
  const condition = cause.condition === 'Rebalancing' ? 'Balanced' : cause.condition;
  return { condition, reason, message: describeCause(cause, now), workload };
}
