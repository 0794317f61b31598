/** The one way from a workload to its policy. Answers are kept until the workload or a policy of its namespace changes. */
import { isDeepStrictEqual } from 'node:util';
import { compareText } from '../kube/text.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { OwnerReference } from '../objects/metadata.js';
import { keyOf } from '../objects/resources.js';
import { type PolicySelector, rankSelectors, type Workload } from '../placement/selection.js';
import { maySelect, whyUnserved } from '../workloads/kinds.js';
import { Listeners } from './listeners.js';
import { Index, type Store } from './store.js';
import { TermIndex, termsOf } from './term-index.js';
import type { WorkloadIndex } from './workload-index.js';

interface IndexedSelector extends PolicySelector {
  /** The policy's. */
  key: string;
  terms: readonly string[];
}

export class PolicyResolver {
  /** A policy came, went or was edited, which may bear on these workloads. A write to its status is no such change. */
  readonly changes = new Listeners<[workloads: readonly Workload[]]>();
  private readonly byNamespace: Index<PolicyRecord>;
  private readonly selectors = new TermIndex<IndexedSelector>();
  private readonly selectorsByPolicy = new Map<string, IndexedSelector[]>();
  private readonly known = new Map<string, WeakMap<Workload, readonly string[]>>();

  constructor(
    private readonly policies: Store<PolicyRecord>,
    private readonly workloads: WorkloadIndex,
  ) {
    this.byNamespace = new Index(policies.changes, ({ namespace }) => namespace);
    policies.changes.add((policy, before, after) => {
      if (before?.uid === after?.uid && isDeepStrictEqual(before?.spec, after?.spec)) return;
      const { namespace } = policy;
      this.index(keyOf(policy), after);
      if (this.policiesIn(namespace).size > 0) this.known.set(namespace, new WeakMap());
      else this.known.delete(namespace);
      const selectors = [...(before?.selectors ?? []), ...(after?.selectors ?? [])];
      this.changes.notify(workloads.candidatesFor(selectors, namespace));
    });
  }

  /** The policies that could select a workload of the namespace. */
  policiesIn(namespace: string): ReadonlySet<PolicyRecord> {
    return this.byNamespace.get(namespace);
  }

  /** The policies that could select the workload of a pod whose owner is known by its reference alone. */
  *policiesThatMaySelect(namespace: string, owner: OwnerReference): Generator<PolicyRecord> {
    for (const policy of this.policiesIn(namespace)) {
      if (
        policy.selectors.some((selector) => maySelect(selector, owner) && !whyUnserved(selector, namespace))
      )
        yield policy;
    }
  }

  /** The keys of the policies that select the workload, the winner first. */
  keysFor(workload: Workload): readonly string[] {
    const known = this.known.get(workload.namespace);
    if (!known) return [];
    let keys = known.get(workload);
    if (!keys) {
      const candidates = termsOf(workload).flatMap((term) => [...this.selectors.get(term)]);
      known.set(workload, (keys = [...new Set(rankSelectors(candidates, workload).map(({ key }) => key))]));
    }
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

  /** Every workload that the policy selects, by kind and name, and perhaps others. `keysFor` tells which. */
  candidatesFor({ namespace, selectors }: PolicyRecord): Workload[] {
    return this.workloads
      .candidatesFor(selectors, namespace)
      .sort((a, b) => compareText(a.kind, b.kind) || compareText(a.name, b.name));
  }

  private index(key: string, policy: PolicyRecord | undefined): void {
    for (const old of this.selectorsByPolicy.get(key) ?? []) this.selectors.delete(old.terms, old);
    if (!policy) return void this.selectorsByPolicy.delete(key);
    const { namespace, name, created } = policy;
    const indexed = policy.selectors.map((selector) => {
      const one = { key, name, created, selector, terms: this.selectors.rarestTerms(selector, namespace) };
      this.selectors.add(one.terms, one);
      return one;
    });
    this.selectorsByPolicy.set(key, indexed);
  }
}
