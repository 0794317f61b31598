import type { Entry } from './compiled-policy.js';
import type { Seats } from './seats.js';

/** What decides where one pod may go, nodes aside. */
export interface Standing {
  entries: readonly Entry[];
  seats: Seats;
  replicas: number;
  /** For each entry, the revision's other pods that are bound there or have a seat reserved. */
  held: readonly number[];
  /** The seat that a StatefulSet's pod has by its ordinal. */
  fixedSeat?: number;
  /** For each entry, a StatefulSet's pods there whose ordinals belong elsewhere. Only a maximum needs it. */
  guests?: readonly number[];
}

/** An entry's next vacant seat, and whether this pod may take it. */
export interface Vacancy {
  entry: number;
  seat: number;
  /** `open`: within its share. `spill`: only by spilling. `capped`: never. */
  state: 'open' | 'spill' | 'capped';
}

/** One vacancy for each entry, lowest seat first. */
export function vacanciesOf({ entries, seats, replicas, held, fixedSeat, guests }: Standing): Vacancy[] {
  const home = fixedSeat === undefined ? undefined : seats.ownerOf(fixedSeat);
  return entries
    .map((_, entry): Vacancy => {
      // Open even at the maximum: after an edit of the policy, the pods in its way leave later in the same rollout.
      if (fixedSeat !== undefined && entry === home) return { entry, seat: fixedSeat, state: 'open' };
      // The seats within a StatefulSet's share belong to other ordinals, present or not.
      const spokenFor = home === undefined ? 0 : (seats.split(replicas)[entry] ?? 0) + (guests?.[entry] ?? 0);
      const taken = Math.max(held[entry] ?? 0, spokenFor);
      const seat = seats.next(entry, taken);
      return { entry, seat, state: seat === Infinity ? 'capped' : seat <= replicas ? 'open' : 'spill' };
    })
    .sort((a, b) => Number(b.state === 'open') - Number(a.state === 'open') || a.seat - b.seat || 0);
}

/** The vacancies that a pod may take on the offered nodes, best first. It spills only if nothing is open. */
export function eligibleVacancies(
  vacancies: readonly Vacancy[],
  isOffered: (entry: number) => boolean,
  maySpill: boolean,
): Vacancy[] {
  const offered = (wanted: Vacancy['state']): Vacancy[] =>
    vacancies.filter(({ entry, state }) => state === wanted && isOffered(entry));
  const open = offered('open');
  return open.length > 0 || !maySpill ? open : offered('spill');
}
