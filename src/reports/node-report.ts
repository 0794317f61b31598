import { compareText } from '../kube/text.js';
import { type Resources, sumResources } from '../seats/fit.js';
import type { ClusterState } from '../state/cluster-state.js';

const SHOWN = ['pods', 'cpu', 'memory', 'ephemeral-storage'] as const;

/** CPU in millicores, memory and storage in bytes. */
export type Amounts = Record<(typeof SHOWN)[number], number>;

export interface Load {
  requested: Amounts;
  allocatable: Amounts;
}

export interface NodeReport {
  nodes: ({ name: string; ready: boolean; cordoned: boolean; groups: readonly string[] } & Load)[];
  total: { nodes: number; ready: number } & Load;
  /** Names that a group lists and the cluster does not have. */
  absent: { group: string; name: string }[];
}

function amountsOf(resources: Resources): Amounts {
  return Object.fromEntries(SHOWN.map((name) => [name, resources[name] ?? 0])) as Amounts;
}

/** The nodes of one group or, without one, of the whole cluster. */
export function reportNodes(state: ClusterState, group: string | undefined): NodeReport {
  const nodes = [...state.nodes.values()]
    .filter(({ name }) => group === undefined || state.membership.nodesOf(group).has(name))
    .sort((a, b) => compareText(a.name, b.name))
    .map(({ name, ready, cordoned, allocatable }) => ({
      name,
      ready,
      cordoned,
      groups: state.membership.groupsOf(name) ?? [],
      requested: amountsOf(state.podIndex.usedOn(name)),
      allocatable: amountsOf(allocatable),
    }));
  const absent = [...state.groups.values()]
    .filter(({ name }) => group === undefined || name === group)
    .flatMap(({ name: group, spec }) => [...new Set(spec.nodes)].map((name) => ({ group, name })))
    .filter(({ name }) => !state.nodes.get(name))
    .sort((a, b) => compareText(a.group, b.group) || compareText(a.name, b.name));
  const total = {
    nodes: nodes.length,
    ready: nodes.filter(({ ready }) => ready).length,
    requested: amountsOf(sumResources(nodes.map(({ requested }) => requested))),
    allocatable: amountsOf(sumResources(nodes.map(({ allocatable }) => allocatable))),
  };
  return { nodes, total, absent };
}
