/** Which pods of a workload move next and where to, or why none, and the room to ask for. It changes nothing but the account of room. */
import type { Capacity } from '../capacity/capacity.js';
import type { PodRecord } from '../objects/pod.js';
import { usageOf } from '../objects/quota.js';
import type { Reason } from '../reasons/reason.js';
import { type Resources, sumResources, without } from '../seats/fit.js';
import type { Placers } from '../seats/placing.js';
import { type Demand, shortageOf } from '../shortages/demand.js';
import type { Outlook } from '../shortages/outlook.js';
import type { Placeholder } from '../shortages/placeholders.js';
import { entryOf } from '../split/occupancy.js';
import type { ClusterState } from '../state/cluster-state.js';
import { type Blocked, type Method, podsToDrain, podsToPin } from './method.js';
import {
  type Accept,
  type Candidate,
  isDoNotEvict,
  misplacedPods,
  type Transfer,
  Transfers,
} from './misplaced.js';
import { findRoom, type Room, roomOf, type Wanted, wantedOn } from './room.js';
import { type Route, type Routes, routesOf } from './routes.js';

/** Of all moves together. */
export const MOST_DEMANDS = 250;

export interface View extends Placers {
  state: ClusterState;
  outlook: Outlook;
  /** Milliseconds since the epoch. */
  now: number;
  capacity: Capacity;
  loadOf: (node: string | undefined) => number;
  /** Every one, whoever has asked for it. */
  placeholders: readonly Placeholder[];
  /** What the replacements that are on their way will count for in a namespace's quotas. */
  usageToCome: (namespace: string) => Resources;
}

/** A drain's has no room: a replacement that waits is what has an autoscaler add a node, and the old pod serves meanwhile. */
export interface PlannedPod extends Candidate {
  room?: Room;
}

export interface Plan {
  method: Method;
  /** Those that can start together. */
  pods: PlannedPod[];
  /** Why there are none. */
  why?: Blocked;
  /** The room that they lack. */
  lacks?: Wanted[];
  /** A placeholder for each pod that cannot start yet. */
  demands?: Demand[];
  /** The first of those pods. */
  next?: PodRecord;
  /** The workload's bound placeholders whose room no pod can have. */
  useless?: Placeholder[];
}

function immovable(pods: readonly PodRecord[], now: number): Blocked {
  const annotated = pods.filter((pod) => isDoNotEvict(pod, now));
  const checkAt = annotated.reduce((first, pod) => Math.min(first, pod.doNotEvictUntil ?? first), Infinity);
  const code = 'Immovable';
  if (annotated.length > 0)
    return { code, by: 'annotation', checkAt, until: checkAt < Infinity ? checkAt : undefined };
  if (pods.some(({ requirements }) => requirements.claimsDevices)) return { code, by: 'device' };
  return { code, by: pods.some(({ spread }) => spread) ? 'spread' : 'volume' };
}

function planDrain({ state, now }: View, method: Method): Plan {
  const { distribution, most } = method;
  const draining = podsToDrain(distribution);
  const free = draining.filter((pod) => !isDoNotEvict(pod, now)).slice(0, most);
  const pods = free.map((pod) => ({ pod, from: entryOf(state, distribution.compiled, pod) }));
  return { method, pods, why: pods.length > 0 ? undefined : immovable(draining, now) };
}

/** The pods of the emptiest node come first, so that the nodes which they leave can go. */
function* transfersOf<T>(
  view: View,
  method: Method,
  due: Set<PodRecord>,
  accept: Accept<T>,
): Generator<Transfer<T>> {
  const { distribution, reason } = method;
  for (const pod of reason === 'Pin' ? due : []) {
    const entry = entryOf(view.state, distribution.compiled, pod);
    const target = accept(pod, entry);
    if (target !== undefined) yield { pod, from: entry, to: entry, target };
  }
  const order = (all: Candidate[]): Candidate[] => [
    ...all
      .filter(({ pod }) => due.has(pod))
      .sort((a, b) => view.loadOf(a.pod.node) - view.loadOf(b.pod.node)),
    // Under a spread, which pod can move depends on the domains that have room.
    ...all.filter(({ pod }) => pod.spread && !due.has(pod)),
  ];
  yield* new Transfers(distribution, view.now).choose(accept, order);
}

/**
 * Returns a function that counts one more move against the namespace's quotas, unless it says why they forbid that. The
 * old pods of a batch of surges count until its end. Those of moves in turn have gone.
 */
function quotaAccount(
  view: View,
  { distribution, surge }: Method,
  isBatch: boolean,
): (pod: PodRecord, form: PodRecord) => Reason | undefined {
  const { namespace } = distribution.revision.owner;
  let used = isBatch ? view.usageToCome(namespace) : {};
  return (pod, form) => {
    const beside = sumResources([used, usageOf(form.requirements)]);
    const instead = without(beside, usageOf(pod.requirements));
    const exceeded = view.state.quotas.exceededBy(namespace, surge ? beside : instead);
    if (!exceeded) used = surge && isBatch ? beside : instead;
    return exceeded && { code: 'QuotaExceeded', ...exceeded };
  };
}

function whatIsAsked({ outlook, placeholders, now }: View, demand: Demand | undefined): Reason | undefined {
  const { refusal } = placeholders.find((one) => one.refusal && one.demand.group === demand?.group) ?? {};
  if (refusal) return { code: 'ProbeRefused', quote: refusal };
  const at = Date.parse((demand && shortageOf(outlook, demand, now))?.retryAt ?? '');
  return demand && (at > now ? { code: 'NextProbe', at } : { code: 'Probing' });
}

