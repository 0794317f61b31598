/**
 * Narrows the nodes that a pod with a hard topology spread may have to those that leave the other seats placeable.
 * It only chooses among them, so it never refuses a pod.
 */
import { HOSTNAME } from '../seats/pins.js';
import { bestCells, type Cell, type Layout, withChange } from '../seats/spread.js';
import type { Vacancy } from '../seats/vacancies.js';
import type { Managed, Query } from '../split/eligibility.js';
import { Topology } from '../split/topology.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { CandidateNodes } from './candidate-nodes.js';

// Of cells that are equally good now, the best for this many further replicas wins, so that growing one by one works too.
const LOOK_AHEAD = 3;

export interface Steering {
  candidates: CandidateNodes;
  eligible: readonly Vacancy[];
  /** For an attempt whose nodes are all in one domain: that domain. */
  domain?: string;
}

/** Whether the scheduler has offered a node in a cell, or anywhere in a domain. */
interface Offers {
  inCell: (cell: Cell) => boolean;
  inDomain: (domain: number) => boolean;
}

function offersOf(topology: Topology, candidates: CandidateNodes): Offers {
  const entries = topology.domains.map(() => new Set<number | undefined>());
  candidates.names.forEach((name, position) =>
    entries[topology.domainOf(name)]?.add(candidates.entryAt(position)),
  );
  return {
    inCell: ({ entry, domain }) => entries[domain]?.has(entry) ?? false,
    inDomain: (domain) => Boolean(entries[domain]?.size),
  };
}

/** The revision as it stands, with the room that there is; then with any room that could come, at this size and the next few. */
function layoutsOf(managed: Managed, topology: Topology, offers: Offers): [Layout, ...Layout[]] {
  const { state, query, compiled, revision, occupancy } = managed;
  const { seats, replicas, taken, fixedSeat = replicas } = occupancy;
  const reserved = state.reservations.inRevision(revision.uid, query.pod.uid).map(({ group, domain }) => ({
    entry: compiled.firstOf([group])?.entry,
    domain: domain === undefined ? -1 : topology.domains.indexOf(domain),
  }));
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

function maySteer({ reservations }: ClusterState, { pod, attempt, preemption }: Query): boolean {
  // To choose a host would be to take over the scheduler's scoring.
  if (!pod.spread || pod.spread.topologyKey === HOSTNAME || preemption?.violatesBudget) return false;
  // It was given a domain and has come back unbound, so something there may be in its way.
  return !attempt || reservations.of(pod.uid)?.domain === undefined;
}

/** Undefined if the choice can be left to the scheduler. `eligible` are open vacancies that have a candidate. */
export function steer(managed: Managed, { candidates, eligible }: Steering): Steering | undefined {
  const { state, query, revision } = managed;
  const topology = maySteer(state, query) && Topology.of(managed, query.pod);
  if (!topology) return undefined;
  const offers = offersOf(topology, candidates);
  const cells = eligible
    .flatMap(({ entry }) => topology.domains.map((_, domain) => ({ entry, domain })))
    .filter(offers.inCell);
  const [asItStands, ...withAnyRoom] = layoutsOf(managed, topology, offers);
  const layouts = query.preemption ? withAnyRoom : [asItStands, ...withAnyRoom];
  // In a surge, the scheduler counts a pod that is about to leave.
  if (layouts.every(hasRoomEverywhere) && state.podIndex.releasedFrom(revision.owner).length === 0)
    return undefined;

  const best = bestCells(topology.spread, cells, layouts);
  const podsIn = ({ domain }: Cell): number => asItStands.pods[domain] ?? 0;
  const ofEntry = best.filter(({ entry }) => entry === best[0]?.entry).sort((a, b) => podsIn(a) - podsIn(b));
  // The scheduler does not say which node it chose, so the next pod of a burst can count only on a single domain.
  // A preemption keeps every equal domain, since the scheduler knows best which victims to take.
  const passed = query.attempt ? ofEntry.slice(0, query.preemption ? Infinity : 1) : best;
  const [first, second] = passed;
  if (!first) return undefined;
  const isBarred = (name: string, entry: number): boolean =>
    eligible.some((vacancy) => vacancy.entry === entry) &&
    !passed.some((cell) => cell.entry === entry && cell.domain === topology.domainOf(name));
  return {
    candidates: candidates.barring(isBarred),
    eligible: eligible.filter(({ entry }) => passed.some((cell) => cell.entry === entry)),
    domain: query.attempt && !second ? topology.domains[first.domain] : undefined,
  };
}
