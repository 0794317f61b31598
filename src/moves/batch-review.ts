/** How a batch of evictions has turned out. */
import type { MoveBatch } from '../api/policy-status.js';
import { timestamp } from '../kube/text.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { Distribution } from '../split/distribution.js';
import { hasPodsOut } from '../split/released-pods.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Ending } from './announce.js';
import { backingOff } from './batches.js';
import { availableAt, PENDING_MS, quoting, UNCREATED_MS } from './progress.js';

// An evicted pod that is still active after this was never evicted: the process died in between.
const UNEVICTED_MS = 30_000;
const UNPLACED_MS = 10 * 60_000;
// Each try costs an available pod for a while.
const LONGEST_BACKOFF_MS = 24 * 60 * 60_000;

export interface BatchReview {
  /** The batch as it now stands; absent when nothing of it needs remembering. */
  batch?: MoveBatch;
  /** Set if its moves have just ended. */
  ending?: Ending;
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

function hasLandedWell(distribution: Distribution, { evictions, expectedMisplaced }: MoveBatch): boolean {
  if (!distribution.revision.adapter.fixedSeat) return distribution.misplaced <= expectedMisplaced;
  // The first move of a chain leaves the count of misplaced pods as it was.
  return distribution.occupied.every((entry) =>
    distribution
      .podsIn(entry)
      .every(
        (pod) => distribution.fixedEntryOf(pod) === entry || evictions.every((one) => one.pod !== pod.name),
      ),
  );
}

/** For a revision that lacks bound pods: the batch if there is still hope, or else why there is none. */
function awaitReplacements(
  { revision, bound, unbound }: Distribution,
  { unreplacedSince, ...batch }: MoveBatch,
  isLeaving: boolean,
  now: number,
): MoveBatch | string {
  const stuck = unbound.find(
    ({ unbound: wait, created = 0 }) =>
      wait?.refusal !== undefined && !wait.nominatedNode && now - created * 1000 > PENDING_MS,
  );
  if (stuck) return quoting(`replacement ${stuck.name} stayed Pending`, stuck.unbound?.refusal);
  if (!isLeaving && now - Date.parse(batch.startedAt) > UNPLACED_MS) return 'no replacement was placed';
  // A StatefulSet makes a pod only when its namesake has gone, and perhaps only when the others are available.
  const mustWait =
    revision.adapter.fixedSeat && (isLeaving || bound.some((pod) => now < availableAt(revision, pod)));
  if (mustWait || unbound.length > 0) return batch;
  const since = unreplacedSince ?? timestamp(now);
  if (now - Date.parse(since) < UNCREATED_MS) return { ...batch, unreplacedSince: since };
  return quoting('no replacement was created', revision.owner.replicaFailure);
}

export function reviewBatch(
  state: ClusterState,
  policy: PolicyRecord,
  batch: MoveBatch,
  now: number,
): BatchReview {
  const revision = state.workloads.revision(batch.revisionUID);
  const isOpen = batch.evictions.length > 0;
  const cancelled = (why: string): Ending | undefined => (isOpen ? { outcome: 'cancelled', why } : undefined);
  const distribution = revision && Distribution.under(state, policy, revision);
  if (!distribution) return { ending: cancelled('its workload is gone, or its policy does not apply') };
  const isShort = distribution.bound.length < revision.owner.replicas;
  const edited = batch.generation !== policy.generation;
  if (!isOpen) {
    // A Pending replacement is not misplaced, but may yet spill, and must then find the back-off in force.
    const settled = distribution.misplaced === 0 && !isShort && !hasPodsOut(state, revision);
    return settled || edited ? {} : { batch };
  }

  const evicted = batch.evictions.flatMap(({ uid }) => state.pods.get(uid) ?? []);
  const active = evicted.filter(({ life }) => life === 'active').map(({ uid }) => uid);
  if (active.length > 0)
    return {
      batch: now - Date.parse(batch.startedAt) > UNEVICTED_MS ? withoutEvictions(batch, active) : batch,
    };

  const failed = (why: string): BatchReview => ({
    batch: backingOff(policy, batch, why, now, LONGEST_BACKOFF_MS),
    ending: { outcome: 'failed', why },
  });
  if (isShort) {
    const awaited = awaitReplacements(distribution, batch, evicted.length > 0, now);
    return typeof awaited === 'string' ? failed(awaited) : { batch: awaited };
  }
  if (edited || batch.replicas !== revision.owner.replicas)
    return {
      batch: { ...batch, evictions: [] },
      ending: cancelled('its policy was edited, or its workload scaled'),
    };
  return hasLandedWell(distribution, batch)
    ? { ending: { outcome: 'succeeded' } }
    : failed('a replacement landed in the wrong place');
}
