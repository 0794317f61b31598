import type { Counts, EntryStatus } from '../api/policy-status.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import type { View } from '../state/cluster-state.js';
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

export function selectedBy(view: View, policy: PolicyRecord): Workload[] {
  const key = keyOf(policy);
  return view.workloads
    .in(policy.namespace)
    .filter((workload) => view.selections.keysFor(workload).includes(key))
    .sort((a, b) => compareText(nameOf(a), nameOf(b)));
}

export function reportPolicy(view: View, policy: PolicyRecord): PolicyReport {
  const key = keyOf(policy);
  const { layout } = policy;
  const selected = selectedBy(view, policy);
  const workloads = selected.flatMap((workload) =>
    layout && view.selections.keysFor(workload)[0] === key ? [reportWorkload(view, layout, workload)] : [],
  );
  const entries = (layout?.entries ?? []).map(({ name }, entry) => ({
    name,
    ...totalOf(workloads.flatMap(({ status }) => status.entries[entry] ?? [])),
  }));
  return { policy, selected, workloads, entries, total: totalOf(workloads.map(({ status }) => status)) };
}
