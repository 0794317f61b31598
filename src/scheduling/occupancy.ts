/** Which entry a pod counts in, and the resulting count for each entry. */
import type { PodRecord } from '../objects/pod.js';
import type { CompiledPolicy, GroupRef } from '../placement/compiled-policy.js';
import type { Occupancy } from '../placement/vacancies.js';
import type { ClusterState } from '../state/cluster-state.js';
import { addTo } from '../state/counter.js';
import { fixedSeatOf, type Revision } from '../state/workload-index.js';

/** Stands for "in no entry" wherever an entry's index is expected. */
export const NO_ENTRY = -1;

/** The entry that a pod counts in: its node's, else its reservation's. */
export function entryOf(state: ClusterState, compiled: CompiledPolicy, { uid, node }: PodRecord): number {
  if (node) return state.groupOf(compiled, node)?.entry ?? NO_ENTRY;
  const reservation = state.reservations.of(uid);
  return (reservation && compiled.firstOf([reservation.group]))?.entry ?? NO_ENTRY;
}

/** The revision's bound pods in each of the policy's groups. */
export function boundPods(
  state: ClusterState,
  compiled: CompiledPolicy,
  revision: Revision,
): Map<GroupRef, number> {
  const counts = new Map<GroupRef, number>();
  for (const [names, pods] of state.podIndex.placed.of(revision.uid)) {
    const group = compiled.firstOf(names);
    if (group) addTo(counts, group, pods);
  }
  return counts;
}

/** `entryOf` summed over the revision, without the pod's own reservation. It reads counters, not pods. */
export function occupancyOf(
  state: ClusterState,
  compiled: CompiledPolicy,
  revision: Revision,
  pod: PodRecord,
): Occupancy {
  const { entries, spillAfterMs } = compiled;
  const taken = entries.map(() => 0);
  const count = (group: GroupRef | undefined, pods: number): void => {
    if (group) taken[group.entry] = (taken[group.entry] ?? 0) + pods;
  };
  for (const [group, pods] of boundPods(state, compiled, revision)) count(group, pods);
  for (const [name, pods] of state.reservations.byGroup.of(revision.uid))
    count(compiled.firstOf([name]), pods);
  const own = state.reservations.of(pod.uid);
  if (own?.revision === revision.uid) count(compiled.firstOf([own.group]), -1);

  const seats = compiled.seatsFor(revision.workload);
  const fixedSeat = fixedSeatOf(revision, pod);
  const occupancy = { entries, seats, replicas: revision.replicas, taken, fixedSeat };
  const maySpillToMaximum = spillAfterMs !== undefined && entries.some(({ max }) => max < Infinity);
  if (fixedSeat === undefined || !maySpillToMaximum) return occupancy;

  // This reads each of the revision's pods, so it is done only where a maximum needs it.
  const strays = entries.map(() => 0);
  for (const other of state.podIndex.byOwner.get(revision.uid)) {
    const entry = other.uid === pod.uid && !other.node ? NO_ENTRY : entryOf(state, compiled, other);
    if (entry !== NO_ENTRY && entry !== seats.ownerOf(fixedSeatOf(revision, other) ?? 0))
      strays[entry] = (strays[entry] ?? 0) + 1;
  }
  return { ...occupancy, strays };
}
