/** The words in which an entry's verdict reaches `kubectl describe pod`. */
import type { Standing, Vacancy } from './vacancies.js';

export const OUTSIDE = 'the node is in none of its node groups';
export const OUT_OF_REACH = "the pod's volume cannot be used on the node";
export const UNKNOWN_NODE = 'the node is not known to kube-apportion';

function tally({ seats, replicas, held }: Standing, entry: number): string {
  return `${held[entry]} of ${seats.split(replicas)[entry]}`;
}

/** Why an entry that is not open takes no pod. The words follow the entry's name. */
export function whyClosed(standing: Standing, { entry, state }: Vacancy): string {
  const max = standing.entries[entry]?.max ?? 0;
  const held = standing.held[entry] ?? 0;
  if (state === 'capped' && held >= max) return `is at its maximum (${held} of ${max})`;
  if (standing.fixedSeat !== undefined) return `does not own seat ${standing.fixedSeat}`;
  return `has its share (${tally(standing, entry)})`;
}

const ENTRIES_NAMED = 3;

/** What a pod that got no node is waiting for; empty if no entry is open. */
export function whatIsAwaited(
  standing: Standing,
  vacancies: readonly Vacancy[],
  hasNodes: (entry: number) => boolean,
): string {
  const open = vacancies.filter(({ state }) => state === 'open');
  const named = open.slice(0, ENTRIES_NAMED).map(({ entry }) => {
    const why = hasNodes(entry) ? 'where no node fits' : 'which has no nodes';
    return `${standing.entries[entry]?.name} (${tally(standing, entry)}), ${why}`;
  });
  if (open.length > named.length) named.push(`${open.length - named.length} more`);
  return named.length > 0 ? `waiting for ${named.join(', or ')}` : '';
}
