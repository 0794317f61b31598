/** Which entry a pod counts in, and the resulting count for each entry. */
import type { PodRecord } from '../objects/pod.js';
import { type CompiledPolicy, type GroupRef, NO_ENTRY } from '../seats/compiled-policy.js';
import type { Seats } from '../seats/seats.js';
import { isPool } from '../seats/selection.js';
import type { Occupancy } from '../seats/vacancies.js';
import type { ClusterState } from '../state/cluster-state.js';
import { addTo } from '../state/counter.js';
import type { Place } from '../state/pod-index.js';
import { fixedSeatOf, type Revision } from '../state/workload-index.js';
import type { Governed } from './governed.js';

/** A pin holds for as long as it fits the node, even where an earlier entry has that node too. */
function groupAt(compiled: CompiledPolicy, [pin, node]: Place): GroupRef | undefined {
  const fitting = pin && (node ? pin.filter((group) => node.includes(group)) : pin);
  return compiled.firstOf(fitting ?? []) ?? compiled.firstOf(node ?? []);
}

/** The group that a bound or pinned pod counts in. */
export function groupOfPod(
  state: ClusterState,
  compiled: CompiledPolicy,
  { node, pin }: PodRecord,
): GroupRef | undefined {
  return groupAt(compiled, [pin, state.membership.groupsOf(node ?? '')]);
}

/** The entry that a pod counts in: its pin's while that fits its node, else its node's, else its reservation's. */
export function entryOf(state: ClusterState, compiled: CompiledPolicy, pod: PodRecord): number {
  if (pod.node || pod.pin) return groupOfPod(state, compiled, pod)?.entry ?? NO_ENTRY;
  const reservation = state.reservations.of(pod.uid);
  return (reservation && compiled.firstOf([reservation.group]))?.entry ?? NO_ENTRY;
}

/** Pods by their group in a policy. Those outside all of its groups are under undefined. */
export type GroupCounts = Map<GroupRef | undefined, number>;

/** A revision's bound and pinned pods. */
export function committedPods(state: ClusterState, compiled: CompiledPolicy, revision: string): GroupCounts {
  const counts: GroupCounts = new Map();
  for (const [place, pods] of state.podIndex.placesOf(revision))
    addTo(counts, groupAt(compiled, place), pods);
  return counts;
}

/** A revision's bound, pinned and reserved pods. */
export function countedPods(state: ClusterState, compiled: CompiledPolicy, revision: string): GroupCounts {
  const counts = committedPods(state, compiled, revision);
  for (const [name, pods] of state.reservations.byGroup.of(revision))
    addTo(counts, compiled.firstOf([name]), pods);
  return counts;
}

function podsByEntry(state: ClusterState, compiled: CompiledPolicy, revisions: readonly string[]): number[] {
  const counts = compiled.entries.map(() => 0);
  for (const revision of revisions) {
    for (const [group, pods] of countedPods(state, compiled, revision))
      if (group) counts[group.entry] = (counts[group.entry] ?? 0) + pods;
  }
  return counts;
}

/** Whether a StatefulSet's pod counts in an entry that does not own its ordinal's seat. No entry owns seat 0. */
export function isStray(seats: Seats, entry: number, fixedSeat = 0): boolean {
  return entry !== NO_ENTRY && entry !== seats.ownerOf(fixedSeat);
}

/** The strays in each entry. This reads each of the revision's pods, so it is undefined unless a maximum needs it. */
export function straysOf({ state, compiled, revision }: Governed): number[] | undefined {
  const { entries, spillAfterMs, hasMaximum } = compiled;
  if (!revision.adapter.fixedSeat || spillAfterMs === undefined || !hasMaximum) return undefined;
  const seats = compiled.seatsFor(revision.workload);
  const strays = entries.map(() => 0);
  for (const pod of state.podIndex.byOwner.get(revision.uid)) {
    const entry = entryOf(state, compiled, pod);
    if (isStray(seats, entry, fixedSeatOf(revision, pod))) strays[entry] = (strays[entry] ?? 0) + 1;
  }
  return strays;
}

