/** What the policies buy: each node group's part of what pods request, as the `usage` command shows it. */
import { compareText } from '../kube/text.js';
import { groupBy } from '../kube/turns.js';
import type { ClusterState } from '../state/cluster-state.js';
import { type Cost, monthly } from './cost.js';
import { rounded, sum } from './counts.js';
import { billOf, type NodeBill, partlyPriced } from './node-bill.js';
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
import { reportTarget, type Target, type TargetReport } from './usage-target.js';

export interface Figures extends Amounts {
  /** From 0 to 1. */
  share: Amounts;
}

export interface Estimate {
  total: number;
  /** If every pod ran in the dearest group of its policy. */
  dearest: number;
  saving: number;
}

/** For a month, in the currency of the groups' `cost`. */
export interface CostReport extends Record<'requested' | 'planned', Estimate> {
  groups: { name: string; requested: number; planned: number }[];
  /** The groups whose pods are left out, because they have no `cost`. */
  unpriced: (string | null)[];
}

export interface Usage {
  /** Pods under a policy. The name is null for those outside its groups. */
  groups: ({ name: string | null; wholeWorkloads: number } & Record<Basis, Figures>)[];
  /** These pods stay where they are under any weights, so they are in the total of each basis. */
  withoutPolicy: Record<Basis, Figures> & { groups: { name: string | null; requested: Figures }[] };
  total: Record<Basis, Amounts>;
  /** Null if none of these groups has a `cost`. */
  estimatedMonthlyCost: CostReport | null;
}

export interface UsageReport extends Usage {
  /** By namespace or by policy, if that was asked for. The name is null for the pods without a policy. */
  parts: ({ name: string | null } & Usage)[];
  target: TargetReport | null;
  /** Null for one namespace, which shares its nodes. */
  monthlyNodeCost: NodeBill | null;
  unpricedResources: ReturnType<typeof partlyPriced>;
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
  const found = groupBy(cells, (cell) => cell[field]);
  return [...found].sort(([a], [b]) => Number(!a) - Number(!b)).map(([name, some]) => [name || null, some]);
}

function amountsOf(cells: readonly UsageCell[], basis: Basis): Amounts {
  const total = cells.reduce((sum, cell) => addAmounts(sum, cell[basis]), noAmounts());
  return recordOf(MEASURES, (measure) => rounded(total[measure], measure === 'pods' ? 2 : 0));
}

function estimateCost(cells: readonly UsageCell[]): CostReport | null {
  const priced = cells.filter(({ costOf }) => costOf);
  if (priced.length === 0) return null;
  const costOf = (some: readonly UsageCell[], basis: Basis, where: keyof Cost = 'own'): number =>
    monthly(sum(some, (cell) => cell.costOf?.(cell[basis])[where] ?? 0));
  const estimate = (basis: Basis): Estimate => {
    const [total, dearest] = [costOf(priced, basis), costOf(priced, basis, 'dearest')];
    return { total, dearest, saving: rounded(dearest - total, 2) };
  };
  const unpriced = cells.filter((cell) => !cell.costOf && cell.requested.pods + cell.planned.pods > 0);
  return {
    groups: [...groupBy(priced, ({ group }) => group)].map(([name, some]) => ({
      name,
      requested: costOf(some, 'requested'),
      planned: costOf(some, 'planned'),
    })),
    requested: estimate('requested'),
    planned: estimate('planned'),
    unpriced: cellsBy(unpriced, 'group').map(([name]) => name),
  };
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
    groups: cellsBy(governed, 'group').map(([name, some]) => ({
      name,
      ...figuresOf(some),
      wholeWorkloads: sum(some, (cell) => cell.wholeWorkloads),
    })),
    withoutPolicy: {
      ...figuresOf(others),
      groups: cellsBy(others, 'group').map(([name, some]) => ({
        name,
        requested: figuresOf(some).requested,
      })),
    },
    total,
    estimatedMonthlyCost: estimateCost(cells),
  };
}

/** `namespace` is undefined for all. */
export function reportUsage(
  state: ClusterState,
  namespace: string | undefined,
  { by, target }: { by?: Breakdown; target?: Target },
): UsageReport {
  const counter = new UsageCounter(state);
  const footprints = state.policies
    .values()
    .flatMap((policy) =>
      new PolicyReport(state, policy).count(namespace).map((one) => counter.addWorkload(policy, one)),
    );
  for (const pod of state.pods.values())
    if (namespace === undefined || pod.namespace === namespace) counter.addPod(pod);
  const { cells } = counter;
  const sorted = by ? cells.toSorted((a, b) => compareText(a[by], b[by])) : [];
  return {
    ...usageOf(cells),
    parts: by ? cellsBy(sorted, by).map(([name, some]) => ({ name, ...usageOf(some) })) : [],
    monthlyNodeCost: namespace === undefined ? billOf(state, cells) : null,
    unpricedResources: partlyPriced(state),
    target: target ? reportTarget(footprints, cells, target) : null,
  };
}
