/** Which misplaced pods could go where. The rebalancer and `plan` both choose from this. */
import type { PodRecord } from '../objects/pod.js';
import { byDispensability } from '../placement/seating.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Distribution } from './distribution.js';
import { isTiedAwayFrom } from './eligibility.js';
import { NO_ENTRY } from './occupancy.js';

export interface Move<Target> {
  pod: PodRecord;
  /** An entry, or NO_ENTRY. */
  from: number;
  to: number;
  target: Target;
}

/**
 * Pairs misplaced pods, the most dispensable first, with entries that are behind, the lowest seat first.
 * `accept` returns what to record for a move, or undefined to pass it over. A pod whose volume cannot follow stays.
 */
export function* movesOf<Target>(
  state: ClusterState,
  distribution: Distribution,
  accept: (pod: PodRecord, to: number) => Target | undefined,
): Generator<Move<Target>> {
  const { compiled, shares, seats, occupied } = distribution;
  const surplus = new Map(occupied.map((entry) => [entry, distribution.misplacedIn(entry)]));
  const taken = shares.map((_, entry) => distribution.podsIn(entry).length);
  const takenIn = (entry: number): number => taken[entry] ?? 0;
  const candidates = occupied
    .filter((from) => surplus.get(from))
    .flatMap((from) => distribution.podsIn(from).map((pod) => ({ pod, from })))
    .sort((a, b) => byDispensability(a.pod, b.pod));

  for (const { pod, from } of candidates) {
    const left = surplus.get(from) ?? 0;
    const fixed = distribution.fixedEntryOf(pod);
    if (left === 0 || fixed === from || fixed === NO_ENTRY) continue;
    const behind =
      fixed === undefined
        ? [...shares.keys()]
            .filter((entry) => takenIn(entry) < (shares[entry] ?? 0))
            .sort((a, b) => seats.next(a, takenIn(a)) - seats.next(b, takenIn(b)))
        : [fixed].filter((entry) => seats.next(entry, takenIn(entry)) < Infinity);
    for (const to of behind) {
      const target = isTiedAwayFrom(state, compiled, pod, [to]) ? undefined : accept(pod, to);
      if (target === undefined) continue;
      surplus.set(from, left - 1);
      taken[to] = takenIn(to) + 1;
      yield { pod, from, to, target };
      break;
    }
  }
}
