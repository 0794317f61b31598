/** Policies as the `status` command shows them. They are counted afresh, so no controller need be running. */
import type { Counts, EntryStatus, LeftAlone, MoveStatus, WorkloadStatus } from '../api/policy-status.js';
import { listSome } from '../kube/text.js';
import { holdOf } from '../moves/holds.js';
import { moveStatusOf, reportMoves } from '../moves/move-status.js';
import { describeWorkload, isClusterPolicy, type PolicyRecord } from '../objects/custom-resources.js';
import { word } from '../reasons/reason.js';
import type { ClusterState } from '../state/cluster-state.js';
import { addCounts, sum, totalOf } from './counts.js';
import { unaskedFirst } from './left-alone.js';
import { PolicyReport } from './policy-report.js';
import { type Problem, problem } from './problem.js';
import { problemsOf } from './problems.js';
import { reportBlindSpots, reportShortages, type ShortageReport } from './shortage-report.js';
import { problemOfCause } from './stored-causes.js';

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
  /** Those of its node groups. */
  shortages: ShortageReport[];
  /** Why shortages are noticed late, or not probed. */
  warnings: string[];
  moves: MoveStatus[];
  /** The rebalancer's last word, from the stored status. */
  rebalancing: { reason: string; message: string; causes: string[] } | null;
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
  /** What to say, if no replica leads. */
  leaderless: string | undefined;
  now: number;
  /** Times are given as "in 4m", and not as timestamps. */
  relativeTimes: boolean;
}

function summarisePolicy(state: ClusterState, policy: PolicyRecord, query: StatusQuery): PolicySummary {
  const { namespace, schedulerNames, now } = query;
  const report = new PolicyReport(state, policy, schedulerNames);
  const workloads = report.count(namespace).map(({ status }) => status);
  const relativeTo = query.relativeTimes ? now : undefined;
  const isInScope = ({ workload }: { workload?: string }): boolean =>
    !workload || !namespace || !isClusterPolicy(policy) || workload.startsWith(`${namespace}/`);
  const told = policy.status.causes.filter(isInScope).map((cause) => problemOfCause(cause, relativeTo));
  // Of the stored causes, only the rebalancer's bear on balance.
  const moving = told.filter(({ condition }) => condition === 'Balanced');
  const stored = told.filter(({ condition }) => condition !== 'Balanced');
  const unled = query.leaderless ? [problem('Balanced', 'NoLeader', query.leaderless)] : [];
  const problems = [...unled, ...stored, ...problemsOf(report).filter(isInScope)];
  // The leader tells of a hold too, but files have no leader.
  const hold = holdOf(policy, now);
  const held =
    hold && (hold.code === 'Paused' || report.total.misplaced > 0)
      ? [{ reason: hold.code, message: word(hold, relativeTo) }]
      : [];
  // What the leader stored is out of date once no pod is misplaced, unless it is about a drain.
  const mayWait = report.total.misplaced > 0 || policy.rebalance?.surgeOnDrain;
  const waits = [...held, ...moving.filter(({ workload }) => workload && mayWait)];
  const causes = waits.map(({ message }) => message);
  const condition = policy.status.conditions.find(({ type }) => type === 'Rebalancing');
  // The condition of a cluster policy speaks of every namespace.
  const rebalancing =
    hold || (namespace && isClusterPolicy(policy))
      ? waits[0] && { ...waits[0], message: listSome(causes, '; ') }
      : condition;
  return {
    namespace: policy.namespace,
    name: policy.name,
    balanced: problems.every(({ condition }) => condition !== 'Balanced'),
    ...report.total,
    entries: report.entries,
    workloads,
    leftAlone: unaskedFirst(report.leftAlone),
    problems,
    shortages: reportShortages(state, policy.compiled, relativeTo),
    warnings: report.pinsEveryPod ? reportBlindSpots(state, policy.compiled) : [],
    moves: reportMoves(state, policy, now)
      .filter(isInScope)
      .map((move) => moveStatusOf(move, relativeTo)),
    rebalancing: rebalancing ? { reason: rebalancing.reason, message: rebalancing.message, causes } : null,
  };
}

/** It has no workloads, and nothing is wrong with that, as with a default that waits for its first. */
export function isIdle({ problems }: PolicySummary): boolean {
  const isEmpty = ({ reason }: Problem): boolean => reason === 'NoWorkloads';
  return problems.some(isEmpty) && problems.every((one) => isEmpty(one) || one.harmless);
}

/** The policy with only the workloads that have a problem, or nothing if it has none. */
function troubleIn(policy: PolicySummary): PolicySummary[] {
  const problems = policy.problems.filter(({ harmless }) => !harmless);
  const named = new Set(problems.map(({ workload }) => workload));
  const workloads = policy.workloads.filter((workload) => named.has(describeWorkload(workload)));
  const leftAlone = policy.leftAlone.filter((workload) => named.has(describeWorkload(workload)));
  return problems.length > 0 && !isIdle(policy) ? [{ ...policy, problems, workloads, leftAlone }] : [];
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
