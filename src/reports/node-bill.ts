/** What the nodes cost, used or not. That is what a bill is for, and what placement changes. */
import { compareText } from '../kube/text.js';
import type { ClusterState } from '../state/cluster-state.js';
import { monthly, nodesByGroup, pricingIn, rivalsIn } from './cost.js';
import { sum } from './counts.js';
import type { UsageCell } from './usage-counter.js';

/** For a month, in the currency of the groups' `cost`. */
export interface NodeBill {
  groups: { name: string; total: number }[];
  total: number;
  /** The part that no pod requests. It includes DaemonSets, and what the system keeps. */
  idle: number;
  /** At least, against the requests alone at the dearest price. At most, against the same nodes at that price. */
  saving: { least: number; most: number };
}

/** `cells` are those of every namespace. Null if no node has a price. */
export function billOf(state: ClusterState, cells: readonly UsageCell[]): NodeBill | null {
  const priced = nodesByGroup(state).flatMap(({ group, cost }) => (cost ? { group, ...cost } : []));
  if (priced.length === 0) return null;
  const rivals = rivalsIn(state);
  const requests = cells.flatMap(
    ({ group, requested }) => pricingIn(state, group, rivals)?.(requested) ?? [],
  );
  const total = sum(priced, ({ own }) => own);
  return {
    groups: priced
      .map(({ group, own }) => ({ name: group, total: monthly(own) }))
      .sort((a, b) => compareText(a.name, b.name)),
    total: monthly(total),
    idle: monthly(total - sum(requests, ({ own }) => own)),
    saving: {
      least: monthly(sum(requests, ({ dearest }) => dearest) - total),
      most: monthly(sum(priced, ({ dearest }) => dearest) - total),
    },
  };
}

/** The groups whose `cost` lacks one of its two prices, so that it counts as free. */
export function partlyPriced({ groups }: ClusterState): { group: string; resource: 'cpu' | 'memory' }[] {
  return [...groups.values()].flatMap(({ name: group, cost }) => [
    ...(cost && cost.cpuHour === undefined ? [{ group, resource: 'cpu' as const }] : []),
    ...(cost && cost.memoryGiBHour === undefined ? [{ group, resource: 'memory' as const }] : []),
  ]);
}
