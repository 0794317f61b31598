/** How far a revision is from having all of its replicas available. A move waits for that at both ends. */
import type { MovePhase, Surge } from '../api/move.js';
import type { PodRecord } from '../objects/pod.js';
import type { Reason } from '../reasons/reason.js';
import type { Distribution } from '../split/distribution.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Revision } from '../state/workload-index.js';

export interface Progress {
  phase: Extract<MovePhase, 'Creating' | 'Scheduling' | 'Starting'>;
  why: Reason;
  /** When a pod will have been ready for long enough, in milliseconds since the epoch. */
  checkAt?: number;
}

export function availableAt({ owner }: Revision, { readySince }: PodRecord): number {
  if (readySince === undefined) return Infinity;
  // The time is cut to whole seconds, and the kubelet's clock may be ahead of ours.
  return owner.minReadySeconds > 0 ? (readySince + owner.minReadySeconds + 1) * 1000 : 0;
}

export function countAvailable(revision: Revision, pods: Iterable<PodRecord>, now: number): number {
  return [...pods].filter((pod) => availableAt(revision, pod) <= now).length;
}

/** How many pods a move waits for to be available. A drain does not wait for those that were missing before it. */
export const neededBy = (surge: Surge | undefined, { owner }: Revision): number =>
  Math.min(surge?.available ?? Infinity, owner.replicas);

/** Undefined when every replica is available, or `needed` of them, by our count and by its controller's. */
export function progressOf(
  { revision, bound, unbound }: Distribution,
  now: number,
  needed = revision.owner.replicas,
): Progress | undefined {
  const { owner } = revision;
  if (
    needed < owner.replicas &&
    Math.min(countAvailable(revision, bound, now), owner.availableReplicas) >= needed
  )
    return undefined;
  const [pending] = unbound;
  if (pending)
    return {
      phase: 'Scheduling',
      why: { code: 'NoNode', pod: pending.name, quote: pending.unbound?.refusal },
    };
  if (bound.length < owner.replicas)
    return { phase: 'Creating', why: { code: 'NotCreated', quote: owner.replicaFailure } };
  const starting = bound.find((pod) => now < availableAt(revision, pod));
  if (starting) {
    const checkAt = availableAt(revision, starting);
    return { phase: 'Starting', why: { code: 'NotAvailable', pod: starting.name }, checkAt };
  }
  const { kind, availableReplicas: available } = owner;
  if (available < owner.replicas) return { phase: 'Starting', why: { code: 'NotCounted', kind, available } };
  return undefined;
}

/** Whether the workload has, or is about to have, pods of another revision. */
export function isRollingOut({ workloads }: ClusterState, { uid, workload }: Revision): boolean {
  const own = workloads.get(workload.uid);
  const others = workloads.revisionsOf(workload).filter((one) => one.uid !== uid && one.owner.replicas > 0);
  return others.length > 0 || Boolean(own?.hasOldPods || own?.terminating);
}
