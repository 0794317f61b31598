/**
 * How many running pods each revision has lost and is still to replace. Those replacements are urgent: they take free
 * room in any entry. Every replica counts them, so that a new leader knows them too.
 */
import { isRolling, type OwnerRecord } from '../objects/owner.js';
import type { PodRecord } from '../objects/pod.js';
import { isFailing } from '../seats/constraints.js';
import type { ClusterState } from './cluster-state.js';

/** The revision for which a pod runs, or already stands in for one that ran. */
const servedBy = (pod: PodRecord | undefined): string | undefined =>
  pod?.life === 'active' && (pod.node || pod.unbound?.isUrgent) ? pod.owner?.uid : undefined;

/** The size of the whole workload, if this record says it. */
const sizeOf = (owner: OwnerRecord | undefined): number =>
  (owner?.parent ? owner.parentReplicas : owner?.replicas) ?? NaN;

export class Losses {
  private readonly counts = new Map<string, number>();

  /** The pod index must be up to date by the time that it hears of a change. */
  constructor(private readonly state: ClusterState) {
    state.pods.changes.add((pod, before, after) => {
      const [left, joined] = [servedBy(before), servedBy(after)];
      if (left === joined) return;
      if (left && !this.isRolledAway(left, pod)) this.add(left, 1);
      if (joined && this.counts.has(joined)) this.add(joined, -1);
    });
    state.workloads.changes.add((owner, before, after) => {
      // The pods of a scale-down or a rollout can be seen to go before their owner is seen to shrink.
      if (!after || after.replicas < (before?.replicas ?? 0)) this.add(owner.uid, 0);
      if (sizeOf(after) > sizeOf(before)) this.noteScaleUp(owner, sizeOf(after) - sizeOf(before));
    });
  }

  of(revision: string): number {
    return this.counts.get(revision) ?? 0;
  }

  /** A replica that has just started cannot tell why a pod is missing or gated, and may be the next to lead. */
  assumeLost(): void {
    const { workloads, podIndex } = this.state;
    for (const { uid, replicas } of workloads.owners()) {
      const gated = [...podIndex.unbound.get(uid)].filter(({ unbound }) => unbound?.toPin).length;
      this.add(uid, replicas - podIndex.byOwner.get(uid).size + gated - this.of(uid));
    }
  }

  /** A StatefulSet rolls its pods without changing its size. */
  private isRolledAway(uid: string, { node }: PodRecord): boolean {
    const { workloads, nodes } = this.state;
    const revision = workloads.revision(uid);
    const found = nodes.get(node);
    return Boolean(revision?.adapter.fixedSeat && isRolling(revision.owner) && found && !isFailing(found));
  }

  private noteScaleUp(owner: OwnerRecord, pods: number): void {
    const { workloads, resolver } = this.state;
    const workload = workloads.workloadOf(owner);
    const [current] = resolver.policyFor(workload)?.compiled?.spillsOnScaleUp
      ? workloads.revisionsOf(workload)
      : [];
    // A ReplicaSet grows after its Deployment does.
    if (current) this.add(current.uid, pods, current.replicas);
  }

  /** A revision lacks no more pods than it asks for, but may have grown while its watch was broken. */
  private add(uid: string, pods: number, replicas?: number): void {
    const { workloads, podIndex } = this.state;
    const revision = workloads.revision(uid);
    const bound = podIndex.byOwner.get(uid).size - podIndex.unbound.get(uid).size;
    const size = revision && !revision.adapter.runsToCompletion ? (replicas ?? revision.owner.replicas) : 0;
    const mayHaveGrown = pods > 0 && revision && size > 0 && workloads.storeOf(revision.owner)?.isBehind;
    const count = Math.min(this.of(uid) + pods, pods < 0 || mayHaveGrown ? Infinity : size - bound);
    if (count > 0) this.counts.set(uid, count);
    else this.counts.delete(uid);
  }
}
