import type { Counts, EntryStatus, LeftAlone } from '../api/policy-status.js';
import type { ResourceSelector } from '../api/policy.js';
import type { Clock } from '../kube/clock.js';
import { inTurns } from '../kube/turns.js';
import { isClusterPolicy, type PolicyRecord, workloadNameIn } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import { closeness, type Workload } from '../seats/selection.js';
import type { ClusterState } from '../state/cluster-state.js';
import { adapterFor } from '../workloads/kinds.js';
import { addCounts, totalOf } from './counts.js';
import { whyLeftAlone } from './left-alone.js';
import { reportWorkload, type WorkloadReport, type WorkloadSummary } from './workload-report.js';

export interface PolicyReport {
  policy: PolicyRecord;
  /** Every workload that it selects, by name, whether or not another policy wins it. */
  selected: Workload[];
  /** Those of them that another policy wins, or that a cluster policy does not place. */
  leftAlone: LeftAlone[];
  /** Its selectors that select nothing. */
  unmatched: Set<ResourceSelector>;
  /** The workloads that it governs, by name. Empty if it is invalid. */
  summaries: WorkloadSummary[];
  /** The same workloads in full, or as many of them as were asked for. */
  workloads: WorkloadReport[];
  entries: readonly EntryStatus[];
  total: Counts;
}

/** Whether none of the policy's pods is left to the extender. */
export function pinsEveryPod({ policy, summaries }: PolicyReport): boolean {
  return (
    policy.inject === 'NodeAffinity' || (summaries.length > 0 && summaries.every(({ pinning }) => pinning))
  );
}

function emptyReport(policy: PolicyRecord): PolicyReport {
  const entries = (policy.compiled?.entries ?? []).map(({ name }) => ({ name, ...totalOf([]) }));
  const unmatched = new Set(policy.selectors);
  return {
    policy,
    selected: [],
    leftAlone: [],
    unmatched,
    summaries: [],
    workloads: [],
    entries,
    total: totalOf([]),
  };
}

/** Returns the workload's full report, if the policy governs it. */
function addWorkload(
  state: ClusterState,
  report: PolicyReport,
  workload: Workload,
): WorkloadReport | undefined {
  const { policy, selected, leftAlone, unmatched, summaries, entries, total } = report;
  if (!state.resolver.keysFor(workload).includes(keyOf(policy))) return undefined;
  selected.push(workload);
  for (const selector of unmatched) if (closeness(selector, workload) < Infinity) unmatched.delete(selector);
  // Jobs that have ended stay in a cluster by the thousand.
  if (adapterFor(workload)?.runsToCompletion && state.workloads.get(workload.uid)?.replicas === 0)
    return undefined;
  const why = whyLeftAlone(state, policy, workload);
  if (why) return void leftAlone.push({ ...workloadNameIn(policy, workload), ...why });
  const added = reportWorkload(state, policy, workload);
  if (!added) return undefined;
  summaries.push(added.summary);
  addCounts(total, added.status);
  entries.forEach((sum, entry) => addCounts(sum, added.status.entries[entry]));
  return added;
}

/** With a namespace, only its workloads are counted. */
export function reportPolicy(state: ClusterState, policy: PolicyRecord, namespace?: string): PolicyReport {
  const report = emptyReport(policy);
  // A selector may match in another namespace.
  if (namespace !== undefined && isClusterPolicy(policy)) report.unmatched.clear();
  const workloads = [...state.resolver.candidatesFor(policy)]
    .filter((one) => namespace === undefined || one.namespace === namespace)
    .flatMap((one) => addWorkload(state, report, one) ?? []);
  return { ...report, workloads };
}

/**
 * For a server, which must go on answering and stay small. Each workload is counted at a moment of its own, and at most
 * `inFull` are kept in full, the unbalanced first. `onWorkload` sees them all.
 */
export async function reportPolicyInTurns(
  state: ClusterState,
  clock: Clock,
  policy: PolicyRecord,
  inFull: number,
  onWorkload?: (added: WorkloadReport) => void,
): Promise<PolicyReport> {
  const report = emptyReport(policy);
  const [unbalanced, balanced]: [WorkloadReport[], WorkloadReport[]] = [[], []];
  await inTurns(clock, state.resolver.candidatesFor(policy), (workload) => {
    const added = addWorkload(state, report, workload);
    if (!added) return;
    onWorkload?.(added);
    const kept = added.summary.balanced ? balanced : unbalanced;
    if (kept.length < inFull) kept.push(added);
  });
  return { ...report, workloads: [...unbalanced, ...balanced].slice(0, inFull) };
}
