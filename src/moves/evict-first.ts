/** Begins a move for a pod that cannot surge: it evicts the pod, and its controller replaces it. */
import type { Round } from '../api/policy-status.js';
import type { Context } from '../leader/context.js';
import { evict, type Refusal, STALE } from '../leader/eviction.js';
import { nameIn } from '../objects/custom-resources.js';
import type { Distribution } from '../split/distribution.js';
import { announceEviction } from './announce.js';
import { mayEvictFirst } from './last-look.js';
import type { PlannedMove } from './plan.js';
import type { Rounds } from './rounds.js';

export async function evictFirst(
  context: Context,
  rounds: Rounds,
  distribution: Distribution,
  planned: PlannedMove,
  startedAt: string,
): Promise<Refusal | undefined> {
  const { policy, compiled, revision, misplaced } = distribution;
  const { pod, to, target } = planned;
  const { evictions = [], failures = 0 } = rounds.find(policy, revision.workload) ?? {};
  const isDue = (): Promise<boolean> => mayEvictFirst(context, distribution, planned, evictions.length);
  if (!(await isDue())) return STALE;

  const { node, requirements, lowestPriority } = target.room;
  const eviction = {
    pod: pod.name,
    uid: pod.uid,
    node: node.name,
    requests: requirements.requests,
    nodeGroupNames: target.nodeGroupNames,
    ...(lowestPriority > -Infinity && { preempts: true }),
  };
  const store = (evictions: Round['evictions']): Promise<void> =>
    rounds.put(policy, {
      workload: nameIn(policy, revision.workload),
      revisionUID: revision.uid,
      startedAt,
      generation: policy.generation,
      replicas: revision.owner.replicas,
      expectedMisplaced: misplaced - evictions.length,
      evictions,
      failures,
    });
  let isSpared = true;
  try {
    // Stored before the eviction, so that a crash cannot make us forget it.
    await store([...evictions, eviction]);
    if (!(await isDue())) return STALE;
    // If the request fails, the pod may have been evicted all the same.
    isSpared = false;
    const refusal = await evict(context, pod, false);
    isSpared = refusal !== undefined;
    if (!refusal)
      announceEviction(context, distribution, pod, {
        code: 'HasRoom',
        groups: compiled.entries[to]?.groups ?? [],
      });
    return refusal;
  } finally {
    if (isSpared) await store(evictions);
  }
}
