/**
 * Which of a revision's pinned pods to replace. A pin cannot be loosened, so a pod that the scheduler has refused
 * gets another pin only by being replaced. Such a pod has never run.
 */
import { isDeepStrictEqual } from 'node:util';
import { TIMEOUT } from '../api/node-group.js';
import type { TriedPins } from '../api/policy-status.js';
import { Capacity } from '../capacity/capacity.js';
import { doubled } from '../kube/backoff.js';
import { compareText, timestamp } from '../kube/text.js';
import { nameIn } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import type { Reason } from '../reasons/reason.js';
import { type Demand, demandOf, siblingsOf } from '../shortages/demand.js';
import type { FailedWait } from '../shortages/shortages.js';
import { templateFor } from '../split/admitted-template.js';
import { type Governed, governedBy } from '../split/governed.js';
import { entryOf, isStray, NO_ENTRY, occupancyOf, straysOf } from '../split/occupancy.js';
import { shapeOf, sized, unpinnedForm } from '../split/pod-forms.js';
import { surgesAwaiting } from '../split/released-pods.js';
import type { ClusterState } from '../state/cluster-state.js';
import { addTo } from '../state/counter.js';
import type { Revision } from '../state/workload-index.js';
import { type PinChooser, type PinOption, type PinQuery, PROSPECTS, queryFor } from './chooser.js';
import { domainHash, inUntriedDomains } from './spread.js';
import { MOST_RELIEFS, remainderOf } from './tried-pins.js';

const FIRST_BACKOFF_MS = 5 * 60_000;
const LONGEST_BACKOFF_MS = 60 * 60_000;
// The probe of a pod that has nowhere to go stays, but for other shapes' turns. After one, it is back this soon.
const STRANDED_RETRY_MS = 10_000;
// After this many rounds, over an hour, it more likely fits nowhere, and must not take the turns of others.
const EAGER_ROUNDS = 4;
// A pod that was sent to a domain with room may first have to wait for its siblings to fill the others.
const DOMAIN_MS = 10_000;

export interface ReviewQuery {
  revision: Revision;
  tried: TriedPins | undefined;
  /** When the scheduler first refused a pod, in milliseconds since the epoch. */
  refusedSince: (pod: PodRecord) => number;
  now: number;
}

export interface PinReview {
  /** Each pod to evict, with the reason. */
  evictions: Map<PodRecord, Reason>;
  /** As it now stands; undefined when nothing needs remembering. */
  tried: TriedPins | undefined;
  failedWaits: FailedWait[];
  /** For the other groups that could take a pod which has nowhere to go. */
  demands: Demand[];
  /** When the next pod will have waited long enough. */
  checkAt: number;
}

/** A pod with a nominated node is waiting for its victims to leave. */
export function isRefusedPin({ pin, unbound }: PodRecord): boolean {
  return Boolean(pin && unbound?.pinHash && unbound.refusal !== undefined && !unbound.nominatedNode);
}

/** A pod whose wait under its pin is over. */
interface Overdue {
  /** What is known beyond that it has waited long enough. */
  because: Reason | undefined;
}

class Reviewer {
  private readonly evictions = new Map<PodRecord, Reason>();
  private readonly failedWaits: FailedWait[] = [];
  private readonly demands: Demand[] = [];
  private checkAt = Infinity;
  /** What the evictions so far, and their replacements, will do to each entry's count. */
  private readonly shifts = new Map<number, number>();
  /** As they will be after those evictions. */
  private readonly strays: number[] | undefined;

  constructor(
    private readonly chooser: PinChooser,
    private readonly governed: Governed,
    private readonly asked: ReviewQuery,
    private tried: TriedPins | undefined,
  ) {
    this.strays = straysOf(governed);
  }

  review(all: readonly PodRecord[]): void {
    const pods = all.filter((pod) => !this.judgeDomain(pod));
    // All tried pins are noted first, so that no pod is sent where a sibling has just waited in vain.
    const capacity = new Capacity(this.governed.state);
    const overdue = pods.map((pod) => this.noteIfOverdue(pod, capacity));
    pods.forEach((pod, index) => this.judge(pod, overdue[index]));
  }

  /** A wait for a node that is on its way shows no shortage, unless the pod has to give it up. */
  get result(): PinReview {
    const { evictions, tried, demands, checkAt, chooser } = this;
    const failedWaits = this.failedWaits.filter(
      ({ pod }) => evictions.has(pod) || !chooser.outlook.answerOn(pod)?.isComing,
    );
    return { evictions, tried, failedWaits, demands, checkAt };
  }

