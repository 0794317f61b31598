/**
 * The seat sequence: minimums in turns, then Webster's method, then the entries of weight 0.
 * It is never walked. A seat's number is the count of the seats before it, which has a closed form,
 * so the cost grows with the number of entries and not with replicas or weights.
 */
import { apportion, type Claimant, compareClaims } from './webster.js';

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

interface Split {
  replicas: number;
  shares: readonly number[];
  /** The entry of the last seat; -1 if maximums end the sequence before it. */
  last: number;
}

export class Seats {
  private readonly owners = new Map<number, number>();
  private lastSplit: Split | undefined;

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
    return this.splitAt(replicas).shares;
  }

  /**
   * The split, with each exact tie for its last seats decided for an entry that has the pod already.
   * At 1:1 and five replicas, both 3/2 and 2/3 are their own nearest split.
   */
  splitNearest(replicas: number, counts: readonly number[]): readonly number[] {
    const { shares, last } = this.splitAt(replicas);
    const excessIn = (entry: number): number => (counts[entry] ?? 0) - (shares[entry] ?? 0);
    const entries = [...shares.keys()];
    // Every tie is with the very last seat.
    const losers = entries.filter((entry) => excessIn(entry) > 0 && this.isTie(shares, last, entry));
    const [loser] = losers;
    if (loser === undefined) return shares;
    const winners = entries.filter((entry) => excessIn(entry) < 0 && this.isTie(shares, entry, loser));
    const nearest = [...shares];
    for (const entry of winners.slice(0, losers.length)) nearest[entry] = (shares[entry] ?? 0) - 1;
    for (const entry of losers.slice(0, winners.length)) nearest[entry] = (shares[entry] ?? 0) + 1;
    return nearest;
  }

  /** The entry that owns a seat; -1 if maximums end the sequence before it. */
  ownerOf(seat: number): number {
    let owner = this.owners.get(seat);
    if (owner === undefined) {
      owner = this.fill([], undefined, seat).last;
      if (seat > 0 && seat <= OWNERS_REMEMBERED) this.owners.set(seat, owner);
    }
    return owner;
  }

  /** Each entry's seats once the lowest `count` vacant ones have been added to `taken`. None goes above `most`. */
  fill(
    taken: readonly number[],
    most: readonly number[] | undefined,
    count: number,
  ): Omit<Split, 'replicas'> {
    const shares = this.weights.map((_, entry) => taken[entry] ?? 0);
    let left = count;
    for (const stage of ['minimums', 'weighted', 'unweighted'] as const) {
      if (left <= 0) break;
      const claimants: Claimant[] = [];
      let room = 0;
      this.weights.forEach(({ weight, min, max }, entry) => {
        const inTurns = stage === 'minimums';
        const [from, to] = [shares[entry] ?? 0, Math.min(inTurns ? min : max, most?.[entry] ?? max)];
        if (from >= to || stage === (weight > 0 ? 'unweighted' : 'weighted')) return;
        room += to - from;
        const turn = inTurns ? entry : this.turn(entry);
        claimants.push({ entry, weight: stage === 'weighted' ? weight : 1, from, to, turn });
      });
      if (room >= left) return { shares, last: apportion(claimants, left, shares) };
      for (const { entry, to } of claimants) shares[entry] = to;
      left -= room;
    }
    return { shares, last: -1 };
  }

  private splitAt(replicas: number): Split {
    if (this.lastSplit?.replicas !== replicas)
      this.lastSplit = { replicas, ...this.fill([], undefined, replicas) };
    return this.lastSplit;
  }

  /** Whether the last seat of `winner` and the next seat of `loser` have the same claim. */
  private isTie(shares: readonly number[], winner: number, loser: number): boolean {
    const [won, lost] = [this.weights[winner], this.weights[loser]];
    const [last, next] = [(shares[winner] ?? 0) - 1, shares[loser] ?? 0];
    if (!won || !lost || last < won.min || next >= lost.max) return false;
    if (won.weight === lost.weight) return last === next;
    return compareClaims(won.weight, last, lost.weight, next) === 0;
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
  const losesTie = Number(other.weight > own.weight);
  const product = other.weight * (2 * taken + 1);
  if (product <= Number.MAX_SAFE_INTEGER) return Math.ceil(Math.floor((product - losesTie) / own.weight) / 2);
  const limit = BigInt(other.weight) * BigInt(2 * taken + 1) - BigInt(losesTie);
  return Number((limit / BigInt(own.weight) + 1n) / 2n);
}
