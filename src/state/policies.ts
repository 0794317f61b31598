/** The policies of both kinds, by their keys. */
import {
  clusterPolicyRecord,
  isClusterPolicy,
  policyRecord,
  type PolicyRecord,
} from '../objects/custom-resources.js';
import { keyOf, RESOURCES } from '../objects/resources.js';
import { Listeners } from './listeners.js';
import { type Changes, Store } from './store.js';

export class Policies {
  readonly changes: Changes<PolicyRecord> = new Listeners();
  readonly namespaced = new Store(RESOURCES.policies, policyRecord, keyOf);
  readonly clusterWide = new Store(RESOURCES.clusterPolicies, clusterPolicyRecord, ({ name }) => name);
  readonly stores = [this.namespaced, this.clusterWide];

  constructor() {
    for (const { changes } of this.stores) changes.add((...change) => this.changes.notify(...change));
  }

  get size(): number {
    return this.namespaced.size + this.clusterWide.size;
  }

  get(key: string | undefined): PolicyRecord | undefined {
    return this.namespaced.get(key) ?? this.clusterWide.get(key);
  }

  values(): PolicyRecord[] {
    return [...this.clusterWide.values(), ...this.namespaced.values()];
  }

  storeOf(policy: PolicyRecord): Store<PolicyRecord> {
    return isClusterPolicy(policy) ? this.clusterWide : this.namespaced;
  }

  /** The policy that a pod of the namespace names in its move. Policies of both kinds may have that name. */
  referredTo(namespace: string, { name, uid }: { name: string; uid: string }): PolicyRecord | undefined {
    const clusterWide = this.clusterWide.get(name);
    return clusterWide?.uid === uid ? clusterWide : this.namespaced.get(keyOf({ namespace, name }));
  }
}
