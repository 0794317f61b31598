import type { EntryWeight } from '../../src/seats/seats.js';

/** The seat sequence worked out one seat at a time, straight from its definition: each seat's entry. */
export function walkSeats(quotas: readonly EntryWeight[], rotation: number, length: number): number[] {
  const entries = quotas.map((quota, index) => ({ ...quota, index, seats: 0 }));
  const turn = ({ index }: { index: number }): number => (index - rotation + quotas.length) % quotas.length;
  const sequence: number[] = [];
  while (sequence.length < length) {
    const [belowMinimum] = entries.filter(({ seats, min }) => seats < min).sort((a, b) => a.seats - b.seats);
    const [byWeight] = entries
      .filter(({ seats, max }) => seats < max)
      .sort(
        (a, b) =>
          Number(BigInt(b.weight) * BigInt(2 * a.seats + 1) - BigInt(a.weight) * BigInt(2 * b.seats + 1)) ||
          a.seats - b.seats ||
          turn(a) - turn(b),
      );
    const next = belowMinimum ?? byWeight;
    if (!next) break;
    next.seats++;
    sequence.push(next.index);
  }
  return sequence;
}
