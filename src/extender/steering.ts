/**
 * Narrows the nodes that a pod with a hard topology spread may have to those that leave the other seats placeable.
 * It only chooses among them, so it never refuses a pod.
 */
import { HOSTNAME } from '../seats/pins.js';
import type { Vacancy } from '../seats/vacancies.js';
import type { Managed, Query } from '../split/eligibility.js';
import { bestCellsFor, type Offers } from '../split/steering.js';
import { Topology } from '../split/topology.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { CandidateNodes } from './candidate-nodes.js';

export interface Steering {
  candidates: CandidateNodes;
  eligible: readonly Vacancy[];
  /** For an attempt whose nodes are all in one domain: that domain. */
  domain?: string;
}

function offersOf(topology: Topology, candidates: CandidateNodes): Offers {
  const cells = topology.cellsAmong(candidates.names);
  return {
    inCell: ({ entry, domain }) => cells.some((one) => one.entry === entry && one.domain === domain),
    inDomain: (domain) => cells.some((one) => one.domain === domain),
  };
}

function maySteer({ reservations }: ClusterState, { pod, attempt, preemption }: Query): boolean {
  // To choose a host would be to take over the scheduler's scoring.
  if (!pod.spread || pod.spread.topologyKey === HOSTNAME || preemption?.violatesBudget) return false;
  // It was given a domain and has come back unbound, so something there may be in its way.
  return !attempt || reservations.of(pod.uid)?.domain === undefined;
}

/** Undefined if the choice can be left to the scheduler. `eligible` are open vacancies that have a candidate. */
export function steer(managed: Managed, { candidates, eligible }: Steering): Steering | undefined {
  const { state, query } = managed;
  const topology = maySteer(state, query) && Topology.of(managed, query.pod);
  if (!topology) return undefined;
  const offers = offersOf(topology, candidates);
  const cells = eligible
    .flatMap(({ entry }) => topology.domains.map((_, domain) => ({ entry, domain })))
    .filter(offers.inCell);
  const best = bestCellsFor(
    { ...managed, pod: query.pod },
    topology,
    offers,
    cells,
    Boolean(query.preemption),
  );
  if (!best) return undefined;
  const ofEntry = best.filter(({ entry }) => entry === best[0]?.entry);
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
