/** Which pod sits in which of its entry's seats, and so who leaves on a scale-down. */

/** A pod's deletion cost is this minus its seat. An absent cost counts as 0, so a pod with no seat goes first. */
export const COST_BASE = 1_000_000_000;

/** Marks a pod that is to go before all others, whatever their costs. A cost is a 32-bit integer. */
export const LAST_SEAT = COST_BASE + 2 ** 31 - 1;

export interface RankedPod {
  uid: string;
  phase: 'Pending' | 'Unknown' | 'Running';
  /** Seconds since the epoch; undefined while it is not ready. */
  readySince: number | undefined;
  restarts: number;
  /** Seconds since the epoch. */
  created: number | undefined;
  /** A deletion cost that somebody else set. */
  foreignCost: number | undefined;
}

const PHASE_ORDER = { Pending: 0, Unknown: 1, Running: 2 };

/** Sorts the most dispensable pod first, by the ReplicaSet controller's rules. */
export function byDispensability(a: RankedPod, b: RankedPod): number {
  return (
    PHASE_ORDER[a.phase] - PHASE_ORDER[b.phase] ||
    Number(a.readySince !== undefined) - Number(b.readySince !== undefined) ||
    (a.foreignCost ?? 0) - (b.foreignCost ?? 0) ||
    (b.readySince ?? 0) - (a.readySince ?? 0) ||
    b.restarts - a.restarts ||
    (b.created ?? 0) - (a.created ?? 0) ||
    (a.uid < b.uid ? -1 : 1)
  );
}

/**
 * Gives the n pods of one entry its first n seats. A pod keeps its present seat if that is one of them,
 * so a loss moves one pod at most. The others fill the gaps, the most dispensable last.
 */
export function assignSeats<P extends RankedPod>(
  pods: readonly P[],
  nthSeat: (taken: number) => number,
  presentSeat: (pod: P) => number | undefined,
): Map<P, number | undefined> {
  const free = new Set(pods.map((_, taken) => nthSeat(taken)).filter((seat) => seat < COST_BASE));
  const seating = new Map<P, number | undefined>();
  const unseated: P[] = [];
  for (const pod of pods) {
    const seat = presentSeat(pod);
    if (seat !== undefined && free.delete(seat)) seating.set(pod, seat);
    else unseated.push(pod);
  }
  const gaps = [...free];
  unseated.sort((a, b) => byDispensability(b, a)).forEach((pod, index) => seating.set(pod, gaps[index]));
  return seating;
}

/** The seat for one more pod of an entry that has `taken`: the next one, or else the gap that a lost pod has left. */
export function freeSeat(
  nthSeat: (taken: number) => number,
  taken: number,
  held: ReadonlySet<number | undefined>,
): number {
  let index = taken;
  while (index > 0 && held.has(nthSeat(index))) index--;
  return nthSeat(index);
}
