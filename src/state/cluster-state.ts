import { validate } from '../api/validation.js';
import { meetsTerms } from '../placement/fit.js';
import type { CompiledPolicy, GroupRef } from '../placement/compiled-policy.js';
import { PodIndex } from './pod-index.js';
import { groupRecord, policyRecord } from '../objects/custom-resources.js';
import { Listeners } from './listeners.js';
import { Membership } from './membership.js';
import { type NodeRecord, nodeRecord } from '../objects/node.js';
import type { Identity } from '../objects/schema.js';
import { type PodRecord, podRecord, podSchema } from '../objects/pod.js';
import { Reservations } from './reservations.js';
import { keyOf } from '../objects/resources.js';
import { RestartHold } from './restart-hold.js';
import { PolicyResolver } from './policy-resolver.js';
import { setRecord } from '../objects/owner.js';
import { Store } from './store.js';
import { claimRecord, type VolumeRecord, volumeRecord } from '../objects/volume.js';
import { WorkloadIndex } from './workload-index.js';

/**
 * `loading`: incomplete, so nothing may be decided. `fixed`: complete, and nothing more will come.
 * `current`: every watch is running. `behind`: one is broken or listing again.
 */
export type SyncStatus = 'loading' | 'fixed' | 'current' | 'behind';

const byName = ({ name }: Identity): string => name;
const byUid = ({ uid }: Identity): string => uid;

/** Everything that is known of the cluster: tables of trimmed records, and indexes that follow them. */
export class ClusterState {
  readonly groups = new Store(groupRecord, byName);
  readonly policies = new Store(policyRecord, keyOf);
  readonly nodes = new Store(nodeRecord, byName);
  readonly deployments = new Store((object) => setRecord('Deployment', object), byUid);
  readonly replicaSets = new Store((object) => setRecord('ReplicaSet', object), byUid);
  readonly statefulSets = new Store((object) => setRecord('StatefulSet', object), byUid);
  readonly volumes = new Store(volumeRecord, byName);
  readonly claims = new Store(claimRecord, keyOf);
  readonly pods = new Store((object) => podRecord(validate(podSchema, object)), byUid);

  readonly membership = new Membership(this.nodes, this.groups);
  readonly podIndex = new PodIndex(this.pods, this.membership);
  readonly workloads = new WorkloadIndex(this.deployments, this.replicaSets, this.statefulSets);
  readonly resolver = new PolicyResolver(this.policies);
  readonly reservations = new Reservations(this.pods, () => this.sync !== 'behind');
  readonly restartHold = new RestartHold(this.pods);

  readonly syncChanges = new Listeners<[]>();
  private presentSync: SyncStatus = 'loading';

  get sync(): SyncStatus {
    return this.presentSync;
  }

  set sync(sync: SyncStatus) {
    if (sync === this.presentSync) return;
    this.presentSync = sync;
    this.syncChanges.notify();
  }

  /** Where a node counts in a policy; undefined if it is in none of its groups, or not in the cluster. */
  slotOf(compiled: CompiledPolicy, node: string | undefined): GroupRef | undefined {
    return compiled.slotOf((node && this.membership.groupsOf(node)) || []);
  }

  /** The nodes that count in an entry: its groups' members, less those that an earlier entry has. */
  *nodesOf(compiled: CompiledPolicy, entry: number): Generator<NodeRecord> {
    for (const slot of compiled.slotsOf(entry)) {
      for (const name of this.membership.nodesOf(slot.group)) {
        const node = this.nodes.get(name);
        if (node && this.slotOf(compiled, name) === slot) yield node;
      }
    }
  }

  hasNodes(compiled: CompiledPolicy, entry: number): boolean {
    return !this.nodesOf(compiled, entry).next().done;
  }

  /** The volumes that the pod's claims are bound to. */
  volumesOf({ namespace, claims }: PodRecord): VolumeRecord[] {
    return claims.flatMap(
      (name) => this.volumes.get(this.claims.get(keyOf({ namespace, name }))?.volume) ?? [],
    );
  }

  /** Tells whether a node can use all of the pod's bound volumes. Undefined if they restrict nothing. */
  reachOf(pod: PodRecord): ((node: NodeRecord) => boolean) | undefined {
    const reaches = this.volumesOf(pod).flatMap(({ reach }) => (reach ? [reach] : []));
    return reaches.length > 0 ? (node) => reaches.every((reach) => meetsTerms(node, reach)) : undefined;
  }

  /** Whether each of the pod's claims, and the volume bound to it, is in the view. */
  knowsVolumesOf({ namespace, claims }: PodRecord): boolean {
    return claims.every((name) => {
      const claim = this.claims.get(keyOf({ namespace, name }));
      return claim !== undefined && (!claim.volume || this.volumes.get(claim.volume) !== undefined);
    });
  }
}
