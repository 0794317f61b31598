/** The one way from a workload to its policy. Which policies select it is kept until it, they or its namespace change. */
import { isDeepStrictEqual } from 'node:util';
import type { ResourceSelector } from '../api/policy.js';
import { compareText } from '../kube/text.js';
import { isClusterPolicy, type PolicyRecord } from '../objects/custom-resources.js';
import type { OwnerReference } from '../objects/metadata.js';
import { tolerating } from '../objects/pod-template.js';
import type { PodRecord } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import { isPool, type PolicySelector, rankSelectors, type Workload } from '../seats/selection.js';
import { belongsToNode, maySelect, whyUnserved } from '../workloads/kinds.js';
import { Listeners } from './listeners.js';
import type { NamespaceScope } from './namespace-scope.js';
import type { PodIndex } from './pod-index.js';
import type { Policies } from './policies.js';
import { Index } from './store.js';
import { TermIndex, termsOf } from './term-index.js';
import type { Unfit, WorkloadFit } from './workload-fit.js';
import type { WorkloadIndex } from './workload-index.js';

interface IndexedSelector extends PolicySelector {
  /** The policy's. */
  key: string;
  terms: readonly string[];
}

export class PolicyResolver {
  /** These workloads may have another policy now, or other seats. A write to a policy's status is no such change. They are found as they are read. */
  readonly changes = new Listeners<[workloads: Iterable<Workload>]>();
  private readonly byNamespace: Index<PolicyRecord>;
  private readonly selectors = new TermIndex<IndexedSelector>();
  private readonly selectorsByPolicy = new Map<string, IndexedSelector[]>();
  private readonly known = new Map<string, WeakMap<Workload, readonly string[]>>();

  constructor(
    private readonly policies: Policies,
    private readonly workloads: WorkloadIndex,
    private readonly scope: NamespaceScope,
    private readonly fit: WorkloadFit,
    private readonly podIndex: PodIndex,
  ) {
    this.byNamespace = new Index(policies.changes, ({ namespace }) => namespace || undefined);
    policies.changes.add((policy, before, after) => {
      if (before?.uid === after?.uid && isDeepStrictEqual(before?.spec, after?.spec)) return;
      this.index(keyOf(policy), after);
      if (isClusterPolicy(policy)) this.known.clear();
      else this.known.delete(policy.namespace);
      const versions = [before, after].flatMap((one) => one ?? []);
      const selectors = versions.flatMap((one) => one.selectors);
      const namespaces = new Set(versions.flatMap((one) => this.namespacesOf(one)));
      this.announce(namespaces, (namespace) => workloads.candidatesFor(selectors, namespace));
    });
    const allIn = (namespace: string): Iterable<Workload> => workloads.workloadsIn(namespace);
    scope.changes.add((namespace) => {
      this.known.delete(namespace);
      if (policies.clusterWide.size > 0) this.announce([namespace], allIn);
    });
    fit.changes.add(() =>
      this.announce(new Set(policies.values().flatMap((one) => this.namespacesOf(one))), allIn),
    );
  }

  /** Whether any policy could select a workload of the namespace. */
  hasPoliciesFor(namespace: string): boolean {
    return this.byNamespace.get(namespace).size > 0 || this.scope.policiesOver(namespace).length > 0;
  }

  /** The policies that could select a pod whose owner is known by its reference alone, or whose namespace has no pools yet. */
  *policiesThatMaySelect(namespace: string, owner: OwnerReference | undefined): Generator<PolicyRecord> {
    const mayBePooled = this.scope.isUnseen(namespace) && !belongsToNode(owner);
    const mayMatch = (policy: PolicyRecord, selector: ResourceSelector): boolean =>
      isPool(selector)
        ? mayBePooled && isClusterPolicy(policy)
        : owner !== undefined && maySelect(selector, owner) && !whyUnserved(selector, namespace);
    for (const policies of [this.byNamespace.get(namespace), this.scope.policiesOver(namespace)]) {
      for (const policy of policies)
        if (policy.selectors.some((selector) => mayMatch(policy, selector))) yield policy;
    }
  }

