/**
 * Keeps a pool for each pod selector in each namespace that it covers, and makes that pool the `owner` of its pods. So
 * everything that counts a Job's pods counts a pool's too.
 */
import { isDeepStrictEqual } from 'node:util';
import { PROBE } from '../api/annotations.js';
import type { ResourceSelector } from '../api/policy.js';
import { type Labels, matches } from '../api/selector.js';
import { compareText } from '../kube/text.js';
import { isClusterPolicy, type PolicyRecord } from '../objects/custom-resources.js';
import type { OwnerReference } from '../objects/metadata.js';
import { ownerRecord, type OwnerRecord } from '../objects/owner.js';
import { labelsOf, type PodRecord } from '../objects/pod.js';
import { ageOf, isPool, POOL } from '../seats/selection.js';
import { adapterFor, belongsToNode } from '../workloads/kinds.js';
import { poolAdapter } from '../workloads/pool.js';
import type { NamespaceScope } from './namespace-scope.js';
import type { PodIndex } from './pod-index.js';
import type { Policies } from './policies.js';
import type { PolicyResolver } from './policy-resolver.js';
import { Index, type Store } from './store.js';
import { TermIndex, termsOf } from './term-index.js';
import type { WorkloadIndex } from './workload-index.js';

interface Cluster {
  pods: Store<PodRecord>;
  podIndex: PodIndex;
  policies: Policies;
  resolver: PolicyResolver;
  scope: NamespaceScope;
  workloads: WorkloadIndex;
}

interface Pool {
  record: OwnerRecord;
  /** Absent if it selects by name. */
  labelSelector: ResourceSelector['labelSelector'];
  terms: readonly string[];
}

const poolSelectorsOf = (policy: PolicyRecord | undefined): ResourceSelector[] =>
  policy?.selectors.filter(isPool) ?? [];

export class Pools {
  private readonly byUid = new Map<string, Pool>();
  /** By the terms of the pods that they may match. */
  private readonly byTerm = new TermIndex<Pool>();
  private readonly byNamespace: Index<OwnerRecord>;
  private readonly podsByNamespace: Index<PodRecord>;
  private readonly pooledByController: Index<PodRecord>;

  /** The resolver must be up to date by the time that it hears of a change. */
  constructor(private readonly cluster: Cluster) {
    const { pods, podIndex, policies, scope, workloads } = cluster;
    this.byNamespace = new Index(workloads.pools.changes, ({ namespace }) => namespace);
    this.podsByNamespace = new Index(pods.changes, ({ namespace }) => namespace);
    this.pooledByController = new Index(pods.changes, ({ owner, controller }) =>
      isPool(owner) ? controller?.uid : undefined,
    );
    policies.changes.add((policy, before, after) => {
      if (before?.uid === after?.uid && isDeepStrictEqual(before?.spec, after?.spec)) return;
      const selectors = [before, after].flatMap(poolSelectorsOf);
      const namespaces = isClusterPolicy(policy)
        ? [before, after].flatMap((one) => (one ? scope.namespacesOf(one) : []))
        : [policy.namespace];
      for (const namespace of new Set(namespaces)) this.update(namespace, selectors);
    });
    scope.changes.add((namespace) =>
      this.update(namespace, [...policies.clusterWide.values()].flatMap(poolSelectorsOf)),
    );
    workloads.changes.add((owner, before, after) => {
      if (!after || isPool(owner) || !this.hasAnyIn(owner.namespace)) return;
      const selectionOf = (one?: OwnerRecord): unknown =>
        one && [one.labels, one.child, one.parent, one.optedOut];
      if (isDeepStrictEqual(selectionOf(before), selectionOf(after))) return;
      for (const { uid } of workloads.revisionsOf(owner))
        this.reassign([...podIndex.byOwner.get(uid), ...this.pooledByController.get(uid)]);
    });
  }

  hasAnyIn(namespace: string): boolean {
    return this.byNamespace.get(namespace).size > 0;
  }

