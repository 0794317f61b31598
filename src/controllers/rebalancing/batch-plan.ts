/** Which pods of a workload to evict next, or why none. */
import type { NodeRecord } from '../../objects/node.js';
import { isRolling } from '../../objects/owner.js';
import type { PodRecord } from '../../objects/pod.js';
import type { Resources } from '../../placement/fit.js';
import { callsUs, type Workload } from '../../placement/selection.js';
import type { WorkloadReport } from '../../reports/workload-report.js';
import type { AssumeAhead, Capacity } from '../../scheduling/capacity.js';
import type { Distribution } from '../../scheduling/distribution.js';
import { type Eligibility, eligibilityOf } from '../../scheduling/eligibility.js';
import { type Move, movesOf } from '../../scheduling/moves.js';
import type { ClusterState } from '../../state/cluster-state.js';
import type { Context } from '../context.js';

/** What a workload's rebalancing is doing or waiting for: a reason and a message for the Rebalancing condition. */
export interface Note {
  reason: string;
  message: string;
}

/** Where a replacement should fit, and what that node must also have room for. */
export interface Target {
  node: NodeRecord;
  assumed: Resources;
}

export interface BatchPlan {
  distribution: Distribution;
  moves: Move<Target>[];
}

// A batch is stored in the policy's status, which must stay small.
const MOST_MOVES = 20;

/** Pods that are already waiting get to new room before a replacement does. */
export function waitingPodsFirst(state: ClusterState, now: number): AssumeAhead {
  let waiting: Map<PodRecord, Eligibility> | undefined;
  return (capacity, node) => {
    waiting ??= new Map(
      state.podIndex.allUnbound().map((pod) => [pod, eligibilityOf(state, { pod, attempt: false, now })]),
    );
    for (const [pod, eligibility] of waiting) {
      const { nominatedNode, gated } = pod.unbound ?? {};
      const comes = nominatedNode
        ? nominatedNode === node.name
        : !gated && isOpenTo(state, eligibility, node) && !capacity.whyUnfit(node, pod);
      if (!comes) continue;
      capacity.assume(node.name, pod.requirements.requests);
      waiting.delete(pod);
    }
  };
}

function isOpenTo(state: ClusterState, eligibility: Eligibility, node: NodeRecord): boolean {
  if (eligibility.kind !== 'managed') return false;
  const group = state.groupOf(eligibility.compiled, node.name);
  return eligibility.vacancies.some(({ entry, status }) => entry === group?.entry && status === 'open');
}

function isRollingOut({ workloads }: ClusterState, workload: Workload): boolean {
  const own = workloads.get(workload.uid);
  const sized = workloads.revisionsOf(workload).filter(({ owner }) => owner.replicas > 0);
  return sized.length !== 1 || isRolling(own) || Boolean(own?.terminating);
}

/** Each move's requests are assumed on its target, so `capacity` is wrong afterwards if the plan is not carried out. */
export function planBatch(
  context: Pick<Context, 'state' | 'schedulerNames'>,
  { status, distributions }: WorkloadReport,
  maxUnavailable: number,
  capacity: () => Capacity,
): BatchPlan | Note {
  const { state } = context;
  const [distribution, ...older] = distributions;
  if (!distribution || older.length > 0 || isRollingOut(state, distribution.revision.workload)) {
    return { reason: 'RolloutInProgress', message: 'waiting for a rollout to finish' };
  }
  const { owner, orphaned } = distribution.revision;
  const sizes = [owner.replicas, status.placed, status.ready];
  if (orphaned || isRolling(owner) || status.waiting > 0 || sizes.some((size) => size !== status.replicas)) {
    return { reason: 'PodsNotReady', message: 'waiting until every replica is ready' };
  }
  if (!distribution.bound.every((pod) => callsUs(context.schedulerNames, pod.schedulerName))) {
    return { reason: 'WrongScheduler', message: 'its replacements would be placed without the policy' };
  }

  const obstacles = new Map<number, string>();
  const accept = (pod: PodRecord, to: number): Target | undefined => {
    if (pod.doNotEvict || !state.knowsVolumesOf(pod)) return undefined;
    const node = capacity().find(distribution.compiled, to, pod);
    if (typeof node === 'string') return void obstacles.set(to, node);
    const assumed = capacity().assumedOn(node.name);
    capacity().assume(node.name, pod.requirements.requests);
    return { node, assumed };
  };
  const moves: Move<Target>[] = [];
  for (const move of movesOf(state, distribution, accept)) {
    if (moves.push(move) === Math.min(maxUnavailable, MOST_MOVES)) break;
  }
  if (moves.length > 0) return { distribution, moves };
  if (obstacles.size === 0) {
    return {
      reason: 'Immovable',
      message: 'its misplaced pods are held by a volume, a do-not-evict annotation or a maximum',
    };
  }
  const where = [...obstacles].map(
    ([entry, why]) => `${distribution.compiled.entries[entry]?.name} (${why})`,
  );
  return { reason: 'NoRoom', message: `no room in ${where.sort().join(' or ')}` };
}