  /** The keys of the policies that select the workload, in order of precedence. */
  keysFor(workload: Workload): readonly string[] {
    const { namespace } = workload;
    let known = this.known.get(namespace);
    if (!known && !this.hasPoliciesFor(namespace)) return [];
    if (!known) this.known.set(namespace, (known = new WeakMap()));
    let keys = known.get(workload);
    if (!keys) {
      const covers = (key: string): boolean => {
        const policy = this.policies.get(key);
        return policy !== undefined && this.scope.covers(policy, namespace);
      };
      known.set(
        workload,
        (keys = [...this.ranked(workload, namespace), ...this.ranked(workload, '').filter(covers)]),
      );
    }
    return keys;
  }

  /** The first of those that does not leave it alone. `pod` is one of its pods, if one is at hand. */
  policyFor(workload: Workload, pod?: PodRecord): PolicyRecord | undefined {
    for (const key of this.keysFor(workload)) {
      const policy = this.policies.get(key);
      if (policy && !this.whyLeftAlone(policy, workload, pod)) return policy;
    }
    return undefined;
  }

  /** But for its size, only a cluster policy leaves alone a workload that it selects. */
  whyLeftAlone(
    policy: PolicyRecord,
    workload: Workload,
    pod?: PodRecord,
  ): 'OptedOut' | 'Invalid' | 'TooLarge' | Unfit | undefined {
    const record = this.workloads.recordOf(workload);
    // A pin that lists many nodes is large by itself.
    if (record?.isCut || (pod?.isCut && !pod.pin)) return 'TooLarge';
    if (!record || !isClusterPolicy(policy)) return undefined;
    if (record.optedOut) return 'OptedOut';
    if (!policy.compiled) return 'Invalid';
    if (!this.fit.whyUnfit(policy, record.template)) return undefined;
    // Admission may give its pods tolerations that the template lacks.
    const [sample] = this.podIndex.byOwner.get(this.workloads.revisionsOf(workload)[0]?.uid ?? '');
    return this.fit.whyUnfit(
      policy,
      tolerating(record.template, (pod ?? sample)?.requirements.tolerations ?? []),
    );
  }

  /** Whether the workload follows this policy, and not another or a re-created one. */
  governs(policy: PolicyRecord, workload: Workload): boolean {
    const winner = this.policyFor(workload);
    return winner?.name === policy.name && winner.uid === policy.uid;
  }

  /** Every workload that the policy selects, by namespace, kind and name, and perhaps others. `keysFor` tells which. */
  *candidatesFor(policy: PolicyRecord): Generator<Workload> {
    for (const namespace of this.namespacesOf(policy).sort(compareText)) {
      yield* [...this.workloads.candidatesFor(policy.selectors, namespace)].sort(
        (a, b) => compareText(a.kind, b.kind) || compareText(a.name, b.name),
      );
    }
  }

  private namespacesOf(policy: PolicyRecord): string[] {
    return isClusterPolicy(policy) ? this.scope.namespacesOf(policy) : [policy.namespace];
  }

  private announce(
    namespaces: Iterable<string>,
    workloadsIn: (namespace: string) => Iterable<Workload>,
  ): void {
    this.changes.notify({
      *[Symbol.iterator]() {
        for (const namespace of namespaces) yield* workloadsIn(namespace);
      },
    });
  }

  /** `namespace` is that of the policies. */
  private ranked(workload: Workload, namespace: string): string[] {
    const candidates = termsOf(workload, namespace).flatMap((term) => [...this.selectors.get(term)]);
    return [...new Set(rankSelectors(candidates, workload).map(({ key }) => key))];
  }

  private index(key: string, policy: PolicyRecord | undefined): void {
    for (const old of this.selectorsByPolicy.get(key) ?? [])
      for (const term of old.terms) this.selectors.delete(term, old);
    if (!policy) return void this.selectorsByPolicy.delete(key);
    const { namespace, name, created } = policy;
    const indexed = policy.selectors.map((selector) => {
      const one = { key, name, created, selector, terms: this.selectors.rarestTerms(selector, namespace) };
      for (const term of one.terms) this.selectors.add(term, one);
      return one;
    });
    this.selectorsByPolicy.set(key, indexed);
  }
}
