/** How a round of evictions has turned out. */
import type { Round } from '../../api/policy-status.js';
import type { PolicyRecord } from '../../objects/custom-resources.js';
import type { View } from '../../state/cluster-state.js';
import { Distribution } from '../../scheduling/distribution.js';

// An evicted pod that is still active after this was never evicted: the process died in between.
const UNEVICTED_MS = 30_000;
// The scheduler's longest backoff is 10 s, so a replacement that is refused for this long is stuck.
const PENDING_MS = 30_000;
const UNREPLACED_MS = 10 * 60_000;
const FIRST_BACKOFF_MS = 5 * 60_000;
const LONGEST_BACKOFF_MS = 24 * 60 * 60_000;

function failed(round: Round, lastFailure: string, now: number): Round {
  const retryAt = new Date(
    now + Math.min(FIRST_BACKOFF_MS * 2 ** round.failures, LONGEST_BACKOFF_MS),
  ).toISOString();
  return { ...round, evictions: [], failures: round.failures + 1, retryAt, lastFailure };
}

/** The round without those of its evictions that did not happen. */
export function withoutEvictions(round: Round, uids: readonly string[]): Round {
  const evictions = round.evictions.filter(({ uid }) => !uids.includes(uid));
  return {
    ...round,
    evictions,
    expectedMisplaced: round.expectedMisplaced + round.evictions.length - evictions.length,
  };
}

/** The round as it now stands; undefined when nothing of it needs remembering. */
export function reviewRound(view: View, policy: PolicyRecord, round: Round, now: number): Round | undefined {
  const revision = view.workloads.revision(round.revisionUID);
  if (!revision || !policy.layout) return undefined;
  const distribution = new Distribution(view, policy.layout, revision);
  const edited = round.generation !== policy.generation;
  if (round.evictions.length === 0) {
    // A Pending replacement is not misplaced, but may yet spill, and must then find the back-off in force.
    const settled = distribution.misplaced === 0 && distribution.bound.length >= revision.set.replicas;
    return settled || edited ? undefined : round;
  }

  const age = now - Date.parse(round.startedAt);
  const evicted = round.evictions.flatMap(({ uid }) => view.pods.get(uid) ?? []);
  const active = evicted.filter(({ life }) => life === 'active').map(({ uid }) => uid);
  if (active.length > 0) return age > UNEVICTED_MS ? withoutEvictions(round, active) : round;

  if (distribution.bound.length < revision.set.replicas) {
    const stuck = distribution.unbound.find(
      ({ unbound, created = 0 }) => unbound?.refusal !== undefined && now - created * 1000 > PENDING_MS,
    );
    if (stuck) return failed(round, `replacement ${stuck.name} stayed Pending`, now);
    return age > UNREPLACED_MS && evicted.length === 0
      ? failed(round, 'no replacement was placed', now)
      : round;
  }
  if (edited || round.replicas !== revision.set.replicas) return { ...round, evictions: [] };
  return distribution.misplaced > round.expectedMisplaced
    ? failed(round, 'a replacement landed in the wrong place', now)
    : undefined;
}
