/** Which pods of a workload to evict next, or why none. */
import { assess } from '../cluster/assessment.js';
import type { NodeRecord } from '../cluster/node-record.js';
import type { PodRecord } from '../cluster/pod-record.js';
import type { View } from '../cluster/view.js';
import type { Distribution } from '../reports/distribution.js';
import { type Move, movesOf } from '../reports/moves.js';
import type { Room } from '../reports/room.js';
import type { WorkloadReport } from '../reports/workload-report.js';
import type { Note } from './conditions.js';
import { callsUs, type Context } from './context.js';

export interface RoundPlan {
  distribution: Distribution;
  moves: Move<NodeRecord>[];
}

// A round is stored in the policy's status, which must stay small.
const MOST_MOVES = 20;

/** Pods that are already waiting get to new room before a replacement does. */
export function promiseToWaitingPods(view: View, room: Room, now: number): void {
  for (const owner of view.census.unbound.keys()) {
    for (const pod of view.census.unbound.get(owner)) {
      const node = pod.unbound?.nominatedNode ?? nodeAwaiting(view, room, pod, now);
      if (node) room.promise(node, pod.needs.requests);
      // Its siblings are alike, and would search every node in vain too.
      else if (owner && pod.claims.length === 0) break;
    }
  }
}

function nodeAwaiting(view: View, room: Room, pod: PodRecord, now: number): string | undefined {
  const assessment = assess(view, { pod, attempt: false, now });
  if (assessment.kind !== 'governed' || pod.unbound?.gated) return undefined;
  for (const { entry, state } of assessment.vacancies) {
    const found = state === 'open' ? room.find(assessment.layout, entry, pod) : '';
    if (typeof found !== 'string') return found.name;
  }
  return undefined;
}

/** Each move's room is promised, so `room` is spoilt if the plan is not carried out. */
export function planRound(
  context: Pick<Context, 'view' | 'schedulerNames'>,
  { status, distributions }: WorkloadReport,
  maxUnavailable: number,
  room: () => Room,
): RoundPlan | Note {
  const { view } = context;
  const [distribution, ...older] = distributions;
  const own = distribution && view.workloads.revision(distribution.revision.workload.uid)?.set;
  const sized =
    distribution &&
    view.workloads.revisionsOf(distribution.revision.workload).filter(({ set }) => set.replicas > 0);
  if (!distribution || older.length > 0 || sized?.length !== 1 || own?.rolling || own?.terminating) {
    return { reason: 'RolloutInProgress', message: 'waiting for a rollout to finish' };
  }
  const { set, orphaned } = distribution.revision;
  const sizes = [set.replicas, status.placed, status.ready];
  if (orphaned || set.rolling || status.waiting > 0 || sizes.some((size) => size !== status.replicas)) {
    return { reason: 'PodsNotReady', message: 'waiting until every replica is ready' };
  }
  if (!distribution.bound.every((pod) => callsUs(context, pod))) {
    return { reason: 'WrongScheduler', message: 'its replacements would be placed without the policy' };
  }

  const obstacles = new Map<number, string>();
  const accept = (pod: PodRecord, to: number): NodeRecord | undefined => {
    // Without volumes a revision's pods are alike, so what stopped one stops the rest.
    if (pod.doNotEvict || !view.knowsVolumesOf(pod) || (obstacles.has(to) && pod.claims.length === 0))
      return undefined;
    const found = room().find(distribution.layout, to, pod);
    if (typeof found === 'string') return void obstacles.set(to, found);
    room().promise(found.name, pod.needs.requests);
    return found;
  };
  const moves: Move<NodeRecord>[] = [];
  for (const move of movesOf(view, distribution, accept)) {
    if (moves.push(move) === Math.min(maxUnavailable, MOST_MOVES)) break;
  }
  if (moves.length > 0) return { distribution, moves };
  if (obstacles.size === 0) {
    return {
      reason: 'Immovable',
      message: 'its misplaced pods are held by a volume, a do-not-evict annotation or a maximum',
    };
  }
  const where = [...obstacles].map(([entry, why]) => `${distribution.layout.entries[entry]?.name} (${why})`);
  return { reason: 'NoRoom', message: `no room in ${where.sort().join(' or ')}` };
}
