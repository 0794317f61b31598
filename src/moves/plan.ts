/** Which pods of a workload to move next, and where there is room for them, or why none. */
import { isEmptySelector } from '../api/selector.js';
import type { Capacity, NodeRule } from '../capacity/capacity.js';
import { timestamp } from '../kube/text.js';
import type { Context } from '../leader/context.js';
import type { NodeRecord } from '../objects/node.js';
import type { PodRecord } from '../objects/pod.js';
import type { CompiledPolicy } from '../seats/compiled-policy.js';
import type { Occupant, PodRequirements } from '../seats/fit.js';
import type { Distribution } from '../split/distribution.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Blocked, Method } from './method.js';
import { isDoNotEvict, misplacedPods, type Move, Moves } from './misplaced.js';
import { type Placers, replacementsIn } from './replacements.js';
import { spreadRules } from './spread.js';

/** Where a replacement should fit, what it will ask for, and what that node must also have room for. */
export interface Target {
  nodeGroupNames: readonly string[];
  node: NodeRecord;
  requirements: PodRequirements;
  assumed: Occupant[];
  /** The room of pods below this priority was counted as free. */
  lowestPriority: number;
}

/** A probe has no node. */
export interface SurgeMove {
  pod: PodRecord;
  target: Pick<Target, 'nodeGroupNames'> & Partial<Pick<Target, 'node'>>;
}

export interface BatchPlan {
  moves: Move<Target>[];
  /** How many pods are misplaced after them. */
  expectedMisplaced: number;
}

export interface Unplanned extends Blocked {
  /** The moves for which an autoscaler might add a node, the most wanted first. */
  probes?: SurgeMove[];
}

function immovable(misplaced: ReadonlySet<PodRecord>, now: number): Blocked {
  const held = [...misplaced].filter((pod) => isDoNotEvict(pod, now));
  const checkAt = held.reduce((first, pod) => Math.min(first, pod.doNotEvictUntil ?? first), Infinity);
  let by = 'a volume or a maximum';
  if (held.length > 0)
    by = `a do-not-evict annotation${checkAt < Infinity ? ` until ${timestamp(checkAt)}` : ''}`;
  else if ([...misplaced].some(({ requirements }) => requirements.claimsDevices))
    by = 'a device claim, for which room cannot be judged';
  else if ([...misplaced].some(({ spread }) => spread)) by = 'their topology spread, a volume or a maximum';
  return { reason: 'Immovable', message: `its misplaced pods are held by ${by}`, checkAt };
}

/** The scheduler chooses its victims itself, so no replacement is sent to wait for room where one might be a Job's pod. */
function mayPreemptJob(
  state: ClusterState,
  compiled: CompiledPolicy,
  entry: number,
  { requirements }: PodRecord,
): boolean {
  const isAtRisk = (pod: PodRecord): boolean =>
    pod.requirements.priority < requirements.priority && state.groupOf(compiled, pod.node)?.entry === entry;
  return requirements.preempts && state.podIndex.ofJobs.all().some(isAtRisk);
}

/** Free room if there is any, and else room that the replacement can take from pods of lower priority. */
function findRoom(
  state: ClusterState,
  capacity: Capacity,
  { compiled }: Distribution,
  to: number,
  forms: readonly PodRecord[],
  ruleFor: (form: PodRecord) => NodeRule | undefined,
): Target | string {
  const tries = [
    ...forms.map((form) => [form, -Infinity] as const),
    ...forms.flatMap((form) =>
      form.requirements.preempts && !mayPreemptJob(state, compiled, to, form)
        ? [[form, form.requirements.priority] as const]
        : [],
    ),
  ];
  let obstacle = 'no nodes';
  for (const [form, lowestPriority] of tries) {
    const node = capacity.find(compiled, to, form, lowestPriority, ruleFor(form));
    if (typeof node === 'string') {
      obstacle = node;
      continue;
    }
    const { requirements, pin: nodeGroupNames = compiled.entries[to]?.groups ?? [] } = form;
    const assumed = capacity.assumedOn(node.name);
    capacity.assume(node.name, requirements);
    return { nodeGroupNames, node, requirements, assumed, lowestPriority };
  }
  return obstacle;
}

/** Each move's requests are assumed on its target, so `capacity` is wrong afterwards if the plan is not carried out. */
export function planBatch(
  context: Pick<Context, 'state' | 'clock' | keyof Placers>,
  { distribution, most, surge }: Method,
  capacity: () => Capacity,
): BatchPlan | Unplanned {
  const { state } = context;
  const now = context.clock.now();
  const replacementsOf = replacementsIn(state, distribution, context);
  if (!replacementsOf) {
    return { reason: 'WrongScheduler', message: 'its replacements would be placed without the policy' };
  }

  const misplaced = misplacedPods(state, distribution, now);
  const full = new Map<number, { pod: PodRecord; forms: PodRecord[]; why: string }>();
  /** Room only shrinks, so the entries that had none for one pod have none for the pods that are like it. */
  const refused = new Map<object, Set<string>>();
  const spreadRuleFor = spreadRules(state, distribution, surge !== undefined);
  const accept = (pod: PodRecord, to: number): Target | undefined => {
    const kind = pod.claims.length > 0 ? pod : pod.requirements;
    const route = `${pod.spread && state.nodes.get(pod.node)?.labels[pod.spread.topologyKey]} ${to}`;
    if (refused.get(kind)?.has(route)) return undefined;
    if (isDoNotEvict(pod, now) || pod.requirements.claimsDevices || !state.knowsVolumesOf(pod))
      return undefined;
    const forms = replacementsOf(pod, to);
    const found = findRoom(state, capacity(), distribution, to, forms, (form) => spreadRuleFor(form, pod));
    if (typeof found !== 'string') return found;
    refused.set(kind, (refused.get(kind) ?? new Set<string>()).add(route));
    if (!full.has(to)) full.set(to, { pod, forms, why: found });
    return undefined;
  };
  const series = new Moves(state, distribution, now);
  const moves: Move<Target>[] = [];
  // Under a spread, which pod can move depends on the domains that have room.
  const among = distribution.bound[0]?.spread ? undefined : misplaced;
  for (const move of series.choose(accept, among)) if (moves.push(move) === most) break;
  if (moves.length > 0) return { moves, expectedMisplaced: series.misplaced };

  const held = immovable(misplaced, now);
  if (full.size === 0) return held;
  const where = [...full].map(([entry, { why }]) => `${distribution.compiled.entries[entry]?.name} (${why})`);
  // A group that only lists its nodes cannot grow.
  const canGrow = (group: string): boolean => !isEmptySelector(state.groups.get(group)?.spec);
  const probes = (surge ? [...full] : []).flatMap(([to, { pod, forms }]) =>
    forms.flatMap((form) =>
      form.pin?.some(canGrow) && !mayPreemptJob(state, distribution.compiled, to, form)
        ? [{ pod, target: { nodeGroupNames: form.pin } }]
        : [],
    ),
  );
  return {
    reason: 'NoRoom',
    message: `no room in ${where.sort().join(' or ')}`,
    checkAt: held.checkAt,
    probes,
  };
}
