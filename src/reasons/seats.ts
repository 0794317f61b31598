/** The reasons for refusing a node, as `kubectl describe pod` shows them. */
import type { CompiledPolicy } from '../seats/compiled-policy.js';
import { type Occupancy, podsTowardsMaximum, type Vacancy, withStatus } from '../seats/vacancies.js';

function fraction({ seats, replicas, taken }: Occupancy, entry: number): string {
  return `${taken[entry]} of ${seats.split(replicas)[entry]}`;
}

/** Why an entry that is not open takes no pod. The words follow the entry's name. */
export function whyClosed(occupancy: Occupancy, { entry, status }: Vacancy): string {
  const { max = 0, excluded } = occupancy.entries[entry] ?? {};
  if (excluded) return excluded;
  const pods = podsTowardsMaximum(occupancy, entry);
  if (status === 'capped' && pods >= max) return `is at its maximum (${pods} of ${max})`;
  if (occupancy.fixedSeat !== undefined) return `does not own seat ${occupancy.fixedSeat}`;
  return `has its share (${fraction(occupancy, entry)})`;
}

/** Why no entry at all is open. */
export function whyNoSeat({ entries }: Pick<CompiledPolicy, 'entries'>): string {
  return entries.every(({ excluded }) => excluded)
    ? "the workload's node selector or affinity rules out every entry"
    : 'every entry has its share or is at its maximum';
}

const ENTRIES_NAMED = 3;

/** What a pod that got no node is waiting for; empty if no entry is open. */
export function whatIsAwaited(
  occupancy: Occupancy,
  vacancies: readonly Vacancy[],
  hasNodes: (entry: number) => boolean,
): string {
  const open = withStatus(vacancies, 'open');
  const named = open.slice(0, ENTRIES_NAMED).map(({ entry }) => {
    const why = hasNodes(entry) ? 'where no node fits' : 'which has no nodes';
    return `${occupancy.entries[entry]?.name} (${fraction(occupancy, entry)}), ${why}`;
  });
  if (open.length > named.length) named.push(`${open.length - named.length} more`);
  return named.length > 0 ? `waiting for ${named.join(', or ')}` : '';
}
