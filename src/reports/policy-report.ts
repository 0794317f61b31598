import type { Counts, EntryStatus } from '../api/policy-status.js';
import type { ResourceSelector } from '../api/policy.js';
import type { Clock } from '../kube/clock.js';
import { inTurns } from '../kube/turns.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import { closeness, type Workload } from '../placement/selection.js';
import type { ClusterState } from '../state/cluster-state.js';
import {
  addCounts,
  reportWorkload,
  totalOf,
  type WorkloadReport,
  type WorkloadSummary,
} from './workload-report.js';

export interface PolicyReport {
  policy: PolicyRecord;
  /** Every workload that it selects, by name, whether or not another policy wins it. */
  selected: Workload[];
  /** Its selectors that select nothing. */
  unmatched: Set<ResourceSelector>;
  /** The workloads that it governs, by name. Empty if it is invalid. */
  summaries: WorkloadSummary[];
  /** The same workloads in full, or as many of them as were asked for. */
  workloads: WorkloadReport[];
  entries: readonly EntryStatus[];
  total: Counts;
}

function emptyReport(policy: PolicyRecord): PolicyReport {
  const entries = (policy.compiled?.entries ?? []).map(({ name }) => ({ name, ...totalOf([]) }));
  const unmatched = new Set(policy.selectors);
  return { policy, selected: [], unmatched, summaries: [], workloads: [], entries, total: totalOf([]) };
}

/** Returns the workload's full report, if the policy governs it. */
function addWorkload(
  state: ClusterState,
  report: PolicyReport,
  workload: Workload,
): WorkloadReport | undefined {
  const { policy, selected, unmatched, summaries, entries, total } = report;
  if (!state.resolver.keysFor(workload).includes(keyOf(policy))) return undefined;
  selected.push(workload);
  for (const selector of unmatched) if (closeness(selector, workload) < Infinity) unmatched.delete(selector);
  if (!policy.compiled || !state.resolver.governs(policy, workload)) return undefined;
  const added = reportWorkload(state, policy.compiled, workload);
  summaries.push(added.summary);
  addCounts(total, added.status);
  entries.forEach((sum, entry) => addCounts(sum, added.status.entries[entry]));
  return added;
}

export function reportPolicy(state: ClusterState, policy: PolicyRecord): PolicyReport {
  const report = emptyReport(policy);
  const workloads = state.resolver
    .candidatesFor(policy)
    .flatMap((one) => addWorkload(state, report, one) ?? []);
  return { ...report, workloads };
}

/**
 * For a server, which must go on answering and stay small. Each workload is counted at a moment of its own, and at most
 * `inFull` are kept in full, the unbalanced first.
 */
export async function reportPolicyInTurns(
  state: ClusterState,
  clock: Clock,
  policy: PolicyRecord,
  inFull: number,
): Promise<PolicyReport> {
  const report = emptyReport(policy);
  const [unbalanced, balanced]: [WorkloadReport[], WorkloadReport[]] = [[], []];
  await inTurns(clock, state.resolver.candidatesFor(policy), (workload) => {
    const added = addWorkload(state, report, workload);
    const kept = added?.summary.balanced ? balanced : unbalanced;
    if (added && kept.length < inFull) kept.push(added);
  });
  return { ...report, workloads: [...unbalanced, ...balanced].slice(0, inFull) };
}
