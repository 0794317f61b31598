/** One workload's pods, counted against its split. */
import type { Counts, WorkloadStatus } from '../api/policy-status.js';
import { type PolicyRecord, workloadNameIn } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { NO_ENTRY } from '../seats/compiled-policy.js';
import type { Workload } from '../seats/selection.js';
import type { Distribution } from '../split/distribution.js';
import { entryOf } from '../split/occupancy.js';
import { viewWorkload, type WorkloadView } from '../split/workload-view.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Revision } from '../state/workload-index.js';
import { adapterFor } from '../workloads/kinds.js';
import { sum, totalOf } from './counts.js';

export interface WorkloadReport extends WorkloadView {
  /** Its counts include pods outside every entry, which those of its entries do not. */
  status: WorkloadStatus;
  /** The replicas of each split that it has: one, but for Jobs and the like. */
  sizes: readonly number[];
  balanced: boolean;
  /** The entries that have fewer of its pods than their minimum, or than their share if that is lower. */
  belowMinimum: readonly { name: string; placed: number; minimum: number }[];
}

const isReady = ({ readySince }: PodRecord): number => Number(readySince !== undefined);

/** The revisions of a canary share one split. Those of a blue-green pair, which add up to more, have one each. */
function targetsOfUnwatched(revisions: readonly Revision[]): number[] {
  const sizes = revisions.map(({ owner }) => owner.replicas);
  const total = sum(sizes, (size) => size);
  return revisions.every(({ replicas }) => total <= replicas) ? [total] : sizes;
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

  const pods = distributions.flatMap((one) => one.pods);
  const gated = sum(pods, ({ unbound }) => Number(unbound?.toPin !== undefined));
  const pinned = sum(pods, ({ pin }) => Number(pin !== undefined));
  const status = {
    ...workloadNameIn(policy, workload),
    replicas: sum(targets, ({ replicas }) => replicas),
    ...totalOf([...entries, countsOf(NO_ENTRY)]),
    waiting: sum(distributions, ({ unbound }) => unbound.length),
    ...((view.placing === 'Pinned' || gated + pinned > 0) && { gated, pinned }),
    entries,
  };
  const belowMinimum = entries.flatMap(({ name, placed, desired }, entry) => {
    const minimum = Math.min(compiled.entries[entry]?.min ?? 0, desired);
    return placed < minimum ? { name, placed, minimum } : [];
  });
  const balanced =
    status.waiting + status.misplaced === 0 && entries.every(({ placed, desired }) => placed === desired);
  return { ...view, status, sizes: targets.map(({ replicas }) => replicas), balanced, belowMinimum };
}
