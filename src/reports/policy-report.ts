import type { Counts, EntryStatus } from '../api/policy-status.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { Workload } from '../placement/selection.js';
import type { ClusterState } from '../state/cluster-state.js';
import { reportWorkload, totalOf, type WorkloadReport } from './workload-report.js';

export interface PolicyReport {
  policy: PolicyRecord;
  /** Every workload that it selects, by name, whether or not another policy wins it. */
  selected: readonly Workload[];
  /** The workloads that it governs, by name. Empty if it is invalid. */
  workloads: readonly WorkloadReport[];
  entries: readonly EntryStatus[];
  total: Counts;
}

export function reportPolicy(state: ClusterState, policy: PolicyRecord): PolicyReport {
  const { compiled } = policy;
  const selected = state.resolver.selectedBy(policy);
  const workloads = selected.flatMap((workload) =>
    compiled && state.resolver.governs(policy, workload) ? [reportWorkload(state, compiled, workload)] : [],
  );
  const entries = (compiled?.entries ?? []).map(({ name }, entry) => ({
    name,
    ...totalOf(workloads.flatMap(({ status }) => status.entries[entry] ?? [])),
  }));
  return { policy, selected, workloads, entries, total: totalOf(workloads.map(({ status }) => status)) };
}
