/** How a batch of evictions has turned out. */
import type { MoveBatch } from '../../api/policy-status.js';
import type { PolicyRecord } from '../../objects/custom-resources.js';
import { Distribution } from '../../scheduling/distribution.js';
import type { ClusterState } from '../../state/cluster-state.js';

// An evicted pod that is still active after this was never evicted: the process died in between.
const UNEVICTED_MS = 30_000;
// The scheduler's longest backoff is 10 s, so a replacement that is refused for this long is stuck.
const PENDING_MS = 30_000;
const UNREPLACED_MS = 10 * 60_000;
const FIRST_BACKOFF_MS = 5 * 60_000;
const LONGEST_BACKOFF_MS = 24 * 60 * 60_000;

function failed(batch: MoveBatch, lastFailure: string, now: number): MoveBatch {
  const retryAt = new Date(
    now + Math.min(FIRST_BACKOFF_MS * 2 ** batch.failures, LONGEST_BACKOFF_MS),
  ).toISOString();
  return { ...batch, evictions: [], failures: batch.failures + 1, retryAt, lastFailure };
}

/** The batch without those of its evictions that did not happen. */
export function withoutEvictions(batch: MoveBatch, uids: readonly string[]): MoveBatch {
  const evictions = batch.evictions.filter(({ uid }) => !uids.includes(uid));
  return {
    ...batch,
    evictions,
    expectedMisplaced: batch.expectedMisplaced + batch.evictions.length - evictions.length,
  };
}

/** The batch as it now stands; undefined when nothing of it needs remembering. */
export function reviewBatch(
  state: ClusterState,
  policy: PolicyRecord,
  batch: MoveBatch,
  now: number,
): MoveBatch | undefined {
  const revision = state.workloads.revision(batch.revisionUID);
  if (!revision || !policy.compiled) return undefined;
  const distribution = new Distribution(state, policy.compiled, revision);
  const edited = batch.generation !== policy.generation;
  if (batch.evictions.length === 0) {
    // A Pending replacement is not misplaced, but may yet spill, and must then find the back-off in force.
    const settled = distribution.misplaced === 0 && distribution.bound.length >= revision.owner.replicas;
    return settled || edited ? undefined : batch;
  }

  const age = now - Date.parse(batch.startedAt);
  const evicted = batch.evictions.flatMap(({ uid }) => state.pods.get(uid) ?? []);
  const active = evicted.filter(({ life }) => life === 'active').map(({ uid }) => uid);
  if (active.length > 0) return age > UNEVICTED_MS ? withoutEvictions(batch, active) : batch;

  if (distribution.bound.length < revision.owner.replicas) {
    const stuck = distribution.unbound.find(
      ({ unbound, created = 0 }) => unbound?.refusal !== undefined && now - created * 1000 > PENDING_MS,
    );
    if (stuck) return failed(batch, `replacement ${stuck.name} stayed Pending`, now);
    return age > UNREPLACED_MS && evicted.length === 0
      ? failed(batch, 'no replacement was placed', now)
      : batch;
  }
  if (edited || batch.replicas !== revision.owner.replicas) return { ...batch, evictions: [] };
  return distribution.misplaced > batch.expectedMisplaced
    ? failed(batch, 'a replacement landed in the wrong place', now)
    : undefined;
}
