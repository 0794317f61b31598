/** Which pin a pod gets. Choosing changes nothing in the state. */
import { isDeepStrictEqual } from 'node:util';
import type { TriedPins } from '../api/policy-status.js';
import { Capacity } from '../capacity/capacity.js';
import { waitingPodsFirst } from '../capacity/waiting-pods.js';
import type { Clock } from '../kube/clock.js';
import { isClusterPolicy } from '../objects/custom-resources.js';
import type { NodeRecord } from '../objects/node.js';
import type { PodRecord } from '../objects/pod.js';
import type { Entry } from '../seats/compiled-policy.js';
import { meetsTerms, whyUnfit } from '../seats/fit.js';
import { type Pin, pinnedAffinity } from '../seats/pins.js';
import {
  entriesOf,
  type Occupancy,
  turnInRollout,
  vacanciesOf,
  type Vacancy,
  withStatus,
} from '../seats/vacancies.js';
import { isKnownShort, type Outlook, storedOutlook } from '../shortages/outlook.js';
import { isTiedAwayFrom } from '../split/eligibility.js';
import type { Governed } from '../split/governed.js';
import { countedPods } from '../split/occupancy.js';
import { pinsOfEntry, shapeOf, sized, withPin } from '../split/pod-forms.js';
import { surgesAwaiting } from '../split/released-pods.js';
import type { ClusterState } from '../state/cluster-state.js';

/** A pod that has no pin yet, or the replacement of one that has. Either way it is without an entry's values. */
export interface PinQuery extends Governed {
  pod: PodRecord;
  hasOwnTerms: boolean;
  occupancy: Occupancy;
  /** Milliseconds since the epoch. */
  now: number;
}

export function queryFor(governed: Governed, pod: PodRecord, occupancy: Occupancy, now: number): PinQuery {
  return { ...governed, pod, hasOwnTerms: Boolean(pod.requirements.affinity?.length), occupancy, now };
}

export interface PinOption {
  entry: number;
  pin: Pin;
  /** The entry already has its share. */
  spills: boolean;
}

/** A pod whose node group is missing cannot be pinned to wait for it, so it waits gated: under Spill, until this time. */
export function gatedUntil({ pod, compiled }: PinQuery): number {
  return (pod.created ?? 0) * 1000 + compiled.pinnedWaitMs;
}

/** How likely a node is to come under a pin. The lower, the better. */
export const PROSPECTS = { coming: 0, unknown: 1, dry: 2 };

/** It keeps the pins and the room that it has worked out, so use one for a moment only. */
export class PinChooser {
  private readonly pins = new Map<Entry, (Pin[] | undefined)[]>();
  /** Whether a node is coming for some pod, by its revision and its pin. */
  private readonly coming = new Map<string, boolean>();
  private capacity: Capacity | undefined;

  constructor(
    private readonly state: ClusterState,
    readonly outlook: Outlook = storedOutlook(state),
    /** Whether gated pods take room where they are proposed. */
    private readonly countsProposals = false,
  ) {}

  pinsOf(entry: Entry, hasOwnTerms: boolean): Pin[] {
    const known = this.pins.get(entry) ?? [];
    this.pins.set(entry, known);
    return (known[Number(hasOwnTerms)] ??= pinsOfEntry(this.state, entry, hasOwnTerms));
  }

  /** Every pin that the policy allows, the best first. Undefined if the pod's volume is outside every entry. */
  optionsFor(query: PinQuery): PinOption[] | undefined {
    const { state, pod, compiled, occupancy } = query;
    const vacancies = vacanciesOf(occupancy);
    const options = this.optionsAmong(query, vacancies);
    const isZonal = state.reachOf(pod) && !state.volumesOf(pod).some(({ local }) => local);
    if (!options?.length || !isZonal || compiled.spillAfterMs === undefined) return options;
    // An entry that has no node in the volume's zone may yet get one there.
    const rest = vacancies.filter(
      ({ entry, status }) => status !== 'capped' && options.every((option) => option.entry !== entry),
    );
    return [...options, ...this.optionsIn(query, rest, true)];
  }

  /** For a pod that its values tie to an entry. Under Spill, running matters more than the entry's maximum. */
  everyOption(query: PinQuery): PinOption[] {
    const { compiled, pod, occupancy } = query;
    const mayExceed = compiled.spillAfterMs !== undefined && !pod.requiresPolicy;
    const isAllowed = ({ entry, status }: Vacancy): boolean =>
      status !== 'capped' || (mayExceed && !compiled.entries[entry]?.excluded);
    return this.optionsIn(query, vacanciesOf(occupancy).filter(isAllowed), true);
  }