/** A pod whose node is being drained, or has joined a move's target, is not counted, or it would keep out the replacement. */
function releasedByEntry(state: ClusterState, compiled: CompiledPolicy, { owner }: Revision): number[] {
  const pods = state.podIndex.releasedFrom(owner).filter(({ release }) => !release?.surge?.drain);
  const targets = pods.map(({ release }) => compiled.firstOf(release?.surge?.nodeGroupNames ?? [])?.entry);
  const counts: number[] = [];
  for (const pod of pods) {
    const entry = entryOf(state, compiled, pod);
    if (entry !== NO_ENTRY && !targets.includes(entry)) counts[entry] = (counts[entry] ?? 0) + 1;
  }
  return counts;
}

/** Adds `pods` to each entry that an open pin admits besides its own. */
export function addAdmitted(
  counts: number[],
  compiled: CompiledPolicy,
  fallback: readonly string[] = [],
  pods: number,
): void {
  for (const entry of new Set(fallback.flatMap((group) => compiled.firstOf([group])?.entry ?? [])))
    counts[entry] = (counts[entry] ?? 0) + pods;
}

function admittedByEntry({ state, compiled, revision }: Governed, pod: PodRecord): number[] | undefined {
  if (!compiled.hasMaximum) return undefined;
  const counts: number[] = [];
  for (const [groups, pods] of state.podIndex.open.of(revision.uid))
    addAdmitted(counts, compiled, groups.split(','), pods);
  for (const { pin } of state.reservations.inRevision(revision.uid, pod.uid))
    addAdmitted(counts, compiled, pin?.fallback, 1);
  addAdmitted(counts, compiled, pod.unbound?.fallback, -1);
  return counts;
}

/**
 * `entryOf` summed over the revision, without the pod itself unless it is bound, and with `more` pods in each entry. Only
 * the strays need its pods read.
 */
export function occupancyOf(
  governed: Governed,
  pod: PodRecord,
  allStrays = straysOf(governed),
  more: readonly number[] = [],
): Occupancy {
  const { state, compiled, revision } = governed;
  const { entries } = compiled;
  const taken = podsByEntry(state, compiled, [revision.uid]).map((pods, entry) => pods + (more[entry] ?? 0));
  const isCounted = pod.pin ? !pod.node : state.reservations.of(pod.uid)?.revision === revision.uid;
  const own = isCounted ? entryOf(state, compiled, pod) : NO_ENTRY;
  if (own !== NO_ENTRY) taken[own] = (taken[own] ?? 0) - 1;
  const siblings = [...(revision.adapter.runsToCompletion ? [] : state.workloads.siblingsOf(revision.owner))]
    .map(({ uid }) => uid)
    .filter((uid) => uid !== revision.uid && state.podIndex.byOwner.get(uid).size > 0);
  const others = siblings.length > 0 ? podsByEntry(state, compiled, siblings) : undefined;

  const seats = compiled.seatsFor(revision.workload);
  const fixedSeat = fixedSeatOf(revision, pod);
  // A pod that the watch has not shown yet is not among the strays.
  const ownStray = allStrays && isStray(seats, own, fixedSeat) && state.pods.get(pod.uid) ? own : NO_ENTRY;
  const strays = allStrays?.map((pods, entry) => pods - Number(entry === ownStray));
  const released = releasedByEntry(state, compiled, revision);
  // A pool is as large as its pods, of which a request may bring one that the watch has yet to show.
  const known = isPool(revision.owner) && !pod.node ? taken.reduce((sum, pods) => sum + pods, 1) : 0;
  return {
    entries,
    seats,
    replicas: Math.max(revision.replicas, known),
    taken,
    others,
    released,
    admitted: governed.placing === 'Pinned' ? admittedByEntry(governed, pod) : undefined,
    fixedSeat,
    strays,
  };
}
