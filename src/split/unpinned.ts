/** When a pod may be let go without a pin, and what a policy's status says of the revisions whose pods were. */
import type { Unpinned } from '../api/policy-status.js';
import type { PodRecord } from '../objects/pod.js';
import type { Governed } from './governed.js';

/** In one policy's status. If as many are bypassed, all of the policy's revisions are. */
export const MOST_UNPINNED = 100;
// So many show that the cause is the namespace's, and keep one tenant from filling a cluster policy's list.
const MOST_BYPASSED_IN_A_NAMESPACE = 10;

export type Subject = Pick<Governed, 'policy' | 'revision'>;

/** `Wait` with a maximum, and `require-policy`, are promises that a pod does not run without the policy. */
export function mustHold({ policy: { compiled } }: Subject, { requiresPolicy }: PodRecord): boolean {
  const waits = compiled !== undefined && compiled.spillAfterMs === undefined;
  return requiresPolicy || (waits && compiled.hasMaximum);
}

export const isInForce = ({ retryAt = '' }: Unpinned, now: number): boolean => now < Date.parse(retryAt);

/** Whether the revision's pods were lately let go for this reason. */
export function isExpected(
  all: readonly Unpinned[],
  { uid }: Subject['revision'],
  reason: string,
  now: number,
): boolean {
  return all.some((one) => one.revisionUID === uid && one.reason === reason && isInForce(one, now));
}

/** The record for which the webhook leaves the revision's new pods as they are. */
export function bypassOf({ policy, revision }: Subject, now: number): Unpinned | undefined {
  const all = policy.status.unpinned.filter((one) => one.bypassed && isInForce(one, now));
  const neighbours = all.filter(({ workload }) => workload.startsWith(`${revision.owner.namespace}/`));
  return (
    all.find(({ revisionUID }) => revisionUID === revision.uid) ??
    neighbours[MOST_BYPASSED_IN_A_NAMESPACE - 1] ??
    all[MOST_UNPINNED - 1]
  );
}

export function unpinnedOf({ policy, revision }: Subject): Unpinned | undefined {
  return policy.status.unpinned.find(({ revisionUID }) => revisionUID === revision.uid);
}
