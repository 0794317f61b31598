/** What only the leader can know of a policy, as its status has it. */
import type { Cause } from '../api/policy-status.js';
import { nameIn, type PolicyRecord } from '../objects/custom-resources.js';
import { describeCause } from '../reasons/reason.js';
import type { Workload } from '../seats/selection.js';
import type { Problem } from './problem.js';

export function causesAbout(
  policy: PolicyRecord,
  workload: Workload,
  condition: Cause['condition'],
): Cause[] {
  const name = nameIn(policy, workload);
  return policy.status.causes.filter((cause) => cause.condition === condition && cause.workload === name);
}

/** With `now`, its time is given from then on. */
export function problemOfCause(cause: Cause, now?: number): Problem {
  const { reason, workload } = cause;
  const condition = cause.condition === 'Rebalancing' ? 'Balanced' : cause.condition;
  return { condition, reason, message: describeCause(cause, now), workload };
}
