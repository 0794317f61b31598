/** Keeps each pod's deletion cost in step with its seat, ahead of any scale-down. */
import { inTurns } from '../kube/turns.js';
import type { Context } from '../leader/context.js';
import { checkQueue, onCurrent, podWriteQueue } from '../leader/queues.js';
import { annotatePod } from '../leader/writes.js';
import type { OwnerRecord } from '../objects/owner.js';
import type { PodRecord } from '../objects/pod.js';
import { COST_BASE, inWritingOrder, LAST_SEAT, OLD_COST_BASE, seatAnnotations } from '../seats/seating.js';
import type { Workload } from '../seats/selection.js';
import { Distribution } from '../split/distribution.js';
import { hasPodsOut } from '../split/released-pods.js';
import type { ClusterState } from '../state/cluster-state.js';
import { adapterFor } from '../workloads/kinds.js';
import { Burst } from './burst.js';

// Long enough for a ReplicaSet's new size to arrive when its pods' deletions were seen first.
const SETTLE_MS = 250;
const WRITES_PER_SECOND = 100;

/** The seat that each of a ReplicaSet's pods should be marked with. Undefined if now is no time to say. */
export function planSeats(
  state: ClusterState,
  replicaSet: string,
  presentSeat: (pod: PodRecord) => number | undefined,
  maySwap = true,
): Map<PodRecord, number | undefined> | undefined {
  const revision = state.workloads.revision(replicaSet);
  if (!revision?.adapter.usesDeletionCost || revision.orphaned || revision.owner.terminating)
    return undefined;
  const pods = state.podIndex.byOwner.get(replicaSet);
  // A scale-down deletes in no fixed order, and the gaps that it opens on the way close by themselves.
  if (pods.size > revision.owner.replicas) return undefined;
  // A surge is being undone, and its replacement must stay the first to go.
  if (hasPodsOut(state, revision) && [...pods].some(({ seat }) => seat === LAST_SEAT)) return undefined;
  const policy = state.resolver.policyFor(revision.workload);
  if (!policy) return new Map([...pods].map((pod) => [pod, undefined]));
  const distribution = Distribution.of(state, revision, policy);
  return distribution && inWritingOrder(distribution.seating(presentSeat, maySwap), presentSeat);
}

/**
 * Every cost of 0.1.0 is above every new one. A ReplicaSet's costs therefore keep their order if the old ones are
 * rewritten from the last seat, one at a time, and until then a seat before that one gets an old one too.
 */
function lastWithOldCost(pods: Iterable<PodRecord>, except?: PodRecord): PodRecord | undefined {
  const old = [...pods].filter((pod) => pod.hasOldCost && pod !== except);
  return old.sort((a, b) => (b.seat ?? 0) - (a.seat ?? 0))[0];
}