  private optionsFor(pod: PodRecord): { query: PinQuery; options: PinOption[]; own: PinOption | undefined } {
    const { chooser, governed } = this;
    const { state, policy, compiled, revision } = governed;
    const isOwn = ({ hash }: { hash: string }): boolean => hash === pod.unbound?.pinHash;
    const replacement = unpinnedForm(state, revision, pod);
    const rules = state.fit.rulesFor(policy, templateFor(revision, replacement.requirements));
    const narrowed = { ...governed, compiled: rules ?? compiled };
    const present = occupancyOf(narrowed, pod, this.strays);
    const taken = present.taken.map((pods, entry) => pods + (this.shifts.get(entry) ?? 0));
    const query = queryFor(narrowed, replacement, { ...present, taken }, this.asked.now);
    const options = (rules && chooser.optionsFor(query)) ?? [];
    return { query, options, own: options.find(({ pin }) => isOwn(pin)) };
  }

  /**
   * For a pod whose pin names a domain. Returns whether that settles it. A domain that was named only to steer the pod
   * had room, so a refusal there says nothing of the group. Otherwise the pod leaves it only for a better one.
   */
  private judgeDomain(pod: PodRecord): boolean {
    const { chooser, governed, asked } = this;
    const { domain } = pod.unbound ?? {};
    if (domain === undefined) return false;
    const isSteered = !pod.spread?.honorsAffinity;
    const isDry =
      !isSteered && chooser.outlook.answerOn(pod)?.isComing === false && governed.compiled.spillsEarly;
    const dueAt = asked.refusedSince(pod) + (isDry ? 0 : DOMAIN_MS);
    if (asked.now < dueAt) this.checkAt = Math.min(this.checkAt, dueAt);
    if (asked.now < dueAt || surgesAwaiting(governed.state, governed.revision).length > 0) return isSteered;
    const { query, own } = this.optionsFor(pod);
    if (!own) return false;
    const open = inUntriedDomains(query, own, this.tried);
    const others = open.filter(({ pin }) => pin.domain !== domain);
    const next = others.find((one) => chooser.roomFor(query, one)) ?? (isDry ? others[0] : undefined);
    if (!next && !isSteered) return false;
    // A domain that the spread has closed meanwhile may open again.
    if (others.length < open.length)
      this.noteTried({ ...own.pin, hash: domainHash(own.pin, domain) }, false, false);
    this.evict(pod, query, next ?? own, { code: 'DomainRefused', domain });
    return true;
  }

  private noteIfOverdue(pod: PodRecord, capacity: Capacity): Overdue | undefined {
    const { chooser, governed } = this;
    const { now, refusedSince } = this.asked;
    const { state, compiled } = governed;
    const since = refusedSince(pod);
    const dueAt = since + compiled.pinnedWaitMs;
    if (now < dueAt) this.checkAt = Math.min(this.checkAt, dueAt);
    const answer = chooser.outlook.answerOn(pod);
    const isRefused = answer?.isComing === false;
    const mayBeDry = this.tried ?? pod.pin?.some((group) => chooser.outlook.shortagesOf(group).length > 0);
    if (now < dueAt && !isRefused && (answer || !mayBeDry)) return undefined;

    const { query, options, own } = this.optionsFor(pod);
    if (!own) return undefined;
    const { groups } = own.pin;
    const full = typeof capacity.find(compiled, own.entry, pod) === 'string';
    if (full && (isRefused || now >= dueAt) && !pod.requirements.claimsDevices) {
      const source = isRefused ? answer.source : TIMEOUT;
      const [key = '', domain] = [pod.spread?.topologyKey, pod.unbound?.domain];
      const within = domain ? [{ matchExpressions: [{ key, operator: 'In', values: [domain] }] }] : undefined;
      this.failedWaits.push({
        pod,
        groups,
        shape: shapeOf(state, sized(query.pod, own.pin.values), within),
        source,
        since,
      });
    }
    let because: Reason | undefined;
    if (isRefused) because = { code: 'AutoscalerRefused', source: answer.source };
    else if (full && chooser.prospectOf(query, own, this.tried) === PROSPECTS.dry)
      because = { code: 'KnownShort' };
    if (now < dueAt && !(because && compiled.spillsEarly)) return undefined;
    if (options.length === 1 && !chooser.mayLeaveGroups(query, options, this.tried)) return undefined;
    this.noteTried(own.pin, full, isRefused);
    return { because };
  }

  private noteTried({ groups, hash }: PinOption['pin'], full: boolean, isRefused: boolean): void {
    const { policy, revision } = this.governed;
    const tried = this.tried?.tried ?? [];
    const before = tried.find(({ pinHash }) => pinHash === hash);
    // Once the scheduler has refused room that we saw, our view of room is not trusted again in this round.
    const after = {
      nodeGroupNames: [...groups],
      pinHash: hash,
      full: full && before?.full !== false,
      ...((isRefused || before?.refused) && { refused: true }),
    };
    if (isDeepStrictEqual(before, after)) return;
    this.tried = {
      failures: 0,
      ...this.tried,
      workload: nameIn(policy, revision.workload),
      revisionUID: revision.uid,
      updatedAt: timestamp(this.asked.now),
      tried: [...tried.filter((one) => one !== before), after],
    };
  }

