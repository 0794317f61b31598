/** A need to know whether a node group can get a node for some shape. Probes answer it. */
import type { Shape } from '../api/node-group.js';
import type { Selector } from '../api/selector.js';
import { type PolicyRecord, RETRY_AFTER_SECONDS } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { asksAtLeast } from '../seats/shape.js';
import { shapeOfReplacement } from '../split/pod-forms.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Revision } from '../state/workload-index.js';
import type { Workload } from '../seats/selection.js';

// An autoscaler needs some time to take up a pod, and Cluster Autoscaler gives a node 15 minutes to come.
const SHORTEST_WAIT_MS = 30_000;
const LONGEST_WAIT_MS = 15 * 60_000;
// A group is shared, so no policy may ask for more.
const LONGEST_RETRY_MS = 60 * 60_000;

// Each is compared with every other. The rest get their turn as these are met.
const MOST_DEMANDS = 50;

export interface Demand {
  group: string;
  shape: Shape;
  /** How long a probe waits for a node. */
  waitMs: number;
  /** How long after one that got none the next is sent. */
  retryMs: number;
  /** The node must have none of these pods. */
  awayFrom?: { namespace: string; selector: Selector };
}

/** How long a pod waits for a node that is asked for on the policy's behalf. */
export function nodeWaitMs(pinnedWaitMs: number): number {
  return Math.min(Math.max(pinnedWaitMs, SHORTEST_WAIT_MS), LONGEST_WAIT_MS);
}

/** As patient as the most patient of the policies, and as eager to ask again as the most eager. */
export function demandOf(group: string, shape: Shape, policies: readonly PolicyRecord[]): Demand {
  const retries = policies.map(({ rebalance }) => rebalance?.retryAfterMs ?? RETRY_AFTER_SECONDS * 1000);
  return {
    group,
    shape,
    waitMs: nodeWaitMs(Math.max(...policies.map(({ compiled }) => compiled?.pinnedWaitMs ?? 0))),
    retryMs: Math.min(...retries, LONGEST_RETRY_MS),
  };
}

/** The pods of a revision's workload, as a demand's `awayFrom`. */
export function siblingsOf({ workloads }: ClusterState, { workload, owner }: Revision): Demand['awayFrom'] {
  const { namespace, selector } = workloads.get(workload.uid) ?? owner;
  return selector && { namespace, selector };
}

/** For each group, one for each shape, the smallest first. */
export function distinctByGroup(demands: readonly Demand[]): Map<string, Demand[]> {
  const groups = new Map<string, Map<string, Demand>>();
  for (const demand of demands) {
    const shapes = groups.get(demand.group) ?? new Map<string, Demand>();
    const key = JSON.stringify(demand.shape);
    const known = shapes.get(key) ?? demand;
    const [waitMs, retryMs] = [
      Math.max(known.waitMs, demand.waitMs),
      Math.min(known.retryMs, demand.retryMs),
    ];
    groups.set(demand.group, shapes.set(key, { ...known, waitMs, retryMs }));
  }
  const bySize = (a: Demand, b: Demand): number => (a.shape.requests.cpu ?? 0) - (b.shape.requests.cpu ?? 0);
  return new Map(
    [...groups].map(([group, shapes]) => [group, [...shapes.values()].sort(bySize).slice(0, MOST_DEMANDS)]),
  );
}

function hasPodLike(state: ClusterState, workload: Workload, group: string, shape: Shape): boolean {
  return state.workloads.revisionsOf(workload).some((revision) => {
    const kindOf = (pod: PodRecord): object => (pod.claims.length > 0 ? pod : pod.requirements);
    const kinds = new Map([...state.podIndex.byOwner.get(revision.uid)].map((pod) => [kindOf(pod), pod]));
    return [...kinds.values()].some((pod) =>
      asksAtLeast(shapeOfReplacement(state, revision, pod, group), shape),
    );
  });
}

/** The demand of the policies that a shortage concerns. Undefined if none has a pod of that shape any more. */
export function standingDemand(state: ClusterState, group: string, shape: Shape): Demand | undefined {
  const { resolver } = state;
  const isConcerned = (policy: PolicyRecord): boolean =>
    policy.compiled?.firstOf([group]) !== undefined &&
    [...resolver.candidatesFor(policy)].some(
      (one) => resolver.governs(policy, one) && hasPodLike(state, one, group, shape),
    );
  const policies = state.policies.values().filter(isConcerned);
  return policies.length > 0 ? demandOf(group, shape, policies) : undefined;
}
