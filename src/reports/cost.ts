/** What requests are worth at the node groups' prices. It is an estimate: a bill is for whole nodes, used or not. */
import type { Resources } from '../seats/fit.js';
import type { ClusterState } from '../state/cluster-state.js';

export const HOURS_IN_A_MONTH = 730;

/** For one hour. */
export interface Cost {
  own: number;
  /** Of the same requests in the dearest group that they could be in. */
  dearest: number;
}

/** Undefined if the group has no `cost`. */
export function costIn(
  { groups }: ClusterState,
  group: string,
  others: readonly string[],
  { cpu = 0, memory = 0 }: Resources,
): Cost | undefined {
  const priceIn = (name: string): number | undefined => {
    const { cost } = groups.get(name) ?? {};
    return (
      cost && (cpu / 1000) * Number(cost.cpuHour ?? 0) + (memory / 2 ** 30) * Number(cost.memoryGiBHour ?? 0)
    );
  };
  const own = priceIn(group);
  return own === undefined
    ? undefined
    : { own, dearest: Math.max(own, ...others.flatMap((name) => priceIn(name) ?? [])) };
}
