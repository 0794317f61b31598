/** Released pods that were put back without an owner reference. Until its ReplicaSet adopts one, it counts nowhere. */
import type { Clock } from '../kube/clock.js';
import type { PodRecord } from '../objects/pod.js';
import type { Store } from './store.js';

// A pod whose labels were changed meanwhile is never adopted.
const PATIENCE_MS = 60_000;

export class Adoptions {
  /** By the pod's UID. */
  private readonly awaited = new Map<string, { replicaSet: string; until: number }>();

  constructor(
    pods: Store<PodRecord>,
    private readonly clock: Clock,
  ) {
    pods.changes.add(({ uid }, before, after) => {
      const replicaSet = before?.release?.surge?.replicaSet.uid;
      if (after?.life !== 'active' || after.controller || after.release) this.awaited.delete(uid);
      else if (replicaSet) this.awaited.set(uid, { replicaSet, until: clock.monotonic() + PATIENCE_MS });
    });
  }

  /** `uid` is that of a pod or of a ReplicaSet. */
  isAwaited(uid: string): boolean {
    return [...this.awaited].some(
      ([pod, { replicaSet, until }]) => (uid === pod || uid === replicaSet) && this.clock.monotonic() < until,
    );
  }
}
