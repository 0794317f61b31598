/** Which pods are misplaced, and where they could go. The rebalancer, `plan` and `explain` all ask this. */
import type { PodRecord } from '../objects/pod.js';
import { NO_ENTRY } from '../seats/compiled-policy.js';
import { byDispensability } from '../seats/seating.js';
import type { Distribution } from '../split/distribution.js';
import { isTiedAwayFrom } from '../split/eligibility.js';
import { addTo } from '../state/counter.js';
import { fixedSeatOf } from '../state/workload-index.js';
import { SpreadOfMoves } from './spread.js';

export interface Candidate {
  pod: PodRecord;
  /** An entry, or NO_ENTRY. */
  from: number;
}

/** A pod that could go from one entry to another. */
export interface Transfer<Target> extends Candidate {
  to: number;
  target: Target;
}

/** Returns what to record for a move, or undefined to pass it over. */
export type Accept<Target> = (pod: PodRecord, to: number) => Target | undefined;

const sumOf = (counts: readonly number[]): number => counts.reduce((sum, pods) => sum + pods, 0);

export function isDoNotEvict({ doNotEvictUntil = 0 }: PodRecord, now: number): boolean {
  return now < doNotEvictUntil;
}

/** Room for a pod with a device claim cannot be judged. */
export const isMovable = (pod: PodRecord, now: number): boolean =>
  !isDoNotEvict(pod, now) && !pod.requirements.claimsDevices;

/** An autoscaler takes a pod without a pin to be free to go to any group, and one that fell back to want another. */
export function isPinnedInPlace({ compiled }: Distribution, { pod, from }: Candidate): boolean {
  return pod.isPinFirm || compiled.firstOf(pod.pin ?? [])?.entry === from;
}

/** A revision's counts, as a series of moves would leave them. */
export class Transfers {
  private readonly counts: number[];
  private outside: number;
  private readonly moved = new Set<PodRecord>();
  /** What follows from the counts, worked out when it is first needed. */
  private derived: { surplus?: number[]; bySeat?: number[]; nearer: Map<string, boolean> } = {
    nearer: new Map(),
  };
  private readonly spread: SpreadOfMoves | undefined;
  private readonly nextSeats: (number | undefined)[] = [];

  constructor(
    private readonly distribution: Distribution,
    private readonly now: number,
  ) {
    this.counts = [...distribution.counts];
    this.outside = distribution.misplacedIn(NO_ENTRY);
    this.spread = distribution.misplaced > 0 ? SpreadOfMoves.of(distribution) : undefined;
  }

  /** How many pods are misplaced after the moves so far. */
  get misplaced(): number {
    return this.outside + sumOf(this.surplus);
  }

  /** Counts a replacement that is on its way to an entry. */
  expect(entry: number): void {
    this.shift(entry, 1);
  }

  /**
   * Pairs misplaced pods with entries that are behind, the lowest seat first. A move is counted when it is yielded.
   * `order` says which pods are tried first, and which not at all.
   */
  *choose<Target>(accept: Accept<Target>, order = (all: Candidate[]) => all): Generator<Transfer<Target>> {
    for (let more = true; more;) {
      more = false;
      for (const { pod, from } of order(this.candidates())) {
        if (!this.hasSurplus(from)) continue;
        const move = this.directMove(pod, from, accept);
        if (move) yield this.count(move);
      }
      // An ordinal may belong to an entry that has its share only because a pod of a third entry runs there.
      for (const { pod, from } of this.distribution.revision.adapter.fixedSeat
        ? order(this.candidates())
        : []) {
        if (!this.hasSurplus(from)) continue;
        const move = this.firstOfChain(pod, from, accept);
        if (!move) continue;
        yield this.count(move);
        more = true;
        break;
      }
    }
  }

  /** The pods of entries that have too many: those that may be evicted first, then those that no pin holds there, then the highest seats. */
  candidates(): Candidate[] {
    const { distribution, now } = this;
    const { revision } = distribution;
    const seating = revision.adapter.fixedSeat ? undefined : distribution.seating(({ seat }) => seat);
    const seatOf = (pod: PodRecord): number =>
      fixedSeatOf(revision, pod) ?? seating?.get(pod) ?? Number.MAX_SAFE_INTEGER;
    return distribution.occupied
      .filter((from) => this.hasSurplus(from))
      .flatMap((from) =>
        this.straysIn(from).map((pod) => ({
          pod,
          from,
          seat: seatOf(pod),
          isPinned: isPinnedInPlace(distribution, { pod, from }),
        })),
      )
      .sort(
        (a, b) =>
          Number(isDoNotEvict(a.pod, now)) - Number(isDoNotEvict(b.pod, now)) ||
          Number(a.isPinned) - Number(b.isPinned) ||
          b.seat - a.seat ||
          byDispensability(a.pod, b.pod),
      );
  }

