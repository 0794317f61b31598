/** Policies as the `status` command shows them. They are counted afresh, so no controller need be running. */
import type { Counts, EntryStatus, LeftAlone, MoveStatus, WorkloadStatus } from '../api/policy-status.js';
import { reportMoves } from '../moves/move-status.js';
import { describeWorkload, isClusterPolicy, type PolicyRecord } from '../objects/custom-resources.js';
import type { ClusterState } from '../state/cluster-state.js';
import { addCounts, sum, totalOf } from './counts.js';
import { unaskedFirst } from './left-alone.js';
import { reportPolicy } from './policy-report.js';
import type { Problem } from './problem.js';
import { leaderProblems, problemsOf } from './problems.js';

export interface PolicySummary extends Counts {
  /** Empty for a cluster policy. */
  namespace: string;
  name: string;
  balanced: boolean;
  /** Summed over its workloads. */
  entries: readonly EntryStatus[];
  workloads: WorkloadStatus[];
  leftAlone: LeftAlone[];
  problems: Problem[];
  moves: MoveStatus[];
  /** The rebalancer's last word, from the stored status. */
  rebalancing: { reason: string; message: string } | null;
}

export interface StatusReport {
  policies: PolicySummary[];
  /** Of every policy, shown or not. Entries of one name are added up. */
  total: Counts & { policies: number; workloads: number; entries: EntryStatus[] };
}

export interface StatusQuery {
  /** Undefined for every namespace. */
  namespace: string | undefined;
  schedulerNames: readonly string[] | undefined;
  onlyProblems: boolean;
  now: number;
}

/** A condition's message, in parts that are about one workload each. */
export function causesIn(message: string): string[] {
  return message.split(/; (?=(?:[a-z0-9-]+\/)?[A-Z]\w*\/[a-z0-9.-]+: |and \d+ more$)/);
}

function summarisePolicy(state: ClusterState, policy: PolicyRecord, query: StatusQuery): PolicySummary {
  const { namespace, schedulerNames = policy.status.schedulerNames, now } = query;
  const report = reportPolicy(state, policy, namespace);
  const isInScope = (text: string): boolean =>
    !namespace || !isClusterPolicy(policy) || text.startsWith(`${namespace}/`);
  const withinScope = <T extends { message: string }>(note: T): T[] => {
    const causes = causesIn(note.message).filter(isInScope);
    return causes.length > 0 ? [{ ...note, message: causes.join('; ') }] : [];
  };
  const stored = leaderProblems(policy).flatMap(withinScope);
  // A stored message goes on to name the condition's other causes.
  const counted = problemsOf(state, report, schedulerNames).filter(
    ({ message, workload }) =>
      (!workload || isInScope(workload)) && !stored.some((one) => one.message.includes(message)),
  );
  const problems = [...stored, ...counted];
  const [rebalancing] = policy.status.conditions
    .filter(({ type }) => type === 'Rebalancing')
    .flatMap(withinScope);
  return {
    namespace: policy.namespace,
    name: policy.name,
    balanced: problems.every(({ condition }) => condition !== 'Balanced'),
    ...report.total,
    entries: report.entries,
    workloads: report.workloads.map(({ status }) => status),
    leftAlone: unaskedFirst(report.leftAlone),
    problems,
    moves: reportMoves(state, policy, now).filter(({ workload }) => isInScope(workload)),
    rebalancing: rebalancing ? { reason: rebalancing.reason, message: rebalancing.message } : null,
  };
}

/** The policy with only the workloads that have a problem, or nothing if it has none. */
function troubleIn(policy: PolicySummary): PolicySummary[] {
  const named = new Set(policy.problems.map(({ workload }) => workload));
  const workloads = policy.workloads.filter((workload) => named.has(describeWorkload(workload)));
  const leftAlone = policy.leftAlone.filter((workload) => named.has(describeWorkload(workload)));
  return policy.problems.some(({ reason }) => reason !== 'NoWorkloads')
    ? [{ ...policy, workloads, leftAlone }]
    : [];
}

export function reportStatus(
  state: ClusterState,
  policies: readonly PolicyRecord[],
  query: StatusQuery,
): StatusReport {
  const summaries = policies.map((policy) => summarisePolicy(state, policy, query));
  const entries = new Map<string, EntryStatus>();
  for (const entry of summaries.flatMap((summary) => summary.entries)) {
    const { name } = entry;
    entries.set(name, { name, ...addCounts(entries.get(name) ?? totalOf([]), entry) });
  }
  return {
    policies: query.onlyProblems ? summaries.flatMap(troubleIn) : summaries,
    total: {
      policies: summaries.length,
      workloads: sum(summaries, ({ workloads }) => workloads.length),
      ...totalOf(summaries),
      entries: [...entries.values()],
    },
  };
}