  private optionsAmong(query: PinQuery, vacancies: readonly Vacancy[]): PinOption[] | undefined {
    const { state, pod, compiled, occupancy, now } = query;
    const open = withStatus(vacancies, 'open');
    const beyond = withStatus(vacancies, 'spill');
    // With no seat vacant, the owner has grown since we saw it. Seats do not depend on replicas, so the next one is right.
    if (vacancies.every(({ seat }) => seat > occupancy.replicas) && occupancy.fixedSeat === undefined)
      open.push(...beyond.splice(0, 1));

    const isTied = (some: readonly Vacancy[]): boolean => isTiedAwayFrom(query, pod, entriesOf(some));
    if (isTied(open)) {
      const reaches = state.reachOf(pod) ?? ((): boolean => true);
      const within = vacancies.filter(
        ({ entry }) =>
          !compiled.entries[entry]?.excluded && [...state.nodesOf(compiled, entry)].some(reaches),
      );
      if (within.length > 0) return this.optionsIn(query, within, true);
      // With no node for the volume anywhere, an autoscaler may as well add one in the seat's entry.
      return [...state.nodes.values()].some(reaches) ? undefined : this.optionsIn(query, open, false);
    }
    const reachable = (some: readonly Vacancy[]): Vacancy[] => some.filter((vacancy) => !isTied([vacancy]));
    const own = this.optionsIn(query, reachable(open), false);
    const surges = surgesAwaiting(state, query.revision);
    if (surges.length > 0) {
      const meant = own.filter(({ pin }) =>
        surges.some(({ nodeGroupNames }) => isDeepStrictEqual(nodeGroupNames, pin.groups)),
      );
      return meant.length > 0 ? meant : own;
    }
    const maySpill = compiled.spillAfterMs !== undefined && (own.length > 0 || now >= gatedUntil(query));
    return maySpill ? [...own, ...this.optionsIn(query, reachable(beyond), true)] : own;
  }

  /** Whether each of the option's groups has a shortage that spares the pod its wait. */
  isShort({ compiled, pod, now }: PinQuery, { pin }: PinOption): boolean {
    const hasShortage = (group: string): boolean => {
      const known = this.outlook.shortagesOf(group);
      return (
        known.length > 0 &&
        isKnownShort(known, shapeOf(this.state, sized(pod, pin.values)), compiled.pinnedWaitMs, now)
      );
    };
    return compiled.spillsEarly && pin.groups.every(hasShortage);
  }

  prospectOf(query: PinQuery, option: PinOption, tried: TriedPins | undefined): number {
    const { hash } = option.pin;
    const isAwaited = (pod: PodRecord): boolean =>
      pod.unbound?.pinHash === hash && this.outlook.answerOn(pod)?.isComing === true;
    let isComing = this.coming.get(`${query.revision.uid} ${hash}`);
    isComing ??= [...this.state.podIndex.unbound.get(query.revision.uid)].some(isAwaited);
    this.coming.set(`${query.revision.uid} ${hash}`, isComing);
    if (isComing) return PROSPECTS.coming;
    const before = tried?.tried.find(({ pinHash }) => pinHash === hash);
    if (!before?.refused && !this.isShort(query, option)) return PROSPECTS.unknown;
    // A shape has no priority, and a pod needs no new node if it can preempt.
    const { preempts, priority } = query.pod.requirements;
    return !before && preempts && this.roomFor(query, option, priority) ? PROSPECTS.coming : PROSPECTS.dry;
  }

  /** For when no option is left to try: the first of those that are most likely to get a node. */
  likeliest(
    query: PinQuery,
    options: readonly PinOption[],
    tried: TriedPins | undefined,
  ): PinOption | undefined {
    return options.toSorted((a, b) => this.prospectOf(query, a, tried) - this.prospectOf(query, b, tried))[0];
  }

  /** The best option that is not short, and in which the revision has not waited in vain. Undefined if there is none. */
  best(query: PinQuery, options: readonly PinOption[], tried: TriedPins | undefined): PinOption | undefined {
    const untried = options.filter((option) => {
      const before = tried?.tried.find(({ pinHash }) => pinHash === option.pin.hash);
      if (before && !before.full) return false;
      return (!before && !this.isShort(query, option)) || this.roomFor(query, option);
    });
    const [first] = untried;
    if (!first) return undefined;
    const hasChoice = first.spills || this.hasSpareSeats(query);
    const equals = untried.filter(({ entry, spills }) =>
      hasChoice ? spills === first.spills : entry === first.entry,
    );
    if (equals.length === 1) return first;
    const roomy = equals.find((option) => this.roomFor(query, option));
    const { occupancy } = query;
    if (roomy) return roomy;
    // Where a node must be added, a pooled entry's groups are asked in the policy's order. A later one may not grow.
    const orderOf = ({ pin }: PinOption): number => query.compiled.firstOf(pin.groups)?.index ?? 0;
    const listed = equals.toSorted((a, b) => orderOf(a) - orderOf(b));
    if (first.spills || !occupancy.others) return listed.find(({ entry }) => entry === first.entry);
    // In a full cluster the only room to come is that of the old pods. Waiting for a minimum would stop the rollout.
    return listed.sort((a, b) => turnInRollout(occupancy, a.entry) - turnInRollout(occupancy, b.entry))[0];
  }