  /** The pod's pool, or else its controller. */
  ownerOf(pod: PodRecord): OwnerReference | undefined {
    const { namespace, name, controller } = pod;
    if (!this.hasAnyIn(namespace) || pod.release || belongsToNode(controller)) return controller;
    const { policies, resolver } = this.cluster;
    const labels = labelsOf(pod);
    const [first] = this.matching(namespace, name, labels)
      .flatMap(({ record, labelSelector }) => {
        const policy = policies.get(resolver.keysFor(record)[0]);
        return policy && this.mayTake(policy, pod)
          ? { record, policy, rank: 2 * Number(isClusterPolicy(policy)) + Number(Boolean(labelSelector)) }
          : [];
      })
      .sort(
        (a, b) =>
          a.rank - b.rank ||
          ageOf(a.policy) - ageOf(b.policy) ||
          compareText(a.policy.name, b.policy.name) ||
          compareText(a.record.name, b.record.name),
      );
    return first?.record ?? controller;
  }

  assign(pod: PodRecord): PodRecord {
    const owner = this.ownerOf(pod);
    return owner === pod.owner ? pod : { ...pod, owner };
  }

  private matching(namespace: string, name: string, labels: Labels): Pool[] {
    if (PROBE in labels) return [];
    return termsOf({ ...POOL, uid: '', namespace, name, labels })
      .flatMap((term) => [...this.byTerm.get(term)])
      .filter(({ labelSelector }) => !labelSelector || matches(labelSelector, labels));
  }

  /** A workload that a policy selects keeps its pods. Only a Job under a mere default yields them to the namespace's own pool. */
  private mayTake(policy: PolicyRecord, { namespace, controller, optedOut }: PodRecord): boolean {
    const { policies, resolver, workloads } = this.cluster;
    const revision = workloads.revision(controller?.uid);
    if (
      isClusterPolicy(policy) &&
      (optedOut || (revision && workloads.recordOf(revision.workload)?.optedOut))
    )
      return false;
    const adapter = adapterFor(controller);
    if (!adapter) return true;
    const rivals =
      revision && !revision.orphaned
        ? resolver.keysFor(revision.workload).flatMap((key) => policies.get(key) ?? [])
        : [...resolver.policiesThatMaySelect(namespace, controller)];
    const beatsDefaults = !isClusterPolicy(policy) && adapter.runsToCompletion;
    return rivals.every((rival) => beatsDefaults && isClusterPolicy(rival));
  }

  /** `selectors` are those that may have come or gone. */
  private update(namespace: string, selectors: readonly ResourceSelector[]): void {
    const { resolver, workloads } = this.cluster;
    const hadAny = this.hasAnyIn(namespace);
    for (const selector of selectors) {
      const uid = `${POOL.kind}/${namespace}/${selector.name}`;
      const known = this.byUid.get(uid);
      const pool = known ?? this.poolFor(uid, namespace, selector);
      if (resolver.keysFor(pool.record).length > 0 === Boolean(known)) continue;
      for (const term of pool.terms) this.byTerm[known ? 'delete' : 'add'](term, pool);
      if (known) {
        this.byUid.delete(uid);
        workloads.pools.delete(uid);
      } else {
        this.byUid.set(uid, pool);
        workloads.pools.set(pool.record);
      }
    }
    if (hadAny || this.hasAnyIn(namespace)) this.reassign([...this.podsByNamespace.get(namespace)]);
  }

  private poolFor(uid: string, namespace: string, selector: ResourceSelector): Pool {
    const { name, labelSelector } = selector;
    const { byOwner } = this.cluster.podIndex;
    const record = {
      ...ownerRecord(poolAdapter.resource, { metadata: { uid, namespace, name } }),
      get replicas(): number {
        return byOwner.get(uid).size;
      },
    };
    const terms = this.byTerm.rarestTerms({ ...selector, name: labelSelector ? undefined : name }, namespace);
    return { record, labelSelector, terms };
  }

  private reassign(pods: readonly PodRecord[]): void {
    for (const pod of pods) {
      const assigned = this.assign(pod);
      if (assigned !== pod) this.cluster.pods.revise(assigned);
    }
  }
}
