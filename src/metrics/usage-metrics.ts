/** The figures of the `usage` command, as gauges. */
import type { Cost, GroupNodes } from '../reports/cost.js';
import { BASES, type Basis, type Measure, MEASURES, type UsageCell } from '../reports/usage-counter.js';
import type { Metric, Table } from './table.js';

const UNITS: Record<Measure, { name: string; what: string; size: number }> = {
  pods: { name: 'pods', what: 'Pods', size: 1 },
  cpu: { name: 'cpu_cores', what: 'CPU requests', size: 1000 },
  memory: { name: 'memory_bytes', what: 'Memory requests', size: 1 },
};
const HELP: Record<Basis, string> = {
  requested: 'on the nodes of a group',
  weighted: 'that the weights alone would give a group',
  planned: "that a group's seats would give it",
};

function amount(basis: Basis, measure: Measure): Metric<UsageCell> {
  const { name, what, size } = UNITS[measure];
  return [
    `usage_${basis}_${name}`,
    `${what} ${HELP[basis]}.`,
    (cell) => (cell.policy || basis === 'requested' ? cell[basis][measure] / size : undefined),
  ];
}

const cost = (name: string, what: string, basis: Basis, where: keyof Cost): Metric<UsageCell> => [
  `usage_${name}_hourly_cost`,
  `An hour's cost, estimated from the requests ${what}.`,
  (cell) => cell.costOf?.(cell[basis])[where],
];

export const USAGE_TABLE: Table<UsageCell> = {
  // Prometheus gives every series a label `namespace`: that of our own pod.
  labelsOf: ({ namespace, policy, group }) => ({ workload_namespace: namespace, policy, group }),
  metrics: [
    ...BASES.flatMap((basis) => MEASURES.map((measure) => amount(basis, measure))),
    cost('requested', HELP.requested, 'requested', 'own'),
    cost('planned', HELP.planned, 'planned', 'own'),
    cost('dearest', `${HELP.requested}, at the prices of the dearest`, 'requested', 'dearest'),
  ],
};

export const NODES_TABLE: Table<GroupNodes> = {
  labelsOf: ({ group }) => ({ group }),
  metrics: [
    ['nodes_cpu_cores', "The CPU capacity of a group's nodes.", (row) => (row.capacity.cpu ?? 0) / 1000],
    ['nodes_memory_bytes', "The memory capacity of a group's nodes.", (row) => row.capacity.memory],
    ['nodes_hourly_cost', "An hour's cost of a group's nodes, used or not.", (row) => row.cost?.own],
    ['nodes_dearest_hourly_cost', 'The same at the prices of the dearest group.', (row) => row.cost?.dearest],
  ],
};
