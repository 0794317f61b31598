/** How far a revision is from having all of its replicas available. A move waits for that at both ends. */
import type { MovePhase } from '../api/move.js';
import { clip } from '../kube/text.js';
import { isRolling } from '../objects/owner.js';
import type { PodRecord } from '../objects/pod.js';
import type { Distribution } from '../split/distribution.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Revision } from '../state/workload-index.js';

/** A controller makes a pod within moments. A move without a replacement after this has failed. */
export const UNCREATED_MS = 20_000;
/** The scheduler's longest backoff is 10 s, so a replacement that is refused for this long is stuck. */
export const PENDING_MS = 30_000;
// Other components' messages go into a status, which must stay small.
const LONGEST_QUOTE = 600;

export interface Progress {
  phase: Extract<MovePhase, 'Creating' | 'Scheduling' | 'Starting'>;
  /** What is missing, with the words of the controller or the scheduler if they have said why. */
  why: string;
  /** When a pod will have been ready for long enough, in milliseconds since the epoch. */
  checkAt?: number;
}

export const quoting = (why: string, message: string | undefined): string =>
  message ? `${why} (${clip(message, LONGEST_QUOTE)})` : why;

export function availableAt({ owner }: Revision, { readySince }: PodRecord): number {
  if (readySince === undefined) return Infinity;
  // The time is cut to whole seconds, and the kubelet's clock may be ahead of ours.
  return owner.minReadySeconds > 0 ? (readySince + owner.minReadySeconds + 1) * 1000 : 0;
}

/** Undefined when every replica is available, by our count and by its controller's. */
export function progressOf({ revision, bound, unbound }: Distribution, now: number): Progress | undefined {
  const { owner } = revision;
  const [pending] = unbound;
  if (pending)
    return { phase: 'Scheduling', why: quoting(`${pending.name} has no node`, pending.unbound?.refusal) };
  if (bound.length < owner.replicas)
    return { phase: 'Creating', why: quoting('no replacement has been created', owner.replicaFailure) };
  const starting = bound.find((pod) => now < availableAt(revision, pod));
  if (starting)
    return {
      phase: 'Starting',
      why: `${starting.name} is not available`,
      checkAt: availableAt(revision, starting),
    };
  if (owner.availableReplicas < owner.replicas)
    return { phase: 'Starting', why: `its ${owner.kind} counts ${owner.availableReplicas} available` };
  return undefined;
}

/** Whether the workload has, or is about to have, pods of another revision. */
export function isRollingOut({ workloads }: ClusterState, { uid, workload }: Revision): boolean {
  const own = workloads.get(workload.uid);
  const others = workloads.revisionsOf(workload).filter((one) => one.uid !== uid && one.owner.replicas > 0);
  return others.length > 0 || Boolean(own?.hasOldPods || own?.terminating);
}

/** Whether a controller has yet to act on an edit of the workload. */
export function isUnsettled({ workloads }: ClusterState, { owner, workload }: Revision): boolean {
  return isRolling(owner) || isRolling(workloads.get(workload.uid));
}