  private judge(pod: PodRecord, overdue: Overdue | undefined): void {
    const { chooser, tried } = this;
    const { query, options, own } = this.optionsFor(pod);
    const left = overdue ? options.filter((option) => option !== own) : options;
    const best = own && !own.spills && !overdue ? own : chooser.best(query, left, tried);
    const { pin = [] } = pod;
    if (!own)
      return this.evict(pod, query, best ?? chooser.likeliest(query, options, tried), {
        code: 'PinOutdated',
        pin,
      });
    if (overdue && !best && chooser.mayLeaveGroups(query, options, tried))
      return this.evict(pod, query, undefined, { code: 'EveryEntryFailed' });
    if (overdue) {
      // With nothing left to try, a pod moves only to better prospects, and so never into a known shortage.
      const next = best ?? chooser.likeliest(query, [own, ...left], tried);
      if (!next || next === own) {
        this.askOtherGroups(query, left);
        return this.backOff();
      }
      return this.evict(pod, query, next, { code: 'PinGotNoNode', pin, other: next.pin.groups, ...overdue });
    }
    // While the revision is short of nodes, a wait is not given up for another.
    const isBetter = best && !best.spills && (!tried || chooser.roomFor(query, best));
    const wasTried = tried?.tried.some(({ pinHash }) => pinHash === best?.pin.hash);
    if (own.spills && isBetter && !wasTried && !chooser.outlook.answerOn(pod)?.isComing)
      this.evict(pod, query, best, { code: 'SeatVacant', pin, other: best.pin.groups });
  }

  private evict(pod: PodRecord, query: PinQuery, next: PinOption | undefined, why: Reason): void {
    this.evictions.set(pod, why);
    const { seats, fixedSeat } = query.occupancy;
    const shift = (entry: number, by: number): void => {
      addTo(this.shifts, entry, by);
      if (this.strays && isStray(seats, entry, fixedSeat))
        this.strays[entry] = (this.strays[entry] ?? 0) + by;
    };
    shift(entryOf(query.state, query.compiled, pod), -1);
    shift(next?.entry ?? NO_ENTRY, 1);
    if (next) this.chooser.book(query, next);
  }

  private askOtherGroups(query: PinQuery, others: readonly PinOption[]): void {
    const { state, policy, revision, pod } = query;
    const { tried = [], failures = 0, reliefs = 0 } = this.tried ?? {};
    if (reliefs >= MOST_RELIEFS) return;
    const retryMs = failures <= EAGER_ROUNDS ? STRANDED_RETRY_MS : FIRST_BACKOFF_MS;
    for (const { pin } of others) {
      const shape = shapeOf(state, sized(pod, pin.values));
      // Where the scheduler refuses room that we see, the usual cause is anti-affinity among the workload's pods.
      const hadRoom = tried.some(({ pinHash, full }) => pinHash === pin.hash && !full);
      const awayFrom = hadRoom ? siblingsOf(state, revision) : undefined;
      for (const group of pin.groups)
        this.demands.push({ ...demandOf(group, shape, [policy]), retryMs, awayFrom });
    }
  }

  private backOff(): void {
    if (!this.tried || this.tried.retryAt) return;
    const { failures } = this.tried;
    const retryAt = this.asked.now + doubled(FIRST_BACKOFF_MS, failures, LONGEST_BACKOFF_MS);
    this.tried = { ...this.tried, failures: failures + 1, retryAt: timestamp(retryAt) };
  }
}

export function reviewPins(state: ClusterState, chooser: PinChooser, query: ReviewQuery): PinReview {
  const { revision } = query;
  const { uid, owner, orphaned, workload } = revision;
  const tried = remainderOf(state, chooser.outlook, revision, query.tried, query.now);
  const unchanged = {
    evictions: new Map<PodRecord, Reason>(),
    tried,
    failedWaits: [],
    demands: [],
    checkAt: Infinity,
  };
  // A ReplicaSet with too many pods is about to remove these, or has grown since we saw it. A StatefulSet
  // may remove none until these run.
  const hasTooMany = !revision.adapter.fixedSeat && state.podIndex.byOwner.get(uid).size > owner.replicas;
  if (orphaned || owner.terminating || hasTooMany || revision.adapter.runsToCompletion) return unchanged;

  // The last seats first, and in the same order each time, so that a repeated review names the same pods.
  const pods = [...state.podIndex.unbound.get(uid)]
    .filter(isRefusedPin)
    .sort((a, b) => (b.seat ?? 0) - (a.seat ?? 0) || compareText(a.uid, b.uid));
  const policy = state.resolver.policyFor(workload);
  if (policy && !policy.compiled) return unchanged;
  const governed =
    policy?.compiled &&
    governedBy(state, policy, state.fit.rulesFor(policy, owner.template) ?? policy.compiled, revision);
  if (governed?.placing !== 'Pinned') {
    const evictions = new Map<PodRecord, Reason>(pods.map((pod) => [pod, { code: 'NoLongerPinned' }]));
    return { ...unchanged, evictions, tried: undefined };
  }
  const reviewer = new Reviewer(chooser, governed, query, tried);
  reviewer.review(pods);
  return reviewer.result;
}
