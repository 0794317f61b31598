/** Autoscalers check budgets before they mark a node. So with one that allows no eviction, no drain ever begins, and no surge. */
import { matches } from '../api/selector.js';
import { type BudgetRecord, isClosedAt } from '../objects/budget.js';
import { labelsOf } from '../objects/pod.js';
import { NO_LABELS } from '../objects/schema.js';
import type { ClusterState } from '../state/cluster-state.js';
import { sum } from './counts.js';
import { type Problem, problem } from './problem.js';
import type { WorkloadReport } from './workload-report.js';

/** For a budget from a file, which no controller has counted. */
function podsUnder({ workloads }: ClusterState, { namespace, selector = {} }: BudgetRecord): number {
  const selected = workloads
    .owners(namespace)
    .filter((one) => !one.parent && matches(selector, one.selector?.matchLabels ?? NO_LABELS));
  return sum(selected, ({ replicas }) => replicas);
}

export function* budgetProblems({ placing, current, distributions }: WorkloadReport): Generator<Problem> {
  if (!current?.policy.rebalance?.surgeOnDrain || placing !== 'Pinned') return;
  const { state, revision } = current;
  if (revision.adapter.runsToCompletion || revision.replicas === 0) return;
  const [pod] = distributions[0]?.bound ?? [];
  const labels = pod ? labelsOf(pod) : (revision.owner.selector?.matchLabels ?? NO_LABELS);
  for (const budget of state.budgets.selecting(revision.owner.namespace, labels)) {
    const pods = Math.max(budget.expectedPods || podsUnder(state, budget), revision.replicas);
    if (!isClosedAt(budget, pods)) continue;
    const what = `the disruption budget ${budget.name} allows no eviction, so no autoscaler will upgrade or remove its nodes; surgeOnDrain needs no budget for a Deployment`;
    yield problem('WorkloadsFit', 'BudgetBlocksDrains', what);
  }
}
