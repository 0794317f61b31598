/** Keeps one namespace's policies from flooding Prometheus. Those beyond the cap are reported as if they were one. */
import { MOVE_PHASES } from '../api/move.js';
import { oldestFirst, type PolicyRecord } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import type { ClusterState } from '../state/cluster-state.js';
import { ENTRY_TABLE, POLICY_TABLE } from './policy-metrics.js';
import type { Labels, Table } from './table.js';
import { USAGE_TABLE } from './usage-metrics.js';

const MOST_SERIES_IN_A_NAMESPACE = 50_000;
// No Kubernetes object can have this name.
const OTHERS = '_others';

/** The most that a policy can have. Those that it has now would change with its pods, and so would who is folded. */
function mostSeries(counters: number, entries: number, groups: number): number {
  const fixed = counters + POLICY_TABLE.metrics.length + MOVE_PHASES.length;
  // Pods may also be outside the groups.
  return fixed + entries * ENTRY_TABLE.metrics.length + (groups + 1) * USAGE_TABLE.metrics.length;
}

export const FOLDED_TABLE: Table<[namespace: string, policies: number]> = {
  labelsOf: ([namespace]) => ({ workload_namespace: namespace }),
  metrics: [
    [
      'policies_folded',
      `Policies that are beyond their namespace's cap on series, and are added up as NAMESPACE/${OTHERS}.`,
      ([, policies]) => policies,
    ],
  ],
};

export class SeriesCap {
  /** How many policies are folded, for each namespace that has any. */
  readonly foldedIn = new Map<string, number>();
  /** The label `policy` of each of those namespaces' sums. */
  readonly sums = new Set<string>();
  private readonly sumsByPolicy = new Map<string, string>();

  /** `counters` is how many series of counters each policy can have. */
  constructor(
    private readonly groups: ClusterState['groups'],
    private readonly counters: number,
  ) {}

  /** Folds the newest of a namespace's policies, as many as it takes. */
  apply(namespace: string, policies: readonly PolicyRecord[]): void {
    // The sums and `policies_folded` are within the cap too.
    let series = mostSeries(this.counters, 1, this.groups.size + 1) + 1;
    const folded = policies.toSorted(oldestFirst).filter(({ compiled }) => {
      series += mostSeries(this.counters, compiled?.entries.length ?? 0, compiled?.groups.length ?? 0);
      return series > MOST_SERIES_IN_A_NAMESPACE;
    });
    if (folded.length === 0) return;
    const label = keyOf({ namespace, name: OTHERS });
    this.foldedIn.set(namespace, folded.length);
    this.sums.add(label);
    for (const policy of folded) this.sumsByPolicy.set(keyOf(policy), label);
  }

  /** The series to which this one is added. Undefined if it is shown as it is. */
  readonly fold = (labels: Labels): Labels | undefined => {
    const { policy = '', entry, group } = labels;
    const label = this.sumsByPolicy.get(policy);
    if (!label) return undefined;
    // A policy may make up any number of entries and of groups that do not exist.
    return {
      ...labels,
      policy: label,
      ...(entry && { entry: OTHERS }),
      ...(group && !this.groups.get(group) && { group: OTHERS }),
    };
  };
}
