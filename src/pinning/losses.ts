/**
 * The lost pods whose replacements should not wait for a node: a workload's last running pod, and one that had no pin.
 * An autoscaler takes an unpinned pod to be free to go anywhere, and so removes its node without buying another.
 */
import type { Context } from '../leader/context.js';
import type { PodRecord } from '../objects/pod.js';
import { placingOf } from '../seats/placing.js';
import type { Revision } from '../state/workload-index.js';

// A controller replaces a pod within moments of its going.
const REPLACED_WITHIN_MS = 30_000;

export class Losses {
  /**
   * The UIDs of the lost pods, by that of the revision, or for a last pod the workload, that will replace them. Each has
   * the monotonic time until which it counts, because a timer for each would fill the heap when many pods go at once.
   */
  private readonly unreplaced = new Map<string, Map<string, number>>();
  /** The gated pods that replace one. */
  private readonly urgent = new Set<string>();

  constructor(private readonly context: Pick<Context, 'state' | 'clock' | 'signal'>) {
    const { state, clock, signal } = context;
    state.pods.changes.add((pod, before, after) => {
      if (!after?.unbound?.toPin) this.urgent.delete(pod.uid);
      else if (!before) this.noteArrival(after);
      const revision = after?.life !== 'active' && state.workloads.revision(before?.owner?.uid);
      if (!revision) return;
      if (before?.node && before.life === 'active') this.noteLoss(before, revision);
      for (const key of after ? [] : [revision.uid, revision.workload.uid]) {
        const lost = this.unreplaced.get(key);
        if (lost?.has(pod.uid)) lost.set(pod.uid, clock.monotonic() + REPLACED_WITHIN_MS);
      }
    }, signal);
    state.workloads.changes.add(({ uid }, _, after) => after ?? this.unreplaced.delete(uid), signal);
  }

  isUrgent({ uid }: PodRecord): boolean {
    return this.urgent.has(uid);
  }

  /** Whether the revision's next pod will replace one. */
  isUnreplaced({ uid, workload }: Revision): boolean {
    return Boolean(this.oldest(uid) ?? this.oldest(workload.uid));
  }

  private noteLoss(pod: PodRecord, { uid, owner, adapter, workload }: Revision): void {
    const { podIndex, workloads, resolver } = this.context.state;
    const isPinned = placingOf(resolver.policyFor(workload)?.inject, owner.template) === 'Pinned';
    if (!isPinned || adapter.runsToCompletion) return;
    const runs = (one: Revision): boolean =>
      podIndex.byOwner.get(one.uid).size > podIndex.unbound.get(one.uid).size ||
      podIndex.releasedFrom(one.owner).length > 0;
    const isLast =
      !workloads.revisionsOf(workload).some(runs) && (workloads.get(workload.uid) ?? owner).replicas > 0;
    // A rollout is how a user brings unpinned pods to the split, and a scale-down replaces none.
    const isMissed = !pod.pin && !owner.hasOldPods && podIndex.byOwner.get(uid).size < owner.replicas;
    if (!isLast && !isMissed) return;
    const key = isLast ? workload.uid : uid;
    const lost = this.oldest(key) ? this.unreplaced.get(key) : undefined;
    this.unreplaced.set(key, (lost ?? new Map<string, number>()).set(pod.uid, Infinity));
  }

  private noteArrival({ uid, owner }: PodRecord): void {
    const workload = this.context.state.workloads.revision(owner?.uid)?.workload;
    for (const key of [owner?.uid ?? '', workload?.uid ?? '']) {
      const lost = this.oldest(key);
      if (!lost) continue;
      this.urgent.add(uid);
      return this.forget(key, lost);
    }
  }

  /** The first loss that still counts. Those before it are forgotten. */
  private oldest(key: string): string | undefined {
    for (const [pod, until] of this.unreplaced.get(key) ?? []) {
      if (this.context.clock.monotonic() < until) return pod;
      this.forget(key, pod);
    }
    return undefined;
  }

  private forget(key: string, pod: string): void {
    const pods = this.unreplaced.get(key);
    if (pods?.delete(pod) && pods.size === 0) this.unreplaced.delete(key);
  }
}
