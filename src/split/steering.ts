/** In which domain of its hard topology spread a pod leaves the most seats placeable. The extender and pins both ask this. */
import type { PodRecord } from '../objects/pod.js';
import { bestCells, type Cell, type Layout, withChange } from '../seats/spread.js';
import type { Occupancy } from '../seats/vacancies.js';
import type { Governed } from './governed.js';
import { entryOf } from './occupancy.js';
import type { Topology } from './topology.js';

// Of cells that are equally good now, the best for this many further replicas wins, so that growing one by one works too.
const LOOK_AHEAD = 3;

export interface Steered extends Governed {
  pod: PodRecord;
  occupancy: Occupancy;
}

/** Whether the scheduler would take a node in a cell, or anywhere in a domain. */
export interface Offers {
  inCell: (cell: Cell) => boolean;
  inDomain: (domain: number) => boolean;
}

/** Where the pod's siblings are going that have a seat and no node. The domain is -1 if the scheduler chooses it. */
export function promisedCells({ state, compiled, revision, pod }: Steered, { domains }: Topology): Cell[] {
  const cell = (entry = -1, domain?: string): Cell => ({
    entry,
    domain: domain === undefined ? -1 : domains.indexOf(domain),
  });
  const pinned = [...state.podIndex.unbound.get(revision.uid)].filter(
    ({ uid, pin }) => pin && uid !== pod.uid,
  );
  return [
    ...state.reservations
      .inRevision(revision.uid, pod.uid)
      .map(({ group, domain }) => cell(compiled.firstOf([group])?.entry, domain)),
    ...pinned.map((one) => cell(entryOf(state, compiled, one), one.unbound?.domain)),
  ];
}

/** The revision as it stands, with the room that there is; then with any room that could come, at this size and the next few. */
function layoutsOf(steered: Steered, topology: Topology, offers: Offers): [Layout, ...Layout[]] {
  const { state, revision, occupancy } = steered;
  const { seats, replicas, taken, fixedSeat = replicas } = occupancy;
  const reserved = promisedCells(steered, topology);
  const reservedIn = (entry: number, domain: number): number =>
    reserved.filter((one) => one.entry === entry && one.domain === domain).length;
  const pods = reserved.reduce(
    (counts, { domain }) => withChange(counts, domain, 1),
    topology.count(state.podIndex.byOwner.get(revision.uid)),
  );
  // A pod that was passed nodes of several domains is still to be placed, as far as we know.
  const undecided = taken.map((_, entry) => reservedIn(entry, -1));
  const vacantAt = (size: number): number[] =>
    seats
      .split(size)
      .map((share, entry) => Math.max(share - (taken[entry] ?? 0), 0) + (undecided[entry] ?? 0));
  const byCell = (roomIn: (cell: Cell) => number): number[][] =>
    taken.map((_, entry) => topology.domains.map((_, domain) => roomIn({ entry, domain })));

  const vacant = vacantAt(replicas);
  const room = byCell((cell) => {
    // The scheduler knows of more obstacles than we do.
    if (offers.inDomain(cell.domain) && !offers.inCell(cell)) return 0;
    const promised = reservedIn(cell.entry, cell.domain);
    const free = topology.roomIn(cell, (vacant[cell.entry] ?? 0) + promised) - promised;
    return Math.max(free, Number(offers.inCell(cell)));
  });
  const anyRoom = byCell((cell) => (offers.inCell(cell) || topology.isUsable(cell) ? Infinity : 0));
  // A StatefulSet may make its pods in order, so for it the next sizes are those after this pod's.
  const sizes = [replicas, ...Array.from({ length: LOOK_AHEAD }, (_, more) => fixedSeat + more + 1)];
  return [{ pods, vacant, room }, ...sizes.map((size) => ({ pods, vacant: vacantAt(size), room: anyRoom }))];
}

const hasRoomEverywhere = ({ vacant, room }: Layout): boolean =>
  room.every((inDomains, entry) => inDomains.every((pods) => pods >= (vacant[entry] ?? 0)));

/**
 * The best of the cells, in the order of their entries and then the emptiest first. Undefined if any will do.
 * `canMakeRoom` is for a pod that preempts, or waits for a new node.
 */
export function bestCellsFor(
  steered: Steered,
  topology: Topology,
  offers: Offers,
  cells: readonly Cell[],
  canMakeRoom: boolean,
): Cell[] | undefined {
  const [asItStands, ...withAnyRoom] = layoutsOf(steered, topology, offers);
  const layouts = canMakeRoom ? withAnyRoom : [asItStands, ...withAnyRoom];
  // In a surge, the scheduler counts a pod that is about to leave.
  const isSurge = steered.state.podIndex.releasedFrom(steered.revision.owner).length > 0;
  if (layouts.every(hasRoomEverywhere) && !isSurge) return undefined;
  const rankOf = ({ entry }: Cell): number => cells.findIndex((one) => one.entry === entry);
  const podsIn = ({ domain }: Cell): number => asItStands.pods[domain] ?? 0;
  return bestCells(topology.spread, cells, layouts).toSorted(
    (a, b) => rankOf(a) - rankOf(b) || podsIn(a) - podsIn(b),
  );
}
