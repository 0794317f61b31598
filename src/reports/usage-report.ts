/** What the policies buy: each node group's part of what pods request, as the `usage` command shows it. */
import { compareText } from '../kube/text.js';
import type { ClusterState } from '../state/cluster-state.js';
import { PolicyReport } from './policy-report.js';
import {
  addAmounts,
  type Amounts,
  BASES,
  type Basis,
  type Measure,
  MEASURES,
  noAmounts,
  type UsageCell,
  UsageCounter,
} from './usage-counter.js';

export interface Figures extends Amounts {
  /** From 0 to 1. */
  share: Amounts;
}

export interface Usage {
  /** Pods under a policy. The name is null for those outside its groups. */
  groups: ({ name: string | null } & Record<Basis, Figures>)[];
  /** These pods stay where they are under any weights, so they are in the total of each basis. */
  withoutPolicy: Record<Basis, Figures> & { groups: { name: string | null; requested: Figures }[] };
  total: Record<Basis, Amounts>;
}

export interface UsageReport extends Usage {
  /** By namespace or by policy, if that was asked for. The name is null for the pods without a policy. */
  parts: ({ name: string | null } & Usage)[];
}

export type Breakdown = 'namespace' | 'policy';

function recordOf<K extends string, V>(keys: readonly K[], valueOf: (key: K) => V): Record<K, V> {
  return Object.fromEntries(keys.map((key) => [key, valueOf(key)])) as Record<K, V>;
}

/** In the order of their first cells, and the empty name last. */
function cellsBy(
  cells: readonly UsageCell[],
  field: Breakdown | 'group',
): [name: string | null, UsageCell[]][] {
  const found = new Map<string, UsageCell[]>();
  for (const cell of cells) if (!found.get(cell[field])?.push(cell)) found.set(cell[field], [cell]);
  return [...found].sort(([a], [b]) => Number(!a) - Number(!b)).map(([name, some]) => [name || null, some]);
}

// Sums of fractions of pods leave a trace in the last digits.
const rounded = (value: number, places: number): number => Number(value.toFixed(places));

function amountsOf(cells: readonly UsageCell[], basis: Basis): Amounts {
  const total = cells.reduce(
    (sum, cell) => addAmounts(sum, cell[cell.policy ? basis : 'requested']),
    noAmounts(),
  );
  return recordOf(MEASURES, (measure) => rounded(total[measure], measure === 'pods' ? 2 : 0));
}

function usageOf(cells: readonly UsageCell[]): Usage {
  const total = recordOf(BASES, (basis) => amountsOf(cells, basis));
  const figuresOf = (some: readonly UsageCell[]): Record<Basis, Figures> =>
    recordOf(BASES, (basis) => {
      const amounts = amountsOf(some, basis);
      const shareOf = (measure: Measure): number =>
        rounded(amounts[measure] / (total[basis][measure] || 1), 4);
      return { ...amounts, share: recordOf(MEASURES, shareOf) };
    });
  const governed = cells.filter(({ policy }) => policy);
  const others = cells.filter(({ policy }) => !policy).sort((a, b) => compareText(a.group, b.group));
  return {
    groups: cellsBy(governed, 'group').map(([name, some]) => ({ name, ...figuresOf(some) })),
    withoutPolicy: {
      ...figuresOf(others),
      groups: cellsBy(others, 'group').map(([name, some]) => ({
        name,
        requested: figuresOf(some).requested,
      })),
    },
    total,
  };
}

/** `namespace` is undefined for all. */
export function reportUsage(
  state: ClusterState,
  namespace: string | undefined,
  by: Breakdown | undefined,
): UsageReport {
  const counter = new UsageCounter(state);
  for (const policy of state.policies.values())
    for (const workload of new PolicyReport(state, policy).count(namespace))
      counter.addWorkload(policy, workload);
  for (const pod of state.pods.values())
    if (namespace === undefined || pod.namespace === namespace) counter.addPod(pod);
  const { cells } = counter;
  const parts = by
    ? cellsBy(
        cells.toSorted((a, b) => compareText(a[by], b[by])),
        by,
      )
    : [];
  return { ...usageOf(cells), parts: parts.map(([name, some]) => ({ name, ...usageOf(some) })) };
}
