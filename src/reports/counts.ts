/** Adding up the figures of reports. */
import type { Counts } from '../api/policy-status.js';

export function sum<T>(items: readonly T[], amountOf: (item: T) => number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}

/** Sums of fractions leave a trace in the last digits. */
export const rounded = (value: number, places: number): number => Number(value.toFixed(places));

export function addCounts(total: Counts, more: Counts | undefined): Counts {
  if (!more) return total;
  total.desired += more.desired;
  total.placed += more.placed;
  total.ready += more.ready;
  total.waiting += more.waiting;
  total.misplaced += more.misplaced;
  return total;
}

export function totalOf(all: readonly Counts[]): Counts {
  return all.reduce(addCounts, { desired: 0, placed: 0, ready: 0, waiting: 0, misplaced: 0 });
}
