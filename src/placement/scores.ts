import type { CompiledPolicy } from './compiled-policy.js';
import type { Vacancy } from './vacancies.js';

const BEST = 10;
const WORST = 1;

/**
 * A score for each slot of a layout. Eligible entries rank by seat, and the groups of a pooled entry by how
 * few of the revision's pods they run. The ranks are spread from 10 down to 1; every other slot scores 0.
 */
export function scoreGroups(
  compiled: CompiledPolicy,
  eligible: readonly Vacancy[],
  podsByGroup: readonly number[],
  isOffered: (slot: number) => boolean,
): number[] {
  const ranks = eligible.flatMap(({ entry }) => {
    const slots = compiled.slotsOf(entry).filter(({ index }) => isOffered(index));
    const loads = [...new Set(slots.map(({ index }) => podsByGroup[index] ?? 0))].sort((a, b) => a - b);
    return loads.map((load) => slots.filter(({ index }) => podsByGroup[index] === load));
  });
  const scores = compiled.slots.map(() => 0);
  ranks.forEach((slots, rank) => {
    const score = BEST - Math.ceil(((BEST - WORST) * rank) / Math.max(ranks.length - 1, 1));
    for (const { index } of slots) scores[index] = score;
  });
  return scores;
}
