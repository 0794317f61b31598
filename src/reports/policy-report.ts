import type { Counts, EntryStatus } from '../api/policy-status.js';
import type { ResourceSelector } from '../api/policy.js';
import type { Clock } from '../kube/clock.js';
import { inTurns } from '../kube/turns.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import { closeness, type Workload } from '../placement/selection.js';
import type { ClusterState } from '../state/cluster-state.js';
import { addCounts, reportWorkload, totalOf, type WorkloadReport } from './workload-report.js';

export interface PolicyReport {
  policy: PolicyRecord;
  /** Every workload that it selects, by name, whether or not another policy wins it. */
  selected: Workload[];
  /** Its selectors that select nothing. */
  unmatched: Set<ResourceSelector>;
  /** The workloads that it governs, by name. Empty if it is invalid. */
  workloads: WorkloadReport[];
  entries: readonly EntryStatus[];
  total: Counts;
}

function emptyReport(policy: PolicyRecord): PolicyReport {
  const entries = (policy.compiled?.entries ?? []).map(({ name }) => ({ name, ...totalOf([]) }));
  return {
    policy,
    selected: [],
    unmatched: new Set(policy.selectors),
    workloads: [],
    entries,
    total: totalOf([]),
  };
}

function addWorkload(state: ClusterState, report: PolicyReport, workload: Workload): void {
  const { policy, selected, unmatched, workloads, entries, total } = report;
  if (!state.resolver.keysFor(workload).includes(keyOf(policy))) return;
  selected.push(workload);
  for (const selector of unmatched) if (closeness(selector, workload) < Infinity) unmatched.delete(selector);
  if (!policy.compiled || !state.resolver.governs(policy, workload)) return;
  const added = reportWorkload(state, policy.compiled, workload);
  workloads.push(added);
  addCounts(total, added.status);
  entries.forEach((sum, entry) => addCounts(sum, added.status.entries[entry]));
}

export function reportPolicy(state: ClusterState, policy: PolicyRecord): PolicyReport {
  const report = emptyReport(policy);
  for (const workload of state.resolver.candidatesFor(policy)) addWorkload(state, report, workload);
  return report;
}

/** For a server, which must go on answering. Each workload is counted at a moment of its own. */
export async function reportPolicyInTurns(
  state: ClusterState,
  clock: Clock,
  policy: PolicyRecord,
): Promise<PolicyReport> {
  const report = emptyReport(policy);
  await inTurns(clock, state.resolver.candidatesFor(policy), (workload) =>
    addWorkload(state, report, workload),
  );
  return report;
}
