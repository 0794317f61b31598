import type { Counts, EntryStatus } from '../api/policy-status.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import type { ClusterState } from '../state/cluster-state.js';
import { compareText } from '../kube/text.js';
import type { Workload } from '../placement/selection.js';
import { nameOf, reportWorkload, totalOf, type WorkloadReport } from './workload-report.js';

export interface PolicyReport {
  policy: PolicyRecord;
  /** Every workload that it selects, by name, whether or not another policy wins it. */
  selected: readonly Workload[];
  /** The workloads that it governs, by name. Empty if it is invalid. */
  workloads: readonly WorkloadReport[];
  entries: readonly EntryStatus[];
  total: Counts;
}

export function selectedBy(state: ClusterState, policy: PolicyRecord): Workload[] {
  const key = keyOf(policy);
  return state.workloads
    .in(policy.namespace)
    .filter((workload) => state.resolver.keysFor(workload).includes(key))
    .sort((a, b) => compareText(nameOf(a), nameOf(b)));
}

export function reportPolicy(state: ClusterState, policy: PolicyRecord): PolicyReport {
  const key = keyOf(policy);
  const { compiled } = policy;
  const selected = selectedBy(state, policy);
  const workloads = selected.flatMap((workload) =>
    compiled && state.resolver.keysFor(workload)[0] === key
      ? [reportWorkload(state, compiled, workload)]
      : [],
  );
  const entries = (compiled?.entries ?? []).map(({ name }, entry) => ({
    name,
    ...totalOf(workloads.flatMap(({ status }) => status.entries[entry] ?? [])),
  }));
  return { policy, selected, workloads, entries, total: totalOf(workloads.map(({ status }) => status)) };
}
