/** Which pods of a workload to move next, and where there is room for them, or why none. */
import type { Capacity, NodeRule } from '../capacity/capacity.js';
import type { Context } from '../leader/context.js';
import type { NodeRecord } from '../objects/node.js';
import type { PodRecord } from '../objects/pod.js';
import type { Occupant, PodRequirements } from '../seats/fit.js';
import type { Placers } from '../seats/placing.js';
import type { Demand } from '../shortages/demand.js';
import type { Outlook } from '../shortages/outlook.js';
import type { Governed } from '../split/governed.js';
import { demandsFor } from './demands.js';
import type { Blocked, Method } from './method.js';
import { isDoNotEvict, isMovable, misplacedPods, type Transfer, Transfers } from './misplaced.js';
import { replacementsIn } from './replacement-forms.js';
import { spreadRules } from './spread.js';

/** Where a replacement should fit, what it will ask for, and what that node must also have room for. */
export interface Room {
  node: NodeRecord;
  requirements: PodRequirements;
  assumed: Occupant[];
  /** The room of pods below this priority was counted as free. */
  lowestPriority: number;
}

interface Target {
  nodeGroupNames: readonly string[];
  room: Room;
}

export type PlannedMove = Transfer<Target>;

/** A pod that leaves a node which is being drained. Its replacement is placed like any new pod. */
export interface PlannedDrain {
  pod: PodRecord;
  target?: undefined;
}

export type Unplanned = Blocked & {
  /** The room that an autoscaler might add. */
  demands?: Demand[];
};

function immovable(misplaced: readonly PodRecord[], now: number): Blocked {
  const annotated = misplaced.filter((pod) => isDoNotEvict(pod, now));
  const checkAt = annotated.reduce((first, pod) => Math.min(first, pod.doNotEvictUntil ?? first), Infinity);
  const code = 'Immovable';
  if (annotated.length > 0)
    return { code, by: 'annotation', checkAt, until: checkAt < Infinity ? checkAt : undefined };
  if (misplaced.some(({ requirements }) => requirements.claimsDevices)) return { code, by: 'device' };
  return { code, by: misplaced.some(({ spread }) => spread) ? 'spread' : 'volume' };
}

/**
 * The priority below which pods count as room: a negative one marks a placeholder, and any other a service. The scheduler
 * chooses its victims itself, the lowest first, so no replacement counts on preemption where one might be a Job's pod.
 */
function preemptibleBelow({ state, compiled }: Governed, entry: number, form: PodRecord): number | undefined {
  const lowest = Math.min(form.requirements.priority, 0);
  const isAtRisk = (pod: PodRecord): boolean =>
    pod.requirements.priority < lowest && state.groupOf(compiled, pod.node)?.entry === entry;
  return form.requirements.preempts && !state.podIndex.ofJobs.all().some(isAtRisk) ? lowest : undefined;
}

/** Free room if there is any, and else room that the replacement can take from placeholders. */
function findRoom(
  capacity: Capacity,
  governed: Governed,
  to: number,
  forms: readonly PodRecord[],
  rule: NodeRule | undefined,
): Target | string {
  const { compiled } = governed;
  const tries = [
    ...forms.map((form) => [form, -Infinity] as const),
    ...forms.map((form) => [form, preemptibleBelow(governed, to, form) ?? -Infinity] as const),
  ];
  let obstacle = 'no nodes';
  for (const [form, lowestPriority] of tries) {
    const node = capacity.find(compiled, to, form, lowestPriority, rule);
    if (typeof node === 'string') {
      obstacle = node;
      continue;
    }
    const { requirements, pin: nodeGroupNames = compiled.entries[to]?.groups ?? [] } = form;
    const assumed = capacity.assumedOn(node.name);
    return { nodeGroupNames, room: { node, requirements, assumed, lowestPriority } };
  }
  return obstacle;
}

/** It needs no room: a replacement that waits is what has an autoscaler add a node, and the old pod serves meanwhile. */
export function planDrain({ most, draining }: Method, now: number): PlannedDrain[] | Blocked {
  const free = draining.filter((pod) => !isDoNotEvict(pod, now));
  return free.length > 0 ? free.slice(0, most).map((pod) => ({ pod })) : immovable(draining, now);
}

/** With `booksRoom`, each move's requests are assumed on its target, so `capacity` is wrong afterwards if the plan is not carried out. */
export function planMoves(
  context: Pick<Context, 'state' | 'clock' | keyof Placers> & { outlook: Outlook },
  { distribution, most, surge }: Method,
  capacity: () => Capacity,
  booksRoom = true,
): PlannedMove[] | Unplanned {
  const { state } = context;
  const now = context.clock.now();
  const replacementsOf = replacementsIn(distribution, context);
  if (!replacementsOf) return { code: 'WrongScheduler' };

  const misplaced = misplacedPods(distribution, now);
  const full = new Map<number, { demands: Demand[]; why: string }>();
  /** Room only shrinks, so the entries that had none for one pod have none for the pods that are like it. */
  const refused = new Map<object, Set<string>>();
  const spreadRuleFor = spreadRules(distribution, surge !== undefined);
  const accept = (pod: PodRecord, to: number): Target | undefined => {
    const kind = pod.claims.length > 0 ? pod : pod.requirements;
    const route = `${pod.spread && state.nodes.get(pod.node)?.labels[pod.spread.topologyKey]} ${to}`;
    if (refused.get(kind)?.has(route)) return undefined;
    if (!isMovable(pod, now) || !state.knowsVolumesOf(pod)) return undefined;
    const forms = replacementsOf(pod, to);
    const rule = spreadRuleFor(pod);
    const found = findRoom(capacity(), distribution, to, forms, rule);
    if (typeof found !== 'string') {
      if (booksRoom) capacity().assume(found.room.node.name, found.room.requirements);
      return found;
    }
    refused.set(kind, (refused.get(kind) ?? new Set<string>()).add(route));
    const known = full.get(to) ?? { demands: [], why: found };
    // Pods differ in where their volumes are, so one whose zone is short must not speak for all.
    known.demands.push(...demandsFor(context.outlook, distribution, pod, forms, rule));
    full.set(to, known);
    return undefined;
  };
  const moves: PlannedMove[] = [];
  // Under a spread, which pod can move depends on the domains that have room.
  const among = distribution.bound[0]?.spread ? undefined : misplaced;
  for (const move of new Transfers(distribution, now).choose(accept, among))
    if (moves.push(move) === most) break;
  if (moves.length > 0) return moves;

  const held = immovable([...misplaced], now);
  if (full.size === 0) return held;
  const { compiled } = distribution;
  const entries = [...full].map(([entry, { why }]) => ({
    name: compiled.entries[entry]?.name ?? '',
    obstacle: why,
  }));
  const demands = [...full.values()].flatMap((one) => one.demands);
  return { code: 'NoRoom', entries, checkAt: held.checkAt, demands };
}
