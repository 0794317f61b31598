import type { Counts, WorkloadStatus } from '../api/policy-status.js';
import type { PodRecord } from '../objects/pod.js';
import type { CompiledPolicy } from '../placement/compiled-policy.js';
import type { Workload } from '../placement/selection.js';
import { Distribution } from '../scheduling/distribution.js';
import { NO_ENTRY } from '../scheduling/occupancy.js';
import type { ClusterState } from '../state/cluster-state.js';
import { addTo } from '../state/counter.js';

export interface WorkloadReport {
  /** Its counts include pods outside every entry, which those of its entries do not. */
  status: WorkloadStatus;
  distributions: readonly Distribution[];
  /** Unbound pods that the scheduler has tried and failed to place. */
  refused: number;
  foreignCosts: number;
  /** How many of its pods name each scheduler. */
  schedulers: ReadonlyMap<string, number>;
}

export function sum<T>(items: readonly T[], amountOf: (item: T) => number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}

export function totalOf(all: readonly Counts[]): Counts {
  return {
    desired: sum(all, ({ desired }) => desired),
    placed: sum(all, ({ placed }) => placed),
    ready: sum(all, ({ ready }) => ready),
    waiting: sum(all, ({ waiting }) => waiting),
    misplaced: sum(all, ({ misplaced }) => misplaced),
  };
}

export function isBalanced({ waiting, misplaced, entries }: WorkloadStatus): boolean {
  return waiting === 0 && misplaced === 0 && entries.every(({ placed, desired }) => placed === desired);
}

const isReady = ({ readySince }: PodRecord): number => Number(readySince !== undefined);

export function reportWorkload(
  state: ClusterState,
  compiled: CompiledPolicy,
  workload: Workload,
): WorkloadReport {
  const revisions = state.workloads.revisionsOf(workload);
  const distributions = revisions
    .filter(({ uid }) => state.podIndex.byOwner.get(uid).size > 0)
    .map((revision) => new Distribution(state, compiled, revision));
  // We cannot read the replicas of an owner whose kind we do not watch, so its ReplicaSets speak for it.
  const own = state.workloads.get(workload.uid);
  const targets = own ? [own.replicas] : revisions.map(({ owner }) => owner.replicas);
  const splits = targets.map((replicas) => compiled.seatsFor(workload).split(replicas));
  const awaited = distributions.flatMap((distribution) => distribution.awaited());
  const countsOf = (entry: number): Counts => ({
    desired: sum(splits, (shares) => shares[entry] ?? 0),
    placed: sum(distributions, (one) => one.podsIn(entry).length),
    ready: sum(distributions, (one) => sum(one.podsIn(entry), isReady)),
    waiting: sum(awaited, (one) => Number(one === entry)),
    misplaced: sum(distributions, (one) => one.misplacedIn(entry)),
  });
  const entries = compiled.entries.map(({ name }, entry) => ({ name, ...countsOf(entry) }));

  const schedulers = new Map<string, number>();
  let refused = 0;
  let foreignCosts = 0;
  for (const { revision } of distributions) {
    for (const pod of state.podIndex.byOwner.get(revision.uid)) {
      addTo(schedulers, pod.schedulerName, 1);
      if (pod.unbound?.refusal !== undefined) refused++;
      if (pod.foreignCost !== undefined && revision.adapter.usesDeletionCost) foreignCosts++;
    }
  }
  const status = {
    kind: workload.kind,
    name: workload.name,
    replicas: sum(targets, (replicas) => replicas),
    ...totalOf([...entries, countsOf(NO_ENTRY)]),
    waiting: sum(distributions, ({ unbound }) => unbound.length),
    entries,
  };
  return { status, distributions, refused, foreignCosts, schedulers };
}
