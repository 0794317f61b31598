/** Webster's method within bounds, in time near linear in the entries and whatever the number of seats. */

/** An entry that has `from` seats, and may have up to `to`. */
export interface Claimant {
  entry: number;
  /** Above 0. */
  weight: number;
  from: number;
  to: number;
  /** The lowest wins a full tie. */
  turn: number;
}

// Far above the error of a few floating-point operations, and far below the gap between two seats of one entry.
const MARGIN = 1e-12;

/** Negative if the seat that `a` gets after its `aSeats` has the better claim, and 0 for an exact tie. */
export function compareClaims(a: number, aSeats: number, b: number, bSeats: number): number {
  const [left, right] = [b * (2 * aSeats + 1), a * (2 * bSeats + 1)];
  // Rounding can make two products equal, but cannot reverse them.
  if (left !== right || left <= Number.MAX_SAFE_INTEGER) return left - right;
  return Number(BigInt(b) * BigInt(2 * aSeats + 1) - BigInt(a) * BigInt(2 * bSeats + 1));
}

const seatsAt = ({ weight, from, to }: Claimant, scale: number): number =>
  Math.min(Math.max(Math.floor(weight * scale + 0.5), from), to);

/** Two scales of the weights, between which the last of `count` more seats falls, with few other seats. */
function bracket(claimants: readonly Claimant[], count: number): [low: number, high: number] {
  let [low, high] = [2 ** -55, 2 ** 54];
  let [below, upTo] = [0, Infinity];
  while (upTo - below > claimants.length && high > low * (1 + MARGIN)) {
    const middle = Math.sqrt(low * high);
    let given = 0;
    for (const claimant of claimants) given += seatsAt(claimant, middle) - claimant.from;
    if (given < count) [low, below] = [middle, given];
    else [high, upTo] = [middle, given];
  }
  return [low * (1 - MARGIN), high * (1 + MARGIN)];
}

/**
 * Adds `count` more seats to `seats`, by entry, and returns the entry that got the last. The claimants must have room for
 * them. Floating point finds all but the last few, which are then ordered exactly.
 */
export function apportion(claimants: readonly Claimant[], count: number, seats: number[]): number {
  const [low, high] = bracket(claimants, count);
  const open: { claimant: Claimant; has: number }[] = [];
  let left = count;
  for (const claimant of claimants) {
    const sure = seatsAt(claimant, low);
    seats[claimant.entry] = sure;
    left -= sure - claimant.from;
    for (let has = sure; has < seatsAt(claimant, high); has++) open.push({ claimant, has });
  }
  open.sort(
    (a, b) =>
      compareClaims(a.claimant.weight, a.has, b.claimant.weight, b.has) ||
      a.has - b.has ||
      a.claimant.turn - b.claimant.turn,
  );
  for (const { claimant, has } of open.slice(0, left)) seats[claimant.entry] = has + 1;
  return open[left - 1]?.claimant.entry ?? -1;
}
