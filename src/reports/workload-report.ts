/** One workload's pods, counted against its split. */
import type { Counts, EntryStatus, WorkloadStatus } from '../api/policy-status.js';
import { type PolicyRecord, workloadNameIn } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import type { CompiledPolicy } from '../seats/compiled-policy.js';
import { LAST_SEAT } from '../seats/seating.js';
import type { Workload } from '../seats/selection.js';
import type { Distribution } from '../split/distribution.js';
import { entryOf, NO_ENTRY } from '../split/occupancy.js';
import { surgesAwaiting } from '../split/released-pods.js';
import { viewWorkload, type WorkloadView } from '../split/workload-view.js';
import type { ClusterState } from '../state/cluster-state.js';
import { addTo } from '../state/counter.js';
import type { Revision } from '../state/workload-index.js';
import { adapterFor } from '../workloads/kinds.js';
import { sum, totalOf } from './counts.js';
import { spreadObstacle } from './spread-obstacle.js';

/** What can be wrong with a workload. Its size does not grow with the policy's entries. */
export interface WorkloadSummary {
  status: Omit<WorkloadStatus, 'entries'>;
  /** The policy's rules, as the workload's own constraints leave them. */
  compiled: CompiledPolicy;
  balanced: boolean;
  /** The entries that have fewer of its pods than their minimum, or than their share if that is lower. */
  belowMinimum: readonly { name: string; placed: number; minimum: number }[];
  /** The entries that pods are waiting for. */
  awaited: readonly EntryStatus[];
  /** Unbound pods that the scheduler has tried and failed to place, and for which no released pod serves. */
  refused: number;
  /** What keeps those from the room that there is, if it is their topology spread. */
  obstacle: string | undefined;
  foreignCosts: number;
  /** How many of its pods, of those that need the extender, name each scheduler. */
  schedulers: ReadonlyMap<string, number>;
  /** Its new pods are meant to be pinned. */
  pinning: boolean;
  /** Pods that were meant to be pinned, and have neither a pin nor our gate. */
  unpinned: number;
}

export interface WorkloadReport extends WorkloadView {
  /** Its counts include pods outside every entry, which those of its entries do not. */
  status: WorkloadStatus;
  summary: WorkloadSummary;
}

const isReady = ({ readySince }: PodRecord): number => Number(readySince !== undefined);

/** The revisions of a canary share one split. Those of a blue-green pair, which add up to more, have one each. */
function targetsOfUnwatched(revisions: readonly Revision[]): number[] {
  const sizes = revisions.map(({ owner }) => owner.replicas);
  const total = sum(sizes, (size) => size);
  return revisions.every(({ replicas }) => total <= replicas) ? [total] : sizes;
}

function obstacleIn(state: ClusterState, distributions: readonly Distribution[]): string | undefined {
  for (const distribution of distributions) {
    const pod = distribution.unbound.find(({ spread, unbound }) => spread && unbound?.refusal !== undefined);
    if (!pod) continue;
    const entries = pod.pin
      ? [entryOf(state, distribution.compiled, pod)]
      : distribution.awaited().flatMap((pods, entry) => (pods > 0 ? entry : []));
    return spreadObstacle(state, distribution, pod, entries);
  }
  return undefined;
}

/** One split, and the replicas that it is of. */
interface Target {
  replicas: number;
  shares: readonly number[];
}

/** A Job that has fewer pods than it may run at once is near its end, or suspended, and lacks none. */
function targetOfJob(distribution: Distribution): Target {
  const { revision, bound, unbound, seats, shares, counts } = distribution;
  const pods = bound.length + unbound.length;
  if (pods >= revision.replicas) return { replicas: revision.replicas, shares };
  const awaited = distribution.awaited();
  const taken = shares.map((share, entry) => Math.min(share, (counts[entry] ?? 0) + (awaited[entry] ?? 0)));
  return { replicas: pods, shares: seats.fill(taken, shares, pods - sum(taken, (seats) => seats)).shares };
}

/** Undefined if the policy has no rules for the workload. */
export function reportWorkload(
  state: ClusterState,
  policy: PolicyRecord,
  workload: Workload,
): WorkloadReport | undefined {
  const view = viewWorkload(state, policy, workload);
  if (!view) return undefined;
  const { compiled, distributions, released } = view;
  const own = state.workloads.get(workload.uid);
  const sizes = own ? [own.replicas] : targetsOfUnwatched(state.workloads.revisionsOf(workload));
  const boundIn = (entry: number): number => sum(distributions, (one) => one.podsIn(entry).length);
  const counts = compiled.entries.map((_, entry) => boundIn(entry));
  const targets = adapterFor(workload)?.runsToCompletion
    ? distributions.map(targetOfJob)
    : sizes.map((replicas) => ({
        replicas,
        shares: compiled.seatsFor(workload).splitNearest(replicas, sizes.length > 1 ? [] : counts),
      }));
  const awaited = distributions.map((distribution) => distribution.awaited());
  const countsOf = (entry: number): Counts => {
    const leaving = released.filter((pod) => entryOf(state, compiled, pod) === entry);
    return {
      desired: sum(targets, ({ shares }) => shares[entry] ?? 0),
      placed: boundIn(entry) + leaving.length,
      ready: sum(distributions, (one) => sum(one.podsIn(entry), isReady)) + sum(leaving, isReady),
      waiting: sum(awaited, (pods) => pods[entry] ?? 0),
      misplaced: sum(distributions, (one) => one.misplacedIn(entry)) + leaving.length,
    };
  };
  const entries = compiled.entries.map(({ name, excluded }, entry) => ({
    name,
    ...countsOf(entry),
    ...(excluded && { excluded }),
  }));

  const schedulers = new Map<string, number>();
  let refused = 0;
  let foreignCosts = 0;
  let [gated, pinned, unpinned] = [0, 0, 0];
  const pinning = view.placing === 'Pinned';
  for (const { revision, placing } of distributions) {
    const isShort = surgesAwaiting(state, revision).length === 0;
    for (const pod of state.podIndex.byOwner.get(revision.uid)) {
      if (pod.unbound?.toPin) gated++;
      else if (pod.pin) pinned++;
      else if (placing === 'Pinned') unpinned++;
      else addTo(schedulers, pod.schedulerName, 1);
      if (isShort && pod.seat !== LAST_SEAT && pod.unbound?.refusal !== undefined) refused++;
      if (pod.foreignCost !== undefined && revision.adapter.usesDeletionCost) foreignCosts++;
    }
  }
  const status = {
    ...workloadNameIn(policy, workload),
    replicas: sum(targets, ({ replicas }) => replicas),
    ...totalOf([...entries, countsOf(NO_ENTRY)]),
    waiting: sum(distributions, ({ unbound }) => unbound.length),
    ...((pinning || gated + pinned > 0) && { gated, pinned }),
  };
  const summary = {
    status,
    compiled,
    belowMinimum: entries.flatMap(({ name, placed, desired }, entry) => {
      const minimum = Math.min(compiled.entries[entry]?.min ?? 0, desired);
      return placed < minimum ? { name, placed, minimum } : [];
    }),
    balanced:
      status.waiting + status.misplaced === 0 && entries.every(({ placed, desired }) => placed === desired),
    awaited: entries.filter(({ waiting }) => waiting > 0),
    refused,
    obstacle: refused > 0 ? obstacleIn(state, distributions) : undefined,
    foreignCosts,
    schedulers,
    pinning,
    unpinned,
  };
  return { ...view, status: { ...status, entries }, summary };
}