/** One workload's plan, as it is worked out. */
class Draft {
  readonly pods: PlannedPod[] = [];
  readonly demands: Demand[] = [];
  next: PodRecord | undefined;
  /** The routes that have no room. */
  readonly full = new Map<Route, { tries: Wanted[]; obstacle: string }>();
  overQuota: Reason | undefined;
  /** The workload's placeholders, and the bound ones among them that no pod has been found to fit. */
  readonly own: Placeholder[];
  readonly unclaimed: Set<Placeholder>;

  constructor(
    private readonly view: View,
    private readonly method: Method,
    private readonly routeOf: Routes,
    private readonly due: Set<PodRecord>,
  ) {
    const { uid } = method.distribution.revision.workload;
    this.own = view.placeholders.filter(({ requester }) => requester === uid);
    this.unclaimed = new Set(this.own.filter(({ node }) => node));
  }

  chooseBatch(): void {
    const { view, method, pods } = this;
    const count = quotaAccount(view, method, true);
    const takeRoom = (pod: PodRecord, to: number): Room | undefined => {
      const route = this.routeOf(pod, to);
      const room = route && (this.heldFor(route)[0] ?? this.freeFor(route));
      if (!room || (this.overQuota ??= count(pod, room.form))) return undefined;
      if (room.placeholder) this.unclaimed.delete(room.placeholder);
      else if (pods.length + 1 < method.most) view.capacity.assume(room.node.name, room.form.requirements);
      return room;
    };
    for (const { pod, from, target: room } of transfersOf(view, method, this.due, takeRoom))
      if (pods.push({ pod, from, room }) === method.most) break;
  }

  /** A pod keeps the group in which it has a placeholder, and otherwise gets the first that is not short. */
  askForTheRest(): void {
    const { view, method, pods, demands } = this;
    const count = quotaAccount(view, method, false);
    const standing = new Set(
      this.own.filter((one) => one.pod && pods.every(({ room }) => room?.placeholder !== one)),
    );
    const ask = (pod: PodRecord, to: number): Demand | 'starting' | undefined => {
      if (pods.some((one) => one.pod === pod)) return 'starting';
      const route = this.routeOf(pod, to);
      if (!route) return undefined;
      for (const { placeholder } of this.heldFor(route)) if (placeholder) this.unclaimed.delete(placeholder);
      const choices = route.demands();
      const kept = [...standing].find((one) => choices.some(({ kind }) => kind === one.kind));
      const choice = choices.find(({ kind, demand }) =>
        kept ? kind === kept.kind : !shortageOf(view.outlook, demand, view.now),
      );
      const why = choice && count(pod, choice.form);
      if (why) return void (this.overQuota ??= why);
      if (kept) standing.delete(kept);
      return choice?.demand;
    };
    for (const { pod, target } of transfersOf(view, method, this.due, ask)) {
      if (target === 'starting') continue;
      this.next ??= pod;
      if (demands.push(target) === MOST_DEMANDS) break;
    }
  }

  private heldFor(route: Route): Room[] {
    return [...this.unclaimed].flatMap(
      (one) => roomOf(this.view.capacity, this.method.distribution, route, one) ?? [],
    );
  }

  private freeFor(route: Route): Room | undefined {
    if (this.full.has(route)) return undefined;
    const tries = wantedOn(this.method.distribution, route, this.view.placeholders);
    const found = findRoom(this.view.capacity, tries, route);
    return typeof found === 'string' ? void this.full.set(route, { tries, obstacle: found }) : found;
  }
}

/** Each move but the last takes its room from `view.capacity`, which is wrong afterwards if the plan is not carried out. */
export function planMoves(view: View, method: Method): Plan {
  const { distribution, reason } = method;
  if (reason === 'Drain') return planDrain(view, method);
  const routes = routesOf(method, view, view.now);
  if (!routes) return { method, pods: [], why: { code: 'WrongScheduler' } };
  const due = reason === 'Pin' ? new Set(podsToPin(distribution)) : misplacedPods(distribution, view.now);
  const draft = new Draft(view, method, routes, due);
  const { pods, demands, full, own } = draft;
  draft.chooseBatch();
  // One that has begun to ask goes on, or it would give up its placeholders as soon as some room has come.
  if (own.some(({ pod }) => pod) || (pods.length === 0 && full.size > 0)) draft.askForTheRest();
  const plan = { method, pods, demands, next: draft.next, useless: [...draft.unclaimed] };
  if (pods.length > 0) return plan;

  const held = immovable([...due], view.now);
  const [route] = full.keys();
  if (!route || (draft.overQuota && demands.length === 0)) return { ...plan, why: draft.overQuota ?? held };
  const obstacles = new Map(
    [...full].map(([{ to }, { obstacle }]) => [distribution.compiled.entries[to]?.name ?? '', obstacle]),
  );
  const entries = [...obstacles].map(([name, obstacle]) => ({ name, obstacle }));
  const next = whatIsAsked(view, demands[0] ?? route.demands()[0]?.demand);
  const lacks = [...full.values()].flatMap(({ tries }) => tries);
  return { ...plan, lacks, why: { code: 'NoRoom', entries, checkAt: held.checkAt, next } };
}