export function keepDeletionCosts(context: Context): void {
  const { state, clock, notes, signal } = context;
  const wanted = new Map<string, number | undefined>();
  /** The seats whose writes have not been answered yet. Without these a plan would hand one out again. */
  const sending = new Map<string, { seat: number | undefined }>();
  const presentSeat = (pod: PodRecord): number | undefined =>
    (sending.get(pod.uid) ?? state.reservations.of(pod.uid)?.pin ?? pod).seat;

  const writes = podWriteQueue(context, 'deletion cost', WRITES_PER_SECOND, async (uid) => {
    const pod = state.pods.get(uid);
    const seat = wanted.get(uid);
    if (!wanted.delete(uid) || pod?.life !== 'active' || pod.foreignCost !== undefined) return;
    const lastOldSeat = lastWithOldCost(state.podIndex.byOwner.get(pod.owner?.uid ?? ''), pod)?.seat ?? 0;
    const base = seat !== undefined && seat < lastOldSeat ? OLD_COST_BASE : COST_BASE;
    try {
      sending.set(uid, { seat });
      const stored = await annotatePod(context, pod, seatAnnotations(seat, base), 'DeletionCostRefused');
      if (stored && stored.seat !== seat) notes.onPod(pod, 'DeletionCostRefused', { code: 'Reverted' });
      else notes.clear(uid, 'ScaleDownOrdered');
    } catch (error) {
      if (!wanted.has(uid)) wanted.set(uid, seat);
      if (pod.owner) plans.add(pod.owner.uid, SETTLE_MS);
      throw error;
    } finally {
      sending.delete(uid);
    }
    if ((pod.hasOldCost || lastOldSeat > 0) && pod.owner) plans.add(pod.owner.uid);
  });
  const want = (pod: PodRecord, seat: number | undefined, mustRewrite = false): void => {
    // A gated pod gets its cost with its pin.
    if (pod.foreignCost !== undefined || pod.unbound?.toPin || (seat === presentSeat(pod) && !mustRewrite)) {
      if (!sending.has(pod.uid)) notes.clear(pod.uid, 'ScaleDownOrdered');
      return void wanted.delete(pod.uid);
    }
    wanted.set(pod.uid, seat);
    writes.add(pod.uid);
  };
  /** ReplicaSets that have just lost a pod which their known size does not explain. A plan that is due then waits. */
  const settling = new Set<string>();
  const settle = (uid: string): void => {
    const replicas = state.workloads.get(uid)?.replicas ?? 0;
    if (settling.has(uid) || state.podIndex.byOwner.get(uid).size >= replicas) return;
    settling.add(uid);
    clock.after(SETTLE_MS, () => {
      settling.delete(uid);
      plans.add(uid);
    });
  };
  const burst = new Burst(clock, (uid) => plans.add(uid));
  const plans = checkQueue(context, 'seating', (uid) => {
    if (settling.has(uid)) return;
    const plan = planSeats(state, uid, presentSeat, !burst.defers(uid));
    if (!plan) return;
    const isWriting = [...plan.keys()].some(({ uid }) => sending.has(uid));
    const toRewrite = !isWriting && lastWithOldCost(plan.keys());
    plan.forEach((seat, pod) => want(pod, seat, pod === toRewrite));
  });
  const replan = (pod: PodRecord): void => {
    if (pod.owner && adapterFor(pod.owner)?.usesDeletionCost) plans.add(pod.owner.uid, SETTLE_MS);
    else if (pod.seat !== undefined && !pod.release && !state.adoptions.isAwaited(pod.uid))
      want(pod, undefined);
  };
  const replanOwner = (owner: OwnerRecord, delayMs: number): void => {
    if (adapterFor(owner)?.usesDeletionCost) plans.add(owner.uid, delayMs);
  };
  const replanWorkload = (workload: Workload): void => {
    for (const { owner } of state.workloads.revisionsOf(workload)) replanOwner(owner, SETTLE_MS);
  };

  state.pods.changes.add((pod, before, after) => {
    if (pod.seat === undefined && !state.resolver.hasPoliciesFor(pod.namespace)) return;
    if (before?.seat !== undefined && before.life === 'active' && after?.life !== 'active' && before.owner)
      settle(before.owner.uid);
    if (before && before.owner?.uid !== pod.owner?.uid) replan(before);
    if (pod.release?.surge) plans.add(pod.release.surge.replicaSet.uid, SETTLE_MS);
    const fields = ['node', 'pin', 'life', 'seat', 'foreignCost', 'owner'] as const;
    const isNews =
      fields.some((field) => before?.[field] !== after?.[field]) ||
      (pod.unbound?.refusal !== undefined && before?.unbound?.refusal === undefined);
    if (before?.unbound && pod.node) burst.noteBind();
    if (isNews) replan(pod);
  }, signal);
  state.workloads.changes.add(replanWorkload, signal);
  state.membership.changes.add((node) => state.podIndex.byNode.get(node).forEach(replan), signal);
  state.resolver.changes.add((workloads) => void inTurns(clock, workloads, replanWorkload), signal);
  onCurrent(context, () => {
    for (const owner of state.workloads.owners()) replanOwner(owner, 0);
    for (const pod of state.pods.values()) if (!adapterFor(pod.owner)?.usesDeletionCost) replan(pod);
  });
}
