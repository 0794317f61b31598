/** What requests, and whole nodes, are worth at the node groups' prices. */
import { groupBy } from '../kube/turns.js';
import type { GroupRecord } from '../objects/custom-resources.js';
import { type Resources, sumResources } from '../seats/fit.js';
import type { ClusterState } from '../state/cluster-state.js';
import { rounded } from './counts.js';

export const HOURS_IN_A_MONTH = 730;

export const monthly = (hourly: number): number => rounded(HOURS_IN_A_MONTH * hourly, 2);

/** For one hour. */
export interface Cost {
  own: number;
  /** Of the same requests in the dearest group that they could be in. */
  dearest: number;
}

export type Pricing = (amounts: Resources) => Cost;

function priceOf(cost: NonNullable<GroupRecord['cost']>, { cpu = 0, memory = 0 }: Resources): number {
  return (cpu / 1000) * Number(cost.cpuHour ?? 0) + (memory / 2 ** 30) * Number(cost.memoryGiBHour ?? 0);
}

/** Undefined if the group has no `cost`. */
export function pricingIn(
  { groups }: ClusterState,
  group: string,
  others: readonly string[],
): Pricing | undefined {
  const own = groups.get(group)?.cost;
  if (!own) return undefined;
  const all = [own, ...others.flatMap((name) => groups.get(name)?.cost ?? [])];
  return (amounts) => ({
    own: priceOf(own, amounts),
    dearest: Math.max(...all.map((cost) => priceOf(cost, amounts))),
  });
}

/** The groups that policies name, in their order. */
export function namedGroupsIn({ policies }: ClusterState): string[] {
  return [
    ...new Set(policies.values().flatMap(({ compiled }) => compiled?.groups.map(({ name }) => name) ?? [])),
  ];
}

/** Where a node counts apart from any policy. Empty if it is in no group. */
export function groupOfNode({ membership }: ClusterState, named: readonly string[], node: string): string {
  const groups = membership.groupsOf(node) ?? [];
  return (groups.length > 1 && named.find((name) => groups.includes(name))) || (groups[0] ?? '');
}

/** The groups whose dearest price a node's is compared with. Before there is a policy, those are all. */
export function rivalsIn(state: ClusterState): string[] {
  const named = namedGroupsIn(state);
  return named.length > 0 ? named : [...state.groups.values()].map(({ name }) => name);
}

export interface GroupNodes {
  group: string;
  capacity: Resources;
  /** Undefined if the group has no `cost`. */
  cost: Cost | undefined;
}

/** Each node counts once. */
export function nodesByGroup(state: ClusterState): GroupNodes[] {
  const rivals = rivalsIn(state);
  const byGroup = groupBy([...state.nodes.values()], ({ name }) => groupOfNode(state, rivals, name));
  return [...byGroup].map(([group, nodes]) => {
    const capacity = sumResources(nodes.map((one) => one.capacity));
    return { group, capacity, cost: pricingIn(state, group, rivals)?.(capacity) };
  });
}
