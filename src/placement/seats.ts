/**
 * The seat sequence: minimums in turns, then Webster's method, then the entries of weight 0.
 * It is never walked. A seat's number is the count of the seats before it, which has a closed form,
 * so the cost depends on the number of entries and not on replicas or weights.
 */

export interface EntryWeight {
  weight: number;
  min: number;
  /** Infinity when there is no maximum. */
  max: number;
}

/**
 * While a weighted entry has no maximum, the sequence never reaches an entry of weight 0.
 * Its seats are then numbered from here: after all others, yet ordered, and open to a spill.
 */
const LAST_RESORT = 2 ** 52;

// Each report on a StatefulSet asks for the owner of every pod's seat.
const OWNERS_REMEMBERED = 10_000;

export class Seats {
  private readonly owners = new Map<number, number>();
  private lastSplit: { replicas: number; shares: readonly number[] } | undefined;

  /** `rotation` is the entry that wins a full tie. */
  constructor(
    private readonly weights: readonly EntryWeight[],
    private readonly rotation: number,
  ) {}

  /** The seat, counted from 1, of an entry's next pod when `taken` of its seats are taken. Infinity at its maximum. */
  next(entry: number, taken: number): number {
    const own = this.weights[entry];
    if (!own || taken >= own.max) return Infinity;
    let weighted = 0;
    let rest = 0;
    this.weights.forEach((other, index) => {
      if (taken < own.min) {
        rest += Math.min(other.min, index < entry ? taken + 1 : taken);
        return;
      }
      const winsTie = this.turn(index) < this.turn(entry);
      const before = Math.min(Math.max(seatsBefore(other, own, taken, winsTie), other.min), other.max);
      if (other.weight > 0) weighted += before;
      else rest += before;
    });
    return own.weight > 0
      ? Math.min(weighted + rest + 1, LAST_RESORT)
      : Math.min(weighted, LAST_RESORT) + rest + 1;
  }

  /** Each entry's share: its seats among the first `replicas`. */
  split(replicas: number): readonly number[] {
    if (this.lastSplit?.replicas !== replicas) {
      this.lastSplit = { replicas, shares: this.weights.map((_, entry) => this.share(entry, replicas)) };
    }
    return this.lastSplit.shares;
  }

  /**
   * The split, with each exact tie for its last seats decided for an entry that has the pod already.
   * At 1:1 and five replicas, both 3/2 and 2/3 are their own nearest split.
   */
  splitNearest(replicas: number, counts: readonly number[]): readonly number[] {
    const shares = this.split(replicas);
    const excessIn = (entry: number): number => (counts[entry] ?? 0) - (shares[entry] ?? 0);
    const over = [...shares.keys()].filter((entry) => excessIn(entry) > 0);
    if (over.length === 0) return shares;
    const under = new Set([...shares.keys()].filter((entry) => excessIn(entry) < 0));
    const nearest = [...shares];
    for (const loser of over) {
      const winner = [...under].find((entry) => this.isTie(shares, entry, loser));
      if (winner === undefined) continue;
      under.delete(winner);
      nearest[winner] = (shares[winner] ?? 0) - 1;
      nearest[loser] = (shares[loser] ?? 0) + 1;
    }
    return nearest;
  }

  /** The entry that owns a seat; -1 if maximums end the sequence before it. */
  ownerOf(seat: number): number {
    let owner = this.owners.get(seat);
    if (owner === undefined) {
      owner = this.weights.findIndex((_, entry) => this.next(entry, this.share(entry, seat - 1)) === seat);
      if (seat > 0 && seat <= OWNERS_REMEMBERED) this.owners.set(seat, owner);
    }
    return owner;
  }

  private share(entry: number, replicas: number): number {
    let low = 0;
    let high = replicas;
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (this.next(entry, middle) <= replicas) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** Whether the last seat of `winner` and the next seat of `loser` have the same claim. */
  private isTie(shares: readonly number[], winner: number, loser: number): boolean {
    const [won, lost] = [this.weights[winner], this.weights[loser]];
    const [last, next] = [(shares[winner] ?? 0) - 1, shares[loser] ?? 0];
    if (!won || !lost || last < won.min || next >= lost.max) return false;
    if (won.weight === lost.weight) return last === next;
    return BigInt(won.weight) * BigInt(2 * next + 1) === BigInt(lost.weight) * BigInt(2 * last + 1);
  }

  private turn(entry: number): number {
    return (entry - this.rotation + this.weights.length) % this.weights.length;
  }
}

/** How many seats `other` would get, bounds aside, before the one that `own` gets when it has `taken` pods. */
function seatsBefore(other: EntryWeight, own: EntryWeight, taken: number, winsTie: boolean): number {
  if (other.weight === own.weight) return winsTie ? taken + 1 : taken;
  if (own.weight === 0) return Infinity;
  if (other.weight === 0) return 0;
  // `other`, with n pods, goes first while other.weight / (2n + 1) > own.weight / (2 taken + 1).
  // On a tie fewer seats win, and that is always the smaller weight.
  const limit = BigInt(other.weight) * BigInt(2 * taken + 1) - (other.weight < own.weight ? 0n : 1n);
  return Number((limit / BigInt(own.weight) + 1n) / 2n);
}
