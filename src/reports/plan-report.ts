/** What a policy would do: its split at chosen sizes, and how far today's pods are from it. */
import type { ContainerValues } from '../api/containers.js';
import type { PodOverrides } from '../api/pod-overrides.js';
import type { LeftAlone, WorkloadStatus } from '../api/policy-status.js';
import { holdOf } from '../moves/holds.js';
import { methodOf } from '../moves/method.js';
import { isMovable, Transfers } from '../moves/misplaced.js';
import { type GroupRecord, isClusterPolicy, type PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { word } from '../reasons/reason.js';
import type { NodeTerm } from '../seats/fit.js';
import { HOSTNAME, pinnedAffinity } from '../seats/pins.js';
import { placingOf } from '../seats/placing.js';
import type { Distribution } from '../split/distribution.js';
import { entryOf } from '../split/occupancy.js';
import { pinsOfEntry } from '../split/pod-forms.js';
import type { ClusterState } from '../state/cluster-state.js';
import { sum } from './counts.js';
import { unaskedFirst } from './left-alone.js';
import { type CheckedProblem, checkPolicy, type Subject } from './plan-check.js';
import { PolicyReport } from './policy-report.js';
import type { WorkloadReport } from './workload-report.js';

export interface PlannedMove {
  /** Null for pods outside every entry. */
  from: string | null;
  to: string;
  pods: number;
}

/** What a pod that is sent to these groups of an entry would be given. */
export interface PlannedPin {
  entry: string;
  nodeGroups: readonly string[];
  nodeSelectorTerms: NodeTerm[];
  podOverrides: PodOverrides;
  containers: readonly ContainerValues[];
}

export interface PolicyPlan {
  /** Empty for a cluster policy. */
  namespace: string;
  name: string;
  entries: string[];
  splits: { replicas: number; shares: readonly number[]; waiting: number }[];
  rebalance: boolean;
  /** What rebalancing would do to today's pods, given room. Null without `rebalance`, or without a cluster to compare with. */
  moving: { pods: number; workloads: number; maxConcurrent: number; hold: string | null } | null;
  inject: string | null;
  /** For the first selected workload, or under a cluster policy for one without affinity. Empty unless its pods are pinned. */
  pins: PlannedPin[];
  /** Empty when there is no cluster to compare with. */
  workloads: (WorkloadStatus & { moves: PlannedMove[] })[];
  leftAlone: LeftAlone[];
  problems: CheckedProblem[];
}

function plannedMoves(
  state: ClusterState,
  { compiled, distributions, released }: WorkloadReport,
  now: number,
  mayMove: (pod: PodRecord, distribution: Distribution) => boolean = () => true,
): PlannedMove[] {
  const { entries } = compiled;
  const begun = released.flatMap((pod) => {
    const to = compiled.firstOf(pod.release?.surge?.nodeGroupNames ?? [])?.entry;
    return to === undefined ? [] : { from: entryOf(state, compiled, pod), to };
  });
  const planned = distributions.flatMap((one) => {
    const series = new Transfers(one, now);
    const missing = Math.max(one.revision.owner.replicas - one.bound.length, 0);
    for (const { to } of begun.slice(0, missing)) series.expect(to);
    return [...series.choose((pod) => mayMove(pod, one) || undefined)];
  });
  const moves = new Map<string, PlannedMove>();
  for (const { from, to } of [...begun, ...planned]) {
    const key = `${from} ${to}`;
    const pods = (moves.get(key)?.pods ?? 0) + 1;
    moves.set(key, { from: entries[from]?.name ?? null, to: entries[to]?.name ?? '', pods });
  }
  return [...moves.keys()].sort().flatMap((key) => moves.get(key) ?? []);
}

function movingUnder(
  { state, policy }: PolicyReport,
  workloads: readonly WorkloadReport[],
  now: number,
): PolicyPlan['moving'] {
  const { rebalance } = policy;
  if (!rebalance) return null;
  const mayMove = (pod: PodRecord, distribution: Distribution): boolean =>
    isMovable(pod, now) && !('code' in methodOf(distribution, rebalance));
  const counts = workloads
    .map((one) => sum(plannedMoves(state, one, now, mayMove), ({ pods }) => pods))
    .filter(Boolean);
  const hold = holdOf(policy, now);
  const { maxConcurrent } = rebalance;
  return {
    pods: sum(counts, (pods) => pods),
    workloads: counts.length,
    maxConcurrent,
    hold: hold ? word(hold) : null,
  };
}

function plannedPins({ state, policy, selected }: PolicyReport): PlannedPin[] {
  const workload = isClusterPolicy(policy) ? undefined : selected[0];
  const [revision] = workload ? state.workloads.revisionsOf(workload) : [];
  if (placingOf(policy.inject, revision?.owner.template) !== 'Pinned') return [];
  // A proposed Deployment's template is newer than that of its ReplicaSets.
  const own = (state.workloads.get(workload?.uid) ?? revision?.owner)?.template.affinity;
  return (policy.compiled?.entries ?? []).flatMap((entry) =>
    pinsOfEntry(state, entry, Boolean(own?.length)).map((pin) => ({
      entry: entry.name,
      nodeGroups: pin.groups,
      nodeSelectorTerms: pinnedAffinity(own, pin),
      podOverrides: pin.overrides,
      containers: pin.values?.containers ?? [],
    })),
  );
}

function hostnameProblems(state: ClusterState, pins: readonly PlannedPin[]): CheckedProblem[] {
  return [...new Set(pins.flatMap(({ nodeGroups }) => nodeGroups))]
    .filter((group) => state.groups.get(group)?.spec.nodes?.length)
    .map((group) => ({
      condition: 'GroupsReady',
      reason: 'PinnedByHostname',
      message: `node group ${group} lists nodes, so its pods are pinned by ${HOSTNAME}, and Karpenter adds no node for them`,
      failsCheck: false,
    }));
}

export interface PlanQuery {
  sizes: readonly number[];
  /** What the state holds nothing of, although the cluster does. Without nodes, no comparison is made. */
  unknown: readonly Subject[];
  /** The node groups as they were before the proposal, if there is one. */
  groupsBefore?: readonly GroupRecord[];
  /** Undefined for every namespace. */
  namespace: string | undefined;
  now: number;
}

export function planPolicy(
  state: ClusterState,
  policy: PolicyRecord,
  { sizes, unknown, groupsBefore = [], now, ...scope }: PlanQuery,
): PolicyPlan {
  const { namespace, name, compiled, selectors } = policy;
  const report = new PolicyReport(state, policy);
  const workloads = report.count(isClusterPolicy(policy) ? scope.namespace : undefined);
  // Exact ties are broken by the workload's name, so use a real one if there is any.
  const named = selectors.find((selector) => selector.name)?.name ?? name;
  const seats = compiled?.seatsFor(report.selected[0] ?? { namespace, name: named });
  const pins = plannedPins(report);
  const isCompared = compiled && !unknown.includes('nodes');
  return {
    namespace,
    name,
    entries: compiled?.entries.map((entry) => entry.name) ?? [],
    splits: sizes.map((replicas) => {
      const shares = seats?.split(replicas) ?? [];
      return { replicas, shares, waiting: replicas - sum(shares, (share) => share) };
    }),
    rebalance: policy.rebalance !== undefined,
    moving: isCompared ? movingUnder(report, workloads, now) : null,
    inject: policy.inject ?? null,
    pins,
    workloads: isCompared
      ? workloads.map((one) => ({ ...one.status, moves: plannedMoves(state, one, now) }))
      : [],
    leftAlone: unaskedFirst(report.leftAlone),
    problems: [...checkPolicy(report, workloads, unknown, groupsBefore), ...hostnameProblems(state, pins)],
  };
}
