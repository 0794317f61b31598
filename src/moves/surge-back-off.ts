import { nameIn } from '../objects/custom-resources.js';
import { backingOff, type BatchStore } from './batches.js';
import type { Probes } from './probes.js';
import type { SurgeReview } from './review.js';

const LONGEST_BACKOFF_MS = 60 * 60_000;

/** Stores the back-off that a failed surge calls for. It counts once, however often its undoing is tried. */
export async function backOffAfter(
  { surge, policy, revision, why, failed }: SurgeReview,
  { batches, probes }: { batches: BatchStore; probes: Probes },
  now: number,
): Promise<void> {
  if (!failed || !surge || !revision || !policy?.rebalance) return;
  if (failed === 'probe') return probes.failed(surge, policy.rebalance.retryAfterMs);
  const workload = nameIn(policy, revision.workload);
  const { failures = 0, startedAt: counted } = batches.find(policy, workload) ?? {};
  const { startedAt, replicas, misplaced: expectedMisplaced } = surge;
  if (counted === startedAt) return;
  const { generation } = policy;
  const batch = {
    workload,
    revisionUID: revision.uid,
    startedAt,
    generation,
    replicas,
    expectedMisplaced,
    failures,
  };
  await batches.putOrWarn(policy, backingOff(policy, batch, why, now, LONGEST_BACKOFF_MS));
}
