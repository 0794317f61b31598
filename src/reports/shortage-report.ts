/** What the node groups' status says of their shortages, for the commands. */
import type { Shortage } from '../api/node-group.js';
import { describeShortage } from '../reasons/shortages.js';
import type { CompiledPolicy } from '../seats/compiled-policy.js';
import type { ClusterState } from '../state/cluster-state.js';

export interface ShortageReport extends Pick<Shortage, 'shape' | 'since' | 'source' | 'retryAt'> {
  group: string;
  message: string;
}

/** Those of a policy's groups. With `now`, the messages give times from then on. */
export function reportShortages(
  state: ClusterState,
  compiled: CompiledPolicy | undefined,
  now: number | undefined,
): ShortageReport[] {
  return (compiled?.groups ?? []).flatMap(({ name: group }) =>
    (state.groups.get(group)?.status.shortages ?? []).map((shortage) => {
      const { shape, since, source, retryAt } = shortage;
      const message = `${group} is short: ${describeShortage(shortage, now)}`;
      return { group, shape, since, source, retryAt, message };
    }),
  );
}

/** What keeps the leader from finding out about the policy's groups, each once. */
export function reportBlindSpots(state: ClusterState, compiled: CompiledPolicy | undefined): string[] {
  const conditions = (compiled?.groups ?? []).flatMap(
    ({ name }) => state.groups.get(name)?.status.conditions ?? [],
  );
  const failing = conditions.filter(({ type, status }) => type !== 'Available' && status === 'False');
  return [...new Set(failing.map(({ message }) => message))];
}
