/** The one way from a workload to its policy. Answers are kept until the workload or a policy of its namespace changes. */
import { isDeepStrictEqual } from 'node:util';
import { compareText } from '../kube/text.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { keyOf, nameOf } from '../objects/resources.js';
import { rankPolicies, type Workload } from '../placement/selection.js';
import { Listeners } from './listeners.js';
import { Index, type Store } from './store.js';
import type { WorkloadIndex } from './workload-index.js';

export class PolicyResolver {
  /** A policy came, went or was edited. A write to its status is no such change. */
  readonly changes = new Listeners<[namespace: string]>();
  private readonly byNamespace: Index<PolicyRecord>;
  private readonly known = new Map<string, WeakMap<Workload, readonly string[]>>();

  constructor(
    private readonly policies: Store<PolicyRecord>,
    private readonly workloads: WorkloadIndex,
  ) {
    this.byNamespace = new Index(policies.changes, ({ namespace }) => namespace);
    policies.changes.add(({ namespace }, before, after) => {
      if (before?.uid === after?.uid && isDeepStrictEqual(before?.spec, after?.spec)) return;
      if (this.policiesIn(namespace).size > 0) this.known.set(namespace, new WeakMap());
      else this.known.delete(namespace);
      this.changes.notify(namespace);
    });
  }

  /** The policies that could select a workload of the namespace. */
  policiesIn(namespace: string): ReadonlySet<PolicyRecord> {
    return this.byNamespace.get(namespace);
  }

  /** The keys of the policies that select the workload, the winner first. */
  keysFor(workload: Workload): readonly string[] {
    const known = this.known.get(workload.namespace);
    const keys =
      known?.get(workload) ?? rankPolicies(this.policiesIn(workload.namespace), workload).map(keyOf);
    known?.set(workload, keys);
    return keys;
  }

  policyFor(workload: Workload): PolicyRecord | undefined {
    return this.policies.get(this.keysFor(workload)[0]);
  }

  /** Whether the workload follows this policy, and not another or a re-created one. */
  governs(policy: PolicyRecord, workload: Workload): boolean {
    const winner = this.policyFor(workload);
    return winner?.name === policy.name && winner.uid === policy.uid;
  }

  /** Every workload that the policy selects, by kind and name, whether or not another policy wins it. */
  selectedBy(policy: PolicyRecord): Workload[] {
    const key = keyOf(policy);
    return this.workloads
      .in(policy.namespace)
      .filter((workload) => this.keysFor(workload).includes(key))
      .sort((a, b) => compareText(nameOf(a), nameOf(b)));
  }
}
