import type { GroupRef } from '../seats/compiled-policy.js';

const BEST = 10;
const WORST = 1;

/**
 * Scores the groups of the eligible entries, which come best first. The groups of one entry rank by how few of
 * the revision's pods they run, and the ranks are spread from 10 down to 1.
 */
export function scoreGroups(
  entries: readonly GroupRef[][],
  podsIn: (group: GroupRef) => number,
): Map<GroupRef, number> {
  const ranks = entries.flatMap((groups) =>
    [...new Set(groups.map(podsIn))]
      .sort((a, b) => a - b)
      .map((pods) => groups.filter((group) => podsIn(group) === pods)),
  );
  const score = (rank: number): number =>
    BEST - Math.ceil(((BEST - WORST) * rank) / Math.max(ranks.length - 1, 1));
  return new Map(ranks.flatMap((groups, rank) => groups.map((group) => [group, score(rank)])));
}
