import type { Entry } from './compiled-policy.js';
import type { Seats } from './seats.js';

/** How many of each entry's seats are taken, as one pod of the revision finds them. */
export interface Occupancy {
  entries: readonly Entry[];
  seats: Seats;
  replicas: number;
  /** For each entry, the revision's other pods that are bound there or have a seat reserved. */
  taken: readonly number[];
  /** The seat that a StatefulSet's pod has by its ordinal. */
  fixedSeat?: number;
  /** For each entry, a StatefulSet's pods there whose ordinals belong elsewhere. Only a maximum needs it. */
  strays?: readonly number[];
}

/** An entry's next vacant seat, and whether this pod may take it. */
export interface Vacancy {
  entry: number;
  seat: number;
  /** `open`: within its share. `spill`: only by spilling. `capped`: never. */
  status: 'open' | 'spill' | 'capped';
}

/** One vacancy for each entry, lowest seat first. */
export function vacanciesOf({ entries, seats, replicas, taken, fixedSeat, strays }: Occupancy): Vacancy[] {
  const fixed = fixedSeat === undefined ? undefined : seats.ownerOf(fixedSeat);
  return entries
    .map((_, entry): Vacancy => {
      // Open even at the maximum: after an edit of the policy, the pods in its way leave later in the same rollout.
      if (fixedSeat !== undefined && entry === fixed) return { entry, seat: fixedSeat, status: 'open' };
      // The seats within a StatefulSet's share belong to other ordinals, present or not.
      const spokenFor =
        fixed === undefined ? 0 : (seats.split(replicas)[entry] ?? 0) + (strays?.[entry] ?? 0);
      const seat = seats.next(entry, Math.max(taken[entry] ?? 0, spokenFor));
      return { entry, seat, status: seat === Infinity ? 'capped' : seat <= replicas ? 'open' : 'spill' };
    })
    .sort((a, b) => Number(b.status === 'open') - Number(a.status === 'open') || a.seat - b.seat || 0);
}

/** The vacancies that a pod may take on the candidate nodes, best first. It spills only if nothing is open. */
export function eligibleVacancies(
  vacancies: readonly Vacancy[],
  hasCandidate: (entry: number) => boolean,
  maySpill: boolean,
): Vacancy[] {
  const withStatus = (wanted: Vacancy['status']): Vacancy[] =>
    vacancies.filter(({ entry, status }) => status === wanted && hasCandidate(entry));
  const open = withStatus('open');
  return open.length > 0 || !maySpill ? open : withStatus('spill');
}
