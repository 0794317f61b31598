/** The way from a pod through its revision to its workload, and back. */
import { isEmptySelector, type Labels, matches } from '../api/selector.js';
import { compareText } from '../kube/text.js';
import { isWatchedKind, type Workload } from '../placement/selection.js';
import type { OwnerReference } from '../objects/schema.js';
import type { PodRecord } from '../objects/pod.js';
import type { OwnerRecord } from '../objects/owner.js';
import { Index, type Store } from './store.js';

/** The pods that are counted together: those of one ReplicaSet or StatefulSet. */
export interface Revision {
  /** The pods' owner. A Deployment that has no ReplicaSet, as in a manifest, stands in for its own. */
  set: OwnerRecord;
  workload: Workload;
  /** What its seats are counted against: the larger of its own replicas and its Deployment's. */
  replicas: number;
  /** It belongs to a Deployment that is not in the view. */
  orphaned: boolean;
}

/** The seat that a StatefulSet's pod has by its ordinal. */
export function fixedSeatOf({ set }: Revision, pod: PodRecord): number | undefined {
  if (set.kind !== 'StatefulSet' || !pod.name.startsWith(`${set.name}-`)) return undefined;
  const ordinal = pod.name.slice(set.name.length + 1);
  return /^\d{1,10}$/.test(ordinal) ? Number(ordinal) - set.firstOrdinal + 1 : undefined;
}

export class WorkloadIndex {
  private readonly byNamespace: Index<OwnerRecord>[];
  private readonly byOwner: Index<OwnerRecord>;

  constructor(
    private readonly deployments: Store<OwnerRecord>,
    private readonly replicaSets: Store<OwnerRecord>,
    private readonly statefulSets: Store<OwnerRecord>,
  ) {
    this.byNamespace = [deployments, statefulSets, replicaSets].map(
      (table) => new Index(table, (set) => set.namespace),
    );
    this.byOwner = new Index(replicaSets, ({ owner }) => owner?.uid);
  }

  setsIn(namespace: string): OwnerRecord[] {
    return this.byNamespace.flatMap((index) => [...index.get(namespace)]);
  }

  revision(uid: string | undefined): Revision | undefined {
    const set = this.replicaSets.get(uid) ?? this.statefulSets.get(uid) ?? this.deployments.get(uid);
    return set && this.revisionFor(set);
  }

  /** Each workload of a namespace, once. */
  in(namespace: string): Workload[] {
    const workloads = new Map<string, Workload>();
    for (const set of this.setsIn(namespace)) {
      const workload = this.workloadOf(set);
      workloads.set(workload.uid, workload);
    }
    return [...workloads.values()];
  }

  /** A workload's revisions, the current one first. */
  revisionsOf({ uid }: Workload): Revision[] {
    const sets = [...this.byOwner.get(uid)];
    sets.sort((a, b) => b.revisionNumber - a.revisionNumber || (b.created ?? 0) - (a.created ?? 0));
    const revisions = sets.length > 0 ? sets.map((set) => this.revisionFor(set)) : [this.revision(uid)];
    return revisions.filter((revision) => revision !== undefined);
  }

  named(namespace: string, owner: OwnerReference): OwnerRecord | undefined {
    return this.setsIn(namespace).find(({ kind, name }) => kind === owner.kind && name === owner.name);
  }

  /** The revisions that a hand-written pod could belong to: by its owner's name, else by its labels. */
  guess({ namespace, owner }: PodRecord, labels: Labels): Revision[] {
    if (owner && !isWatchedKind(owner)) return [];
    const named = owner && this.named(namespace, owner);
    if (named && named.kind !== 'Deployment') return [this.revisionFor(named)];
    const selects = ({ selector }: OwnerRecord): boolean =>
      selector !== undefined && !isEmptySelector(selector) && matches(selector, labels);
    return (named ? [named] : this.setsIn(namespace).filter(selects))
      .sort((a, b) => compareText(a.name, b.name))
      .flatMap((set) => this.revisionsOf(this.workloadOf(set)).slice(0, 1));
  }

  workloadOf(set: OwnerRecord): Workload {
    return this.deployments.get(set.owner?.uid) ?? set.owner ?? set;
  }

  private revisionFor(set: OwnerRecord): Revision {
    const deployment = this.deployments.get(set.owner?.uid);
    return {
      set,
      workload: this.workloadOf(set),
      replicas: Math.max(set.replicas, deployment?.replicas ?? 0),
      orphaned: !deployment && set.owner?.kind === 'Deployment' && isWatchedKind(set.owner),
    };
  }
}
