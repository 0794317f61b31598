/** Adds up what pods request in each node group, and what their policies would have them request there. */
import type { PolicyRecord } from '../objects/custom-resources.js';
import { type PodRecord, revisionUidOf } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import type { GroupRef } from '../seats/compiled-policy.js';
import type { Resources } from '../seats/fit.js';
import { groupOfPod } from '../split/occupancy.js';
import type { ClusterState } from '../state/cluster-state.js';
import { addTo } from '../state/counter.js';
import { belongsToNode } from '../workloads/kinds.js';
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
  /** Empty for pods without a policy, which have only `requested`. */
  policy: string;
  /** Empty for nodes outside the policy's groups or, without a policy, outside every group. */
  group: string;
}

export const noAmounts = (): Amounts => ({ pods: 0, cpu: 0, memory: 0 });

export function addAmounts(total: Amounts, more: Resources, times = 1): Amounts {
  for (const measure of MEASURES) total[measure] += (more[measure] ?? 0) * times;
  return total;
}

export class UsageCounter {
  private readonly byKey = new Map<string, UsageCell>();
  /** The UIDs of the revisions that `addWorkload` has counted. */
  private readonly counted = new Set<string>();
  private readonly namedGroups: readonly string[];

  constructor(private readonly state: ClusterState) {
    const groups = state.policies.values().flatMap(({ compiled }) => compiled?.groups ?? []);
    this.namedGroups = [...new Set(groups.map(({ name }) => name))];
  }

  get cells(): UsageCell[] {
    return [...this.byKey.values()];
  }

  addWorkload(
    policy: PolicyRecord,
    { workload, status, distributions, released, compiled }: WorkloadReport,
  ): void {
    const { state } = this;
    const cellOf = (group: GroupRef | undefined): UsageCell =>
      this.cell(workload.namespace, keyOf(policy), group?.name ?? '');
    for (const { uid } of state.workloads.revisionsOf(workload)) this.counted.add(uid);
    // So that rows come in the policy's order.
    compiled.groups.forEach(cellOf);
    const pods = [...distributions.flatMap((one) => one.pods), ...released];
    const [all, podsByGroup] = [noAmounts(), new Map<GroupRef | undefined, number>()];
    for (const pod of pods) {
      addAmounts(all, pod.requirements.requests);
      if (!pod.node) continue;
      const group = groupOfPod(state, compiled, pod);
      addTo(podsByGroup, group, 1);
      addAmounts(cellOf(group).requested, pod.requirements.requests);
    }
    // The pods tell their size better than the template does, to which admission adds defaults and sidecars.
    const [size, count] =
      pods.length > 0 ? [all, pods.length] : [state.workloads.recordOf(workload)?.template.requests ?? {}, 1];
    const weights = policy.compiled?.entries.map(({ weight }) => weight) ?? [];
    const totalWeight = sum(weights, (weight) => weight);
    status.entries.forEach(({ desired }, entry) => {
      const pool = compiled.groupsOf(entry);
      const inPool = sum(pool, (group) => podsByGroup.get(group) ?? 0);
      for (const group of pool) {
        // A pooled entry's share may fall to its groups in any way, so it is taken to fall as it has.
        const part = (inPool > 0 ? (podsByGroup.get(group) ?? 0) / inPool : 1 / pool.length) / count;
        const { weighted, planned } = cellOf(group);
        addAmounts(weighted, size, (part * status.replicas * (weights[entry] ?? 0)) / totalWeight);
        addAmounts(planned, size, part * desired);
      }
    });
  }

  /** Counts a pod unless it was counted with its workload, so the workloads must be added first. */
  addPod(pod: PodRecord): void {
    const { node, life, owner, namespace, requirements } = pod;
    if (!node || life !== 'active' || belongsToNode(owner)) return;
    const revision = revisionUidOf(pod);
    if (revision && this.counted.has(revision)) return;
    const groups = this.state.membership.groupsOf(node) ?? [];
    const group = (groups.length > 1 && this.namedGroups.find((name) => groups.includes(name))) || groups[0];
    addAmounts(this.cell(namespace, '', group ?? '').requested, requirements.requests);
  }

  private cell(namespace: string, policy: string, group: string): UsageCell {
    const key = `${namespace} ${policy} ${group}`;
    let cell = this.byKey.get(key);
    if (!cell) {
      cell = {
        namespace,
        policy,
        group,
        requested: noAmounts(),
        weighted: noAmounts(),
        planned: noAmounts(),
      };
      this.byKey.set(key, cell);
    }
    return cell;
  }
}
