/** What a policy would do: its split at chosen sizes, and how far today's pods are from it. */
import type { WorkloadStatus } from '../api/policy-status.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { movesOf } from '../scheduling/moves.js';
import type { ClusterState } from '../state/cluster-state.js';
import { reportPolicy } from './policy-report.js';
import { type Problem, problemsOf } from './problems.js';
import { sum, type WorkloadReport } from './workload-report.js';

export interface PlannedMove {
  /** Null for pods outside every entry. */
  from: string | null;
  to: string;
  pods: number;
}

export interface PolicyPlan {
  namespace: string;
  name: string;
  entries: string[];
  splits: { replicas: number; shares: readonly number[]; waiting: number }[];
  rebalance: boolean;
  /** Empty when there is no cluster to compare with. */
  workloads: (WorkloadStatus & { moves: PlannedMove[] })[];
  problems: Problem[];
}

function plannedMoves(state: ClusterState, { distributions }: WorkloadReport): PlannedMove[] {
  const moves = new Map<string, PlannedMove>();
  for (const distribution of distributions) {
    const { entries } = distribution.compiled;
    for (const { from, to } of movesOf(state, distribution, () => true)) {
      const key = `${from} ${to}`;
      const pods = (moves.get(key)?.pods ?? 0) + 1;
      moves.set(key, { from: entries[from]?.name ?? null, to: entries[to]?.name ?? '', pods });
    }
  }
  return [...moves.keys()].sort().flatMap((key) => moves.get(key) ?? []);
}

export function planPolicy(
  state: ClusterState,
  policy: PolicyRecord,
  sizes: readonly number[],
  compare: boolean,
): PolicyPlan {
  const { namespace, name, compiled, selectors } = policy;
  const report = reportPolicy(state, policy);
  // Exact ties are broken by the workload's name, so use a real one if there is any.
  const workload = report.selected[0]?.name ?? selectors.find((selector) => selector.name)?.name ?? name;
  const seats = compiled?.seatsFor({ namespace, name: workload });
  return {
    namespace,
    name,
    entries: compiled?.entries.map((entry) => entry.name) ?? [],
    splits: sizes.map((replicas) => {
      const shares = seats?.split(replicas) ?? [];
      return { replicas, shares, waiting: replicas - sum(shares, (share) => share) };
    }),
    rebalance: policy.maxUnavailable !== undefined,
    workloads: compare
      ? report.workloads.map((one) => ({ ...one.status, moves: plannedMoves(state, one) }))
      : [],
    // A comparison itself says how far from balance the workloads are. Without one, only the spec can be judged.
    problems: problemsOf(state, report, policy.status.schedulerNames).filter(({ condition, reason }) =>
      compare ? condition !== 'Balanced' && reason !== 'PodsWaiting' : reason === 'UnsupportedSelector',
    ),
  };
}