  /** The pods of an entry that could belong elsewhere. */
  private straysIn(entry: number): PodRecord[] {
    const { distribution } = this;
    return distribution
      .podsIn(entry)
      .filter(
        (pod) => !this.moved.has(pod) && (entry === NO_ENTRY || distribution.fixedEntryOf(pod) !== entry),
      );
  }

  private surplusOf(counts: readonly number[]): number[] {
    const { seats, revision } = this.distribution;
    const shares = seats.splitNearest(revision.replicas, counts);
    return counts.map((pods, entry) => Math.max(pods - (shares[entry] ?? 0), 0));
  }

  private get surplus(): number[] {
    return (this.derived.surplus ??= this.surplusOf(this.counts));
  }

  private hasSurplus(entry: number): boolean {
    return entry === NO_ENTRY || (this.surplus[entry] ?? 0) > 0;
  }

  /** Whether `to` has a vacant seat, and a pod more there and one fewer in `source` leave fewer misplaced. */
  private bringsNearer(source: number, to: number): boolean {
    if (this.nextSeatIn(to) > this.distribution.revision.replicas) return false;
    const key = `${source} ${to}`;
    let isNearer = this.derived.nearer.get(key);
    if (isNearer === undefined) {
      const after = this.counts.map((pods, entry) => pods + Number(entry === to) - Number(entry === source));
      isNearer = this.outside - Number(source === NO_ENTRY) + sumOf(this.surplusOf(after)) < this.misplaced;
      this.derived.nearer.set(key, isNearer);
    }
    return isNearer;
  }

  private nextSeatIn(entry: number): number {
    return (this.nextSeats[entry] ??= this.distribution.seats.next(entry, this.counts[entry] ?? 0));
  }

  private get entriesBySeat(): number[] {
    return (this.derived.bySeat ??= [...this.counts.keys()].sort(
      (a, b) => this.nextSeatIn(a) - this.nextSeatIn(b) || 0,
    ));
  }

  /** A pod stays if its volume cannot follow, or its topology spread needs it where it is. */
  private moveOf<Target>(
    pod: PodRecord,
    from: number,
    to: number,
    accept: Accept<Target>,
  ): Transfer<Target> | undefined {
    const stays = this.spread?.allows(pod, to) === false || isTiedAwayFrom(this.distribution, pod, [to]);
    const target = stays ? undefined : accept(pod, to);
    return target === undefined ? undefined : { pod, from, to, target };
  }

  /** `source` is the entry whose surplus it passes on. */
  private directMove<Target>(
    pod: PodRecord,
    from: number,
    accept: Accept<Target>,
    source = from,
  ): Transfer<Target> | undefined {
    const fixed = this.distribution.fixedEntryOf(pod);
    for (const to of fixed === undefined ? this.entriesBySeat : [fixed]) {
      const move = this.bringsNearer(source, to) && this.moveOf(pod, from, to, accept);
      if (move) return move;
    }
    return undefined;
  }

  /**
   * The pod's move to its ordinal's entry, if further moves can pass the surplus on to an entry that is behind. Where
   * that entry is at its maximum, the move out of it comes first.
   */
  private firstOfChain<Target>(
    pod: PodRecord,
    from: number,
    accept: Accept<Target>,
    source = from,
    visited = new Set([from]),
  ): Transfer<Target> | undefined {
    const to = this.distribution.fixedEntryOf(pod) ?? NO_ENTRY;
    if (to === NO_ENTRY || visited.has(to) || this.bringsNearer(source, to)) return undefined;
    visited.add(to);
    for (const next of this.straysIn(to)) {
      const onward =
        this.directMove(next, to, accept, source) ?? this.firstOfChain(next, to, accept, source, visited);
      if (!onward) continue;
      const move = this.moveOf(pod, from, to, accept);
      return move && this.nextSeatIn(to) === Infinity ? onward : move;
    }
    return undefined;
  }

  private count<Target>(move: Transfer<Target>): Transfer<Target> {
    const { pod, from, to } = move;
    this.moved.add(pod);
    this.spread?.count(pod, to);
    this.shift(from, -1);
    this.shift(to, 1);
    return move;
  }

  private shift(entry: number, by: number): void {
    this.derived = { nearer: new Map() };
    if (entry === NO_ENTRY) return void (this.outside += by);
    this.counts[entry] = (this.counts[entry] ?? 0) + by;
    this.nextSeats[entry] = undefined;
  }
}

/** As many pods of each entry as it has too many: those that would be moved, and then those that cannot be. */
export function misplacedPods(distribution: Distribution, now: number): Set<PodRecord> {
  const moves = new Transfers(distribution, now);
  const candidates = moves.candidates();
  const named = new Map<number, number>();
  const misplaced = new Set<PodRecord>();
  for (const { pod, from } of [...moves.choose(() => true), ...candidates]) {
    if (misplaced.has(pod) || (named.get(from) ?? 0) >= distribution.misplacedIn(from)) continue;
    misplaced.add(pod);
    addTo(named, from, 1);
  }
  return misplaced;
}
