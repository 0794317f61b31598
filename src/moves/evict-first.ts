/** Moves a batch of pods that cannot surge: it evicts them, and their controller replaces them. */
import type { MoveBatch } from '../api/policy-status.js';
import { timestamp } from '../kube/text.js';
import type { Context } from '../leader/context.js';
import { evict, type Refusal, STALE } from '../leader/eviction.js';
import { nameIn, type PolicyRecord } from '../objects/custom-resources.js';
import { Distribution } from '../split/distribution.js';
import { announceEviction } from './announce.js';
import { withoutEvictions } from './batch-review.js';
import type { BatchStore } from './batches.js';
import { isRoomAsKnown, isWorkloadAsKnown } from './last-look.js';
import type { Move } from './misplaced.js';
import type { BatchPlan, Target } from './plan.js';
import { availableAt } from './progress.js';

async function isStillDue(
  context: Context,
  policy: PolicyRecord,
  { compiled, revision }: Distribution,
  move: Move<Target>,
  alreadyEvicted: number,
): Promise<boolean> {
  const { state, clock } = context;
  const looks = await Promise.all([
    isWorkloadAsKnown(context, policy, revision, alreadyEvicted),
    isRoomAsKnown(context, compiled, move),
  ]);
  const present = new Distribution(state, compiled, revision);
  const available = present.bound.filter((pod) => availableAt(revision, pod) <= clock.now());
  return (
    looks.every(Boolean) &&
    state.sync === 'current' &&
    state.resolver.governs(policy, revision.workload) &&
    available.length + alreadyEvicted >= revision.owner.replicas &&
    present.podsIn(move.from).some(({ uid }) => uid === move.pod.uid) &&
    present.misplacedIn(move.from) > 0 &&
    state.groupOf(compiled, move.target.node.name)?.entry === move.to
  );
}

/** Returns the refusal if no pod was evicted. */
export async function evictFirst(
  context: Context,
  batches: BatchStore,
  policy: PolicyRecord,
  distribution: Distribution,
  { moves, expectedMisplaced }: BatchPlan,
): Promise<Refusal | undefined> {
  const { revision, compiled } = distribution;
  // A dry run first, so that a batch which cannot start causes no writes.
  for (const move of moves.slice(0, 1)) {
    const refusal = await evict(context, move.pod, true);
    if (refusal) return refusal;
    if (!(await isStillDue(context, policy, distribution, move, 0))) return STALE;
  }

  const workload = nameIn(policy, revision.workload);
  const batch: MoveBatch = {
    workload,
    revisionUID: revision.uid,
    startedAt: timestamp(context.clock.now()),
    generation: policy.generation,
    replicas: revision.owner.replicas,
    expectedMisplaced,
    evictions: moves.map(({ pod, target }) => ({
      pod: pod.name,
      uid: pod.uid,
      node: target.node.name,
      requests: target.requirements.requests,
      nodeGroupNames: [...target.nodeGroupNames],
      ...(target.lowestPriority > -Infinity && { preempts: true }),
    })),
    failures: batches.find(policy, workload)?.failures ?? 0,
  };
  const spared = new Set(moves.map(({ pod }) => pod.uid));
  try {
    // Stored before the first eviction, so that a crash cannot make us forget one.
    await batches.put(policy, batch);
    for (const [alreadyEvicted, move] of moves.entries()) {
      const { pod, to } = move;
      const isDue = await isStillDue(context, policy, distribution, move, alreadyEvicted);
      // If the request fails, the pod may have been evicted all the same.
      spared.delete(pod.uid);
      const refusal = isDue ? await evict(context, pod, false) : STALE;
      if (refusal) {
        spared.add(pod.uid);
        return alreadyEvicted === 0 ? refusal : undefined;
      }
      announceEviction(context, policy, pod, `${compiled.entries[to]?.name} is behind and has room`);
    }
    return undefined;
  } finally {
    await batches.put(policy, withoutEvictions(batch, [...spared]));
  }
}
