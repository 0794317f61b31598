/** A policy as the `status` command shows it. It is counted afresh, so it needs no running controller. */
import type { Counts, MoveStatus, WorkloadStatus } from '../api/policy-status.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { ClusterState } from '../state/cluster-state.js';
import { reportMoves } from './move-report.js';
import { reportPolicy } from './policy-report.js';
import { leaderProblems, type Problem, problemsOf } from './problems.js';

export interface PolicySummary extends Counts {
  namespace: string;
  name: string;
  balanced: boolean;
  workloads: WorkloadStatus[];
  problems: Problem[];
  moves: MoveStatus[];
  /** The rebalancer's last word, from the stored status. */
  rebalancing: { reason: string; message: string } | null;
}

export function summarisePolicy(
  state: ClusterState,
  policy: PolicyRecord,
  now: number,
  schedulerNames?: readonly string[],
): PolicySummary {
  const report = reportPolicy(state, policy);
  const stored = leaderProblems(policy);
  // A stored message goes on to name the condition's other causes.
  const counted = problemsOf(state, report, schedulerNames ?? policy.status.schedulerNames).filter(
    ({ message }) => !stored.some((one) => one.message.includes(message)),
  );
  const problems = [...stored, ...counted];
  const rebalancing = policy.status.conditions.find(({ type }) => type === 'Rebalancing');
  return {
    namespace: policy.namespace,
    name: policy.name,
    balanced: problems.every(({ condition }) => condition !== 'Balanced'),
    ...report.total,
    workloads: report.workloads.map(({ status }) => status),
    problems,
    moves: reportMoves(state, policy, now),
    rebalancing: rebalancing ? { reason: rebalancing.reason, message: rebalancing.message } : null,
  };
}
