/** The owners of pods, of every kind, and the way from a pod through its revision to its workload and back. */
import type { ResourceSelector } from '../api/policy.js';
import { validate } from '../api/validation.js';
import type { OwnerReference } from '../objects/metadata.js';
import { ownerRecord, type OwnerRecord, ownerSchema } from '../objects/owner.js';
import type { PodRecord } from '../objects/pod.js';
import { bounded, EMPTY } from '../objects/size.js';
import type { Workload } from '../seats/selection.js';
import type { WorkloadAdapter } from '../workloads/adapter.js';
import { adapterFor, ADAPTERS } from '../workloads/kinds.js';
import { poolAdapter } from '../workloads/pool.js';
import { Listeners } from './listeners.js';
import { type Changes, Index, Store } from './store.js';
import { nameTerm, TermIndex, termsOf } from './term-index.js';

/** The pods that are counted together: those of one ReplicaSet, StatefulSet, Job or pool. */
export interface Revision {
  /** The UID of `owner`. */
  uid: string;
  /** The pods' owner. A Deployment that has no ReplicaSet, as in a manifest, stands in for its own. */
  owner: OwnerRecord;
  adapter: WorkloadAdapter;
  workload: Workload;
  /** What its seats are counted against: the larger of its own replicas and its workload's. A Job's are its own. */
  replicas: number;
  /** It belongs to a Deployment or a CronJob that has not been seen. */
  orphaned: boolean;
}

/** The seat that a StatefulSet's pod has by its ordinal. */
export function fixedSeatOf({ adapter, owner }: Revision, pod: PodRecord): number | undefined {
  return adapter.fixedSeat?.(owner, pod.name);
}

/** A parent that is not watched, or has not been seen, is known by the owner's reference to it. */
const workloadAbove = (owner: OwnerRecord, parent: OwnerRecord | undefined): Workload =>
  parent ?? owner.parent ?? owner;

export class WorkloadIndex {
  readonly changes: Changes<OwnerRecord> = new Listeners();
  /** Those that are watched. */
  readonly stores = ADAPTERS.map((adapter) => this.storeFor(adapter));
  readonly pools = this.storeFor(poolAdapter);
  /** By their own names, and by the terms of their workloads. */
  private readonly byTerm = new TermIndex<OwnerRecord>();
  private readonly byParent = new Index(this.changes, ({ parent }) => parent?.uid);

  constructor() {
    const termsFor = (owner: OwnerRecord): string[] => [
      nameTerm(owner.namespace, owner.name),
      ...termsOf(owner.parent ?? owner),
    ];
    this.changes.add((_, before, after) => {
      if (after) for (const term of termsFor(after)) this.byTerm.add(term, after);
      if (before) for (const term of termsFor(before)) this.byTerm.delete(term, before);
    });
  }

  get(uid: string | undefined): OwnerRecord | undefined {
    for (const store of this.stores) {
      const owner = store.get(uid);
      if (owner) return owner;
    }
    return this.pools.get(uid);
  }

  storeOf(type: { apiVersion: string; kind: string }): Store<OwnerRecord> | undefined {
    const adapter = adapterFor(type);
    return this.stores.find(({ resource }) => resource === adapter?.resource);
  }

  /** The owners of one namespace, or of all. */
  owners(namespace?: string): OwnerRecord[] {
    if (namespace !== undefined) return [...this.byTerm.get(namespace)];
    return this.stores.flatMap((store) => [...store.values()]);
  }

  named(namespace: string, { kind, name }: OwnerReference): OwnerRecord | undefined {
    return [...this.byTerm.get(nameTerm(namespace, name))].find(
      (owner) => owner.kind === kind && owner.name === name,
    );
  }

  /** A ReplicaSet's Deployment, or a Job's CronJob. Undefined if its parent is of a kind that is not watched, or has not been seen. */
  parentOf({ parent }: OwnerRecord): OwnerRecord | undefined {
    const found = this.get(parent?.uid);
    return adapterFor(found)?.ownsPods ? undefined : found;
  }

  workloadOf(owner: OwnerRecord): Workload {
    return workloadAbove(owner, this.parentOf(owner));
  }

  /** The record that says what a workload's pods are like: its own or, if its kind is not watched, its current revision's. */
  recordOf(workload: Workload): OwnerRecord | undefined {
    return this.get(workload.uid) ?? this.revisionsOf(workload)[0]?.owner;
  }

  workloadsIn(namespace: string): Iterable<Workload> {
    return this.workloadsUnder([namespace]);
  }

  /** Each workload of a namespace that one of the selectors selects, once, and perhaps some that none does. */
  candidatesFor(selectors: readonly ResourceSelector[], namespace: string): Iterable<Workload> {
    return this.workloadsUnder(selectors.flatMap((selector) => this.byTerm.rarestTerms(selector, namespace)));
  }

  revision(uid: string | undefined): Revision | undefined {
    const owner = this.get(uid);
    const adapter = adapterFor(owner);
    if (!owner || !adapter) return undefined;
    const parent = this.parentOf(owner);
    return {
      uid: owner.uid,
      owner,
      adapter,
      workload: workloadAbove(owner, parent),
      replicas: adapter.runsToCompletion
        ? owner.replicas
        : Math.max(owner.replicas, parent?.replicas ?? this.replicasOfUnwatchedParent(owner)),
      orphaned: !parent && adapterFor(owner.parent)?.ownsPods === false,
    };
  }

  /** A workload's revisions, the current one first. One that owns no others is its own only revision. */
  revisionsOf({ uid }: Pick<Workload, 'uid'>): Revision[] {
    const children = [...this.byParent.get(uid)].sort(
      (a, b) => (b.revisionNumber ?? 0) - (a.revisionNumber ?? 0) || (b.created ?? 0) - (a.created ?? 0),
    );
    return (children.length > 0 ? children : [{ uid }]).flatMap((owner) => this.revision(owner.uid) ?? []);
  }

  /** The owners that have the same parent, this one among them. */
  siblingsOf({ parent }: OwnerRecord): Iterable<OwnerRecord> {
    return parent ? this.byParent.get(parent.uid) : [];
  }

  private storeFor(adapter: WorkloadAdapter): Store<OwnerRecord> {
    const trim = (raw: unknown): OwnerRecord => {
      const object = validate(ownerSchema, raw);
      return { ...ownerRecord(adapter.resource, object), ...adapter.read(object) };
    };
    const store = new Store(adapter.resource, bounded(trim, EMPTY), ({ uid }) => uid);
    store.changes.add((...change) => this.changes.notify(...change));
    return store;
  }

  private *workloadsUnder(terms: readonly string[]): Generator<Workload> {
    const found = new Set<string>();
    for (const term of new Set(terms)) {
      for (const owner of this.byTerm.get(term)) {
        const uid = owner.parent?.uid ?? owner.uid;
        if (!found.has(uid) && found.add(uid)) yield this.workloadOf(owner);
      }
    }
  }

  /** Its ReplicaSets speak for it: by what it noted on them, or else by their sum. */
  private replicasOfUnwatchedParent(owner: OwnerRecord): number {
    if (adapterFor(owner.parent)) return 0;
    let noted = 0;
    let total = 0;
    for (const { replicas, parentReplicas = 0 } of this.siblingsOf(owner)) {
      // The note on a ReplicaSet that was scaled to 0 is not kept up to date.
      if (replicas > 0) noted = Math.max(noted, parentReplicas);
      total += replicas;
    }
    return noted || total;
  }
}