  /**
   * For a pod that every option has failed. A cluster policy is only a default, so under Spill its pod may do without
   * a pin if no node is coming, and one outside the groups would take it.
   */
  mayLeaveGroups(query: PinQuery, options: readonly PinOption[], tried: TriedPins | undefined): boolean {
    const { state, policy, compiled, revision, pod } = query;
    if (!isClusterPolicy(policy) || compiled.spillAfterMs === undefined || pod.requiresPolicy) return false;
    if (surgesAwaiting(state, revision).length > 0) return false;
    if (options.some((option) => this.prospectOf(query, option, tried) === PROSPECTS.coming)) return false;
    const reaches = state.reachOf(pod);
    for (const node of state.nodes.values()) {
      const isOutside = !state.groupOf(compiled, node.name);
      if (isOutside && !whyUnfit(node, pod.requirements, {}) && reaches?.(node) !== false) return true;
    }
    return false;
  }

  /** Sets aside room for a pod that takes this option, so that later choices do not count on it. */
  book(query: PinQuery, option: PinOption): void {
    const node = this.capacity && this.roomFor(query, option);
    if (node) this.capacity?.assume(node.name, sized(query.pod, option.pin.values).requirements);
  }

  /** A node that has room for the pod under this option. That of pods below `lowestPriority` counts as free. */
  roomFor(
    { compiled, pod, now }: PinQuery,
    { entry, pin }: PinOption,
    lowestPriority?: number,
  ): NodeRecord | undefined {
    this.capacity ??= new Capacity(this.state, waitingPodsFirst(this.state, now, this.countsProposals));
    const found = this.capacity.find(compiled, entry, withPin(pod, pin), lowestPriority);
    return typeof found === 'string' ? undefined : found;
  }

  /** Whether some node would take the pod under this option if it were empty. */
  suits({ compiled, pod }: PinQuery, { entry, pin }: PinOption): boolean {
    const { requirements } = withPin(pod, pin);
    for (const node of this.state.nodesOf(compiled, entry))
      if (!whyUnfit(node, requirements, {})) return true;
    return false;
  }

  /** Whether some vacant seats will stay vacant for now. If all are about to be taken, their order changes nothing. */
  private hasSpareSeats({ compiled, revision, occupancy }: PinQuery): boolean {
    const { seats, replicas, taken, others } = occupancy;
    return (
      others !== undefined ||
      seats.split(replicas).some((share, entry) => (taken[entry] ?? 0) > share) ||
      countedPods(this.state, compiled, revision.uid).has(undefined)
    );
  }

  /** Those of an entry's pins that have a node for the pod's volumes, or all if none has. */
  private withinReach(pod: PodRecord, pins: Pin[]): Pin[] {
    const { state } = this;
    const reaches = state.reachOf(pod);
    if (!reaches) return pins;
    const nodes = [...state.nodes.values()].filter(reaches);
    const reachable = pins.filter((pin) => nodes.some((node) => meetsTerms(node, pinnedAffinity([], pin))));
    return reachable.length > 0 ? reachable : pins;
  }

  private optionsIn(query: PinQuery, vacancies: readonly Vacancy[], spills: boolean): PinOption[] {
    const { compiled, revision, hasOwnTerms } = query;
    return vacancies.flatMap(({ entry }) => {
      const found = compiled.entries[entry];
      let pins = found ? this.pinsOf(found, hasOwnTerms) : [];
      if (pins.length > 1) {
        pins = this.withinReach(query.pod, pins);
        // As under the extender, the group with the fewest pods comes first.
        const pods = countedPods(this.state, compiled, revision.uid);
        const podsIn = ({ groups }: Pin): number => pods.get(compiled.firstOf(groups)) ?? 0;
        pins = pins.toSorted((a, b) => podsIn(a) - podsIn(b));
      }
      return pins.map((pin) => ({ entry, pin, spills }));
    });
  }
}

// Looking for room can read every node, so what it finds is used for a while.
const ROOM_MS = 500;

/** For whoever chooses pins one after another. */
export class MomentaryChooser {
  private last: { made: number; chooser: PinChooser } | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly make: () => PinChooser,
  ) {}

  current(): PinChooser {
    const now = this.clock.monotonic();
    if (!this.last || now >= this.last.made + ROOM_MS) this.last = { made: now, chooser: this.make() };
    return this.last.chooser;
  }

  reset(): void {
    this.last = undefined;
  }
}
