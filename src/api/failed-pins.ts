/** What a policy's status remembers of the pins under which its workloads' pods got no node. */
import { z } from 'zod';
import { names, time, words } from './fields.js';

/** `Unschedulable`: the pod was replaced before an autoscaler refused it or its time was up. */
const REASONS = ['AutoscalerRefused', 'TimedOut', 'Unschedulable'] as const;

export const failedPinSchema = z.object({
  workload: words("The workload's kind and name, and in a cluster policy its namespace."),
  nodeGroupNames: names("The pin's node groups."),
  pinHash: words('The hash of its affinity and tolerations.'),
  domain: words('The domain of the topology spread that it named.').optional(),
  reason: z.enum(REASONS).describe(`One of ${REASONS.join(', ')}.`),
  at: time('When a pod with this pin was last replaced.'),
});

export type FailedPin = z.infer<typeof failedPinSchema>;

// To hear a refusal again costs a pod seconds. To time out again costs it the whole wait.
const REMEMBERED_MS = 5 * 60_000;
const TIMEOUT_REMEMBERED_MS = 60 * 60_000;

/** In milliseconds since the epoch. */
export const forgottenAt = ({ at, reason }: FailedPin): number =>
  Date.parse(at) + (reason === 'TimedOut' ? TIMEOUT_REMEMBERED_MS : REMEMBERED_MS);

/** The latest comes last. A failure that says less than the one before it keeps the earlier reason. */
export function withFailure(all: readonly FailedPin[], failure: FailedPin): FailedPin[] {
  const before = all.find(
    ({ workload, pinHash, domain }) =>
      workload === failure.workload && pinHash === failure.pinHash && domain === failure.domain,
  );
  const reason = failure.reason === 'Unschedulable' && before ? before.reason : failure.reason;
  return [...all.filter((one) => one !== before), { ...failure, reason }];
}
