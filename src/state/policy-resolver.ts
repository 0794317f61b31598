/** Which policies select a workload, remembered until the workload or a policy of its namespace changes. */
import { isDeepStrictEqual } from 'node:util';
import { rankPolicies, type Workload } from '../placement/selection.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { Listeners } from './listeners.js';
import { keyOf } from '../objects/resources.js';
import { Index, type Store } from './store.js';

export class PolicyResolver {
  /** A policy came, went or was edited. A write to its status is no such change. */
  readonly changes = new Listeners<[namespace: string]>();
  readonly byNamespace: Index<PolicyRecord>;
  private readonly known = new Map<string, WeakMap<Workload, readonly string[]>>();

  constructor(private readonly policies: Store<PolicyRecord>) {
    this.byNamespace = new Index(policies, ({ namespace }) => namespace);
    policies.changes.add(({ namespace }, before, after) => {
      if (before?.uid === after?.uid && isDeepStrictEqual(before?.spec, after?.spec)) return;
      if (this.byNamespace.get(namespace).size > 0) this.known.set(namespace, new WeakMap());
      else this.known.delete(namespace);
      this.changes.notify(namespace);
    });
  }

  /** The keys of the policies that select the workload, the winner first. */
  keysFor(workload: Workload): readonly string[] {
    const known = this.known.get(workload.namespace);
    if (!known) return [];
    let keys = known.get(workload);
    if (!keys)
      known.set(
        workload,
        (keys = rankPolicies(this.byNamespace.get(workload.namespace), workload).map(keyOf)),
      );
    return keys;
  }

  policyFor(workload: Workload): PolicyRecord | undefined {
    return this.policies.get(this.keysFor(workload)[0]);
  }
}
