import { validate } from '../api/validation.js';
import { meetsTerms } from '../placement/fit.js';
import type { Layout, Slot } from '../placement/compiled-policy.js';
import { Census } from './pod-index.js';
import { groupRecord, policyRecord } from '../objects/custom-resources.js';
import { Listeners } from './listeners.js';
import { Membership } from './membership.js';
import { type NodeRecord, nodeRecord } from '../objects/node.js';
import type { Identity } from '../objects/schema.js';
import { type PodRecord, podRecord, podSchema } from '../objects/pod.js';
import { Reservations } from './reservations.js';
import { keyOf } from '../objects/resources.js';
import { RestartHold } from './restart-hold.js';
import { Selections } from './policy-resolver.js';
import { setRecord } from '../objects/owner.js';
import { Table } from './store.js';
import { claimRecord, type VolumeRecord, volumeRecord } from '../objects/volume.js';
import { Workloads } from './workload-index.js';

/**
 * `loading`: incomplete, so nothing may be decided. `fixed`: complete, and nothing more will come.
 * `current`: every watch is running. `behind`: one is broken or listing again.
 */
export type ViewState = 'loading' | 'fixed' | 'current' | 'behind';

const byName = ({ name }: Identity): string => name;
const byUid = ({ uid }: Identity): string => uid;

/** Everything that is known of the cluster: tables of trimmed records, and indexes that follow them. */
export class View {
  readonly groups = new Table(groupRecord, byName);
  readonly policies = new Table(policyRecord, keyOf);
  readonly nodes = new Table(nodeRecord, byName);
  readonly deployments = new Table((object) => setRecord('Deployment', object), byUid);
  readonly replicaSets = new Table((object) => setRecord('ReplicaSet', object), byUid);
  readonly statefulSets = new Table((object) => setRecord('StatefulSet', object), byUid);
  readonly volumes = new Table(volumeRecord, byName);
  readonly claims = new Table(claimRecord, keyOf);
  readonly pods = new Table((object) => podRecord(validate(podSchema, object)), byUid);

  readonly membership = new Membership(this.nodes, this.groups);
  readonly census = new Census(this.pods, this.membership);
  readonly workloads = new Workloads(this.deployments, this.replicaSets, this.statefulSets);
  readonly selections = new Selections(this.policies);
  readonly reservations = new Reservations(this.pods, () => this.state !== 'behind');
  readonly restartHold = new RestartHold(this.pods);

  readonly stateChanges = new Listeners<[]>();
  private presentState: ViewState = 'loading';

  get state(): ViewState {
    return this.presentState;
  }

  set state(state: ViewState) {
    if (state === this.presentState) return;
    this.presentState = state;
    this.stateChanges.notify();
  }

  /** Where a node counts in a policy; undefined if it is in none of its groups, or not in the cluster. */
  slotOf(layout: Layout, node: string | undefined): Slot | undefined {
    return layout.slotOf((node && this.membership.groupsOf(node)) || []);
  }

  /** The nodes that count in an entry: its groups' members, less those that an earlier entry has. */
  *nodesOf(layout: Layout, entry: number): Generator<NodeRecord> {
    for (const slot of layout.slotsOf(entry)) {
      for (const name of this.membership.nodesOf(slot.group)) {
        const node = this.nodes.get(name);
        if (node && this.slotOf(layout, name) === slot) yield node;
      }
    }
  }

  hasNodes(layout: Layout, entry: number): boolean {
    return !this.nodesOf(layout, entry).next().done;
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
