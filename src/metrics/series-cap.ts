/** Keeps one namespace's policies from flooding Prometheus. Those beyond the cap are reported as if they were one. */
import { MOVE_OUTCOMES, MOVE_PHASES } from '../api/move.js';
import { isClusterPolicy, oldestFirst, type PolicyRecord } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import { sum } from '../reports/counts.js';
import type { ClusterState } from '../state/cluster-state.js';
import { MultiMap } from '../state/multimap.js';
import type { Labels, SlicedGauge } from './sliced-gauge.js';

const MOST_SERIES_IN_A_NAMESPACE = 50_000;
// No Kubernetes object can have this name.
const OTHERS = '_others';

/** The label names of each metric that has a label `policy`. */
type Shapes = readonly (readonly string[])[];

/** The most that a policy can have. Those that it has now would change with its pods, and so would who is folded. */
function mostSeries(shapes: Shapes, entries: number, groups: number): number {
  const values: Record<string, number> = {
    entry: entries,
    // Pods may also be outside the groups.
    group: groups + 1,
    phase: MOVE_PHASES.length,
    outcome: MOVE_OUTCOMES.length,
  };
  return sum(shapes, (labels) => labels.reduce((product, label) => product * (values[label] ?? 1), 1));
}

export const FOLDED_GAUGE: SlicedGauge<[namespace: string, policies: number]> = {
  name: 'policies_folded',
  help: `Policies that are beyond their namespace's cap on series, and are added up as NAMESPACE/${OTHERS}.`,
  labelNames: ['workload_namespace'],
  seriesOf: ([namespace, policies]) => [[{ workload_namespace: namespace }, policies]],
};

export class SeriesCap {
  /** How many policies are folded, for each namespace that has any. */
  readonly foldedIn = new Map<string, number>();
  /** The label `policy` of each of those namespaces' sums. */
  readonly sums = new Set<string>();
  private readonly sumsByPolicy = new Map<string, string>();

  constructor(
    private readonly groups: ClusterState['groups'],
    policies: Iterable<PolicyRecord>,
    shapes: Shapes,
  ) {
    const byNamespace = new MultiMap<PolicyRecord>();
    for (const policy of policies) if (!isClusterPolicy(policy)) byNamespace.add(policy.namespace, policy);
    // The sums and `FOLDED_GAUGE` are within the cap too.
    const room = MOST_SERIES_IN_A_NAMESPACE - mostSeries(shapes, 1, groups.size + 1) - 1;
    for (const namespace of byNamespace.keys()) {
      const ranked = [...byNamespace.get(namespace)].sort(oldestFirst);
      let series = 0;
      const kept = ranked.findIndex(({ compiled }) => {
        series += mostSeries(shapes, compiled?.entries.length ?? 0, compiled?.groups.length ?? 0);
        return series > room;
      });
      if (kept < 0) continue;
      const label = keyOf({ namespace, name: OTHERS });
      this.foldedIn.set(namespace, ranked.length - kept);
      this.sums.add(label);
      for (const policy of ranked.slice(kept)) this.sumsByPolicy.set(keyOf(policy), label);
    }
  }

  /** The series to which this one is added. Undefined if it is shown as it is. */
  fold(labels: Labels): Labels | undefined {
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
  }
}
