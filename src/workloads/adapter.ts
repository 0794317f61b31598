import type { Resource } from '../kube/resource.js';
import type { OwnerObject, OwnerRecord } from '../objects/owner.js';

/** Everything in which one kind of workload differs from the others. No code outside this folder compares kinds. */
export interface WorkloadAdapter {
  resource: Resource;
  /** False if its pods belong to revisions that it owns, as a Deployment's belong to ReplicaSets. */
  ownsPods: boolean;
  /** Whether it may be one revision of a workload of this kind, whose name then begins its own. Undefined is a kind that is not watched. */
  mayBelongTo?: (parent: WorkloadAdapter | undefined) => boolean;
  /** Its pods end by themselves, and the loss of one can fail it, so none is evicted. Its revisions do not replace one another. */
  runsToCompletion: boolean;
  /** Its controller goes by deletion cost when it picks the pods to remove. */
  usesDeletionCost: boolean;
  /** The fields of its record that not every kind has, or that it reads differently from `ownerRecord`. */
  read(object: OwnerObject): Partial<OwnerRecord>;
  /** The seat that a pod has by its name. Absent for a kind whose pods are interchangeable. */
  fixedSeat?: (owner: OwnerRecord, podName: string) => number | undefined;
}
