/** Adds up what pods request in each node group, and what their policies would have them request there. */
import { type Sized, withoutValues, withValues } from '../objects/container-values.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { type PodRecord, revisionUidOf } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import type { CompiledPolicy, Values } from '../seats/compiled-policy.js';
import type { Resources } from '../seats/fit.js';
import { groupOfPod } from '../split/occupancy.js';
import type { ClusterState } from '../state/cluster-state.js';
import { addTo } from '../state/counter.js';
import { belongsToNode } from '../workloads/kinds.js';
import { groupOfNode, namedGroupsIn, type Pricing, pricingIn } from './cost.js';
import { sum } from './counts.js';
import type { WorkloadReport } from './workload-report.js';

export const MEASURES = ['pods', 'cpu', 'memory'] as const;
/** As it is; by the weights alone; and by the seats, which floors, maximums and the workloads' own constraints shape. */
export const BASES = ['requested', 'weighted', 'planned'] as const;

export type Measure = (typeof MEASURES)[number];
export type Basis = (typeof BASES)[number];

/** CPU in millicores, memory in bytes. */
export type Amounts = Record<Measure, number>;

export interface UsageCell extends Record<Basis, Amounts> {
  namespace: string;
  /** Empty for pods without a policy, which stay where they are, and so have the same amounts on every basis. */
  policy: string;
  /** Empty for nodes outside the policy's groups or, without a policy, outside every group. */
  group: string;
  /** The workloads that have all of their running pods here. */
  wholeWorkloads: number;
  /** Undefined if the group has no `cost`. */
  costOf: Pricing | undefined;
}

/** What a workload would request under other weights. */
export interface Footprint extends Pick<WorkloadReport, 'workload' | 'compiled' | 'sizes'> {
  policy: PolicyRecord;
  /** For each entry, its average pod there, and the part of its pods that falls to each of the entry's groups. */
  entries: { pod: Amounts; parts: Map<string, number> }[];
}

export const noAmounts = (): Amounts => ({ pods: 0, cpu: 0, memory: 0 });

export function addAmounts(total: Amounts, more: Resources, times = 1): Amounts {
  for (const measure of MEASURES) total[measure] += (more[measure] ?? 0) * times;
  return total;
}

/** Each size of pod, and how many have it. */
type Sizes = [size: Sized, pods: number][];

/**
 * A workload's pods without any entry's values. They tell their size better than the template does, to which admission
 * adds defaults and sidecars.
 */
function sizesOf(
  pods: readonly PodRecord[],
  { containers }: CompiledPolicy,
  template: Sized | undefined,
): Sizes {
  if (pods.length === 0) return template ? [[template, 1]] : [];
  const asWritten = pods.filter(({ proposal }) => !proposal?.values);
  const counts = new Map<Sized, number>();
  for (const { requirements } of asWritten.length > 0 ? asWritten : pods) addTo(counts, requirements, 1);
  if (asWritten.length > 0 || !template) return [...counts];
  return [...counts].map(([size, count]) => [withoutValues(size, containers, template), count]);
}

function averageOf(sizes: Sizes, values: Values | undefined): Amounts {
  const total = noAmounts();
  for (const [size, count] of sizes)
    addAmounts(total, (values ? withValues(size, values.containers) : size).requests, count);
  return addAmounts(noAmounts(), total, 1 / (sum(sizes, ([, count]) => count) || 1));
}

export class UsageCounter {
  private readonly byKey = new Map<string, UsageCell>();
  /** The UIDs of the revisions that `addWorkload` has counted. */
  private readonly counted = new Set<string>();
  private readonly namedGroups: readonly string[];

  constructor(private readonly state: ClusterState) {
    this.namedGroups = namedGroupsIn(state);
  }

  get cells(): UsageCell[] {
    return [...this.byKey.values()];
  }

  addWorkload(policy: PolicyRecord, report: WorkloadReport): Footprint {
    const { state } = this;
    const { workload, status, sizes, distributions, released, compiled } = report;
    const groupNames = compiled.groups.map(({ name }) => name);
    const cellOf = (group = ''): UsageCell => this.cell(workload.namespace, keyOf(policy), group, groupNames);
    for (const { uid } of state.workloads.revisionsOf(workload)) this.counted.add(uid);
    // So that rows come in the policy's order.
    for (const name of groupNames) cellOf(name);
    const pods = [...distributions.flatMap((one) => one.pods), ...released];
    const podsByGroup = new Map<string | undefined, number>();
    for (const pod of pods.filter(({ node }) => node)) {
      const group = groupOfPod(state, compiled, pod)?.name;
      addTo(podsByGroup, group, 1);
      addAmounts(cellOf(group).requested, pod.requirements.requests);
    }
    if (podsByGroup.size === 1) cellOf([...podsByGroup.keys()][0]).wholeWorkloads++;

    const podSizes = sizesOf(pods, compiled, state.workloads.recordOf(workload)?.template);
    const weights = policy.compiled?.entries.map(({ weight }) => weight) ?? [];
    const totalWeight = sum(weights, (weight) => weight);
    const entries = compiled.entries.map(({ groups, values }, entry) => {
      const pod = averageOf(podSizes, values);
      const inEntry = sum(groups, (group) => podsByGroup.get(group) ?? 0);
      // The share of an entry may fall to its groups in any way, so it is taken to fall as it has.
      const parts = new Map(
        groups.map((group) => [
          group,
          inEntry > 0 ? (podsByGroup.get(group) ?? 0) / inEntry : 1 / groups.length,
        ]),
      );
      for (const [group, part] of parts) {
        const { weighted, planned } = cellOf(group);
        addAmounts(weighted, pod, (part * status.replicas * (weights[entry] ?? 0)) / totalWeight);
        addAmounts(planned, pod, part * (status.entries[entry]?.desired ?? 0));
      }
      return { pod, parts };
    });
    return { policy, workload, compiled, sizes, entries };
  }

  /** Counts a pod unless it was counted with its workload, so the workloads must be added first. */
  addPod(pod: PodRecord): void {
    const { node, life, owner, namespace, requirements } = pod;
    if (!node || life !== 'active' || belongsToNode(owner)) return;
    const revision = revisionUidOf(pod);
    if (revision && this.counted.has(revision)) return;
    const group = groupOfNode(this.state, this.namedGroups, node);
    addAmounts(this.cell(namespace, '', group, this.namedGroups).requested, requirements.requests);
  }

  /** `rivals` are the groups in which its pods could run instead. */
  private cell(namespace: string, policy: string, group: string, rivals: readonly string[]): UsageCell {
    const key = `${namespace} ${policy} ${group}`;
    let cell = this.byKey.get(key);
    if (!cell) {
      const requested = noAmounts();
      const [weighted, planned] = policy ? [noAmounts(), noAmounts()] : [requested, requested];
      const costOf = pricingIn(this.state, group, rivals);
      cell = { namespace, policy, group, wholeWorkloads: 0, requested, weighted, planned, costOf };
      this.byKey.set(key, cell);
    }
    return cell;
  }
}
