/**
 * Asks autoscalers for room, with one placeholder for each pod that needs some. They are made together, so an autoscaler
 * picks the sizes that it would have picked for the pods themselves. One that has ended is not made again unasked.
 */
import { TIMEOUT } from '../api/node-group.js';
import { doubled } from '../kube/backoff.js';
import { wallTimeOf } from '../kube/clock.js';
import { ApiError, hasStatus, messageOf } from '../kube/errors.js';
import { groupBy, interleaved } from '../kube/turns.js';
import { WorkQueue } from '../kube/work-queue.js';
import type { Context } from '../leader/context.js';
import { onAnyChange } from '../leader/queues.js';
import type { PodRecord } from '../objects/pod.js';
import { asksAtLeast } from '../seats/shape.js';
import { Listeners } from '../state/listeners.js';
import type { AutoscalerEvents } from './autoscaler-events.js';
import { type Demand, kindOf } from './demand.js';
import { concerns } from './outlook.js';
import type { PlaceholderPods } from './placeholder-pods.js';
import type { Shortages } from './shortages.js';

export const MOST_PLACEHOLDERS = 500;
export const PROBE_OUTCOMES = ['bound', 'refused', 'timed_out'] as const;

const SETTLE_MS = 200;
const WRITES_AT_ONCE = 16;
// A refused one stays this long, since another autoscaler may be slower to see it, and Karpenter refuses for a limit
// that it finds 10 s later to be far off.
const SECOND_OPINION_MS = 30_000;
// A pod gives up a moment before its placeholder would, since it began to wait first.
const GIVING_UP_MS = 3000;
const LONGEST_HOLD_MS = 15 * 60_000;
const FIRST_PAUSE_MS = 1000;
const ABSENCE_MS = 20;

/** Times are on the monotonic clock. */
export interface Placeholder {
  readonly requester: string;
  readonly namespace: string;
  readonly kind: string;
  demand: Demand;
  /** Undefined until it is made. */
  pod?: PodRecord;
  node?: string;
  outcome?: (typeof PROBE_OUTCOMES)[number];
  /** Why it cannot be made. */
  refusal?: string;
  /** When it was first made, and then when it was bound. */
  since?: number;
}

/** A namespace's placeholders of a kind that is refused, is removed by others or gets useless room are made ever more rarely. */
interface Pause {
  count: number;
  until: number;
  forgetAt: number;
  refusal: string | undefined;
}

const pauseKey = ({ namespace, kind }: Placeholder): string => `${namespace} ${kind}`;

async function inBatches<T>(items: readonly T[], write: (item: T) => Promise<void>): Promise<void> {
  for (let at = 0; at < items.length; at += WRITES_AT_ONCE) {
    // None may be left under way, or the next pass would make it again.
    const results = await Promise.allSettled(items.slice(at, at + WRITES_AT_ONCE).map(write));
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }
}

export class Placeholders {
  /** One was bound, has failed, was refused or has ended. */
  readonly changes = new Listeners<[placeholder: Placeholder]>();
  private readonly byRequester = new Map<string, Placeholder[]>();
  /** By `pauseKey`. */
  private readonly pauses = new Map<string, Pause>();
  /** By group: how many are under way, and when the last is over. */
  private readonly handOvers = new Map<string, { count: number; until: number; removed?: Promise<void> }>();
  private readonly queue: WorkQueue;

  constructor(
    private readonly context: Context,
    private readonly pods: PlaceholderPods,
    private readonly shortages: Shortages,
    private readonly events: AutoscalerEvents,
  ) {
    const { state, signal } = context;
    this.queue = new WorkQueue(context, { name: 'probe', perSecond: 5, concurrency: 1 }, () => this.pass());
    state.pods.changes.add((pod, _, after) => {
      if (!pods.isOurs(pod)) return;
      const own = this.all().find((one) => one.pod?.uid === pod.uid);
      if (own && after?.life !== 'active') this.discard(own);
      else if (own) this.judge(own);
      this.check();
    }, signal);
    onAnyChange(context, [shortages, events], () => this.check());
    // The next leader, if there is one, removes any that is left.
    signal.addEventListener('abort', () => {
      inBatches(pods.all(), (pod) => pods.delete(pod)).catch(() => undefined);
    });
  }

  of(requester: string): readonly Placeholder[] {
    return this.byRequester.get(requester) ?? [];
  }

  all(): Placeholder[] {
    return [...this.byRequester.values()].flat();
  }

  /** Replaces what the requester asks for. Of the placeholders that it has, those that have got furthest stay. */
  request(requester: string, namespace: string, demands: readonly Demand[]): void {
    const before = this.of(requester);
    if (before.length + demands.length === 0) return;
    const rankOf = ({ node, pod }: Placeholder): number => Number(Boolean(node)) + Number(Boolean(pod));
    const known = groupBy(
      before.toSorted((a, b) => rankOf(a) - rankOf(b)),
      ({ kind }) => kind,
    );
    const wanted = demands.map((demand) => {
      const kind = kindOf(demand);
      return Object.assign(known.get(kind)?.pop() ?? { requester, namespace, kind }, { demand });
    });
    this.set(requester, wanted);
    const dropped = [...known.values()].flat();
    for (const one of dropped) {
      this.judge(one, GIVING_UP_MS);
      this.changes.notify(one);
    }
    if (wanted.length !== before.length || dropped.length > 0) this.check();
  }

  /** A bound one has served its purpose. */
  claim(placeholder: Placeholder): void {
    this.pauses.delete(pauseKey(placeholder));
    this.end(placeholder);
  }

  /** Frees the room of one that has been claimed, sooner than the next pass would. */
  async vacate({ pod }: Placeholder): Promise<void> {
    if (pod) await this.pods.delete(pod);
  }

  /**
   * Frees a bound one's room for a pod with an open pin. That pod would go elsewhere if a waiting placeholder took the
   * room first, so those are removed for a moment: the longer, the more there are, which bounds the writes.
   */
  async handOver(placeholder: Placeholder): Promise<void> {
    const { clock } = this.context;
    const { group } = placeholder.demand;
    const waiting = this.waitingFor(placeholder.demand).flatMap((one) => {
      const { pod = [] } = one;
      one.pod = undefined;
      if (one.outcome) this.end(one);
      return pod;
    });
    const open = this.handOvers.get(group) ?? { count: 0, until: 0 };
    this.handOvers.set(group, open);
    open.count++;
    const removed = (open.removed = Promise.allSettled([
      open.removed,
      inBatches(waiting, (pod) => this.pods.delete(pod)),
    ]).then(() => undefined));
    this.claim(placeholder);
    await removed
      .then(() => this.vacate(placeholder))
      .finally(() => {
        open.count--;
        open.until = Math.max(open.until, clock.monotonic() + FIRST_PAUSE_MS + waiting.length * ABSENCE_MS);
      });
  }

  /** Whether room for this demand that looks free may go to a placeholder, or to a pod that has been handed it. */
  isContested(demand: Demand): boolean {
    return this.handOverMs(demand.group) > 0 || this.waitingFor(demand).length > 0;
  }

  /** For one that has been of no use. */
  discard(placeholder: Placeholder): void {
    this.pause(placeholder);
    this.end(placeholder);
  }

  /** The waiting ones that would fit the room of this demand. */
  private waitingFor({ group, shape: { requests } }: Demand): Placeholder[] {
    const { pods } = this.context.state;
    const fits = ({ shape }: Demand): boolean => asksAtLeast({ requests }, { requests: shape.requests });
    return this.all().filter(
      ({ demand, pod }) => demand.group === group && pod && !pods.get(pod.uid)?.node && fits(demand),
    );
  }

  /** How much longer none is made in the group, at least. */
  private handOverMs(group: string): number {
    const { count = 0, until = 0 } = this.handOvers.get(group) ?? {};
    return count > 0 ? FIRST_PAUSE_MS : until - this.context.clock.monotonic();
  }

  private check(delayMs = SETTLE_MS): void {
    this.queue.add('', delayMs);
  }

  private set(requester: string, placeholders: Placeholder[]): void {
    if (placeholders.length > 0) this.byRequester.set(requester, placeholders);
    else this.byRequester.delete(requester);
  }

  private end(placeholder: Placeholder): void {
    const { requester } = placeholder;
    this.set(
      requester,
      this.of(requester).filter((one) => one !== placeholder),
    );
    this.changes.notify(placeholder);
    this.check();
  }

  private pause(placeholder: Placeholder, refusal?: string): void {
    const [key, { retryMs }] = [pauseKey(placeholder), placeholder.demand];
    const now = this.context.clock.monotonic();
    const { count = 0, until: last = 0 } = this.pauses.get(key) ?? {};
    const until = now + doubled(FIRST_PAUSE_MS, count, retryMs);
    if (now >= last) this.pauses.set(key, { count: count + 1, until, forgetAt: until + retryMs, refusal });
  }

  private setRefusal(placeholder: Placeholder, refusal: string | undefined): void {
    if (placeholder.refusal === refusal) return;
    placeholder.refusal = refusal;
    this.changes.notify(placeholder);
  }

  private async pass(): Promise<void> {
    const { state, clock, log } = this.context;
    if (state.pods.isBehind || state.groups.isBehind) return;
    for (const one of this.all()) this.judge(one);
    for (const [key, { forgetAt }] of this.pauses) if (clock.monotonic() > forgetAt) this.pauses.delete(key);
    const isHeldBack = ({ pod, demand: { group, shape, waitMs, isProbe } }: Placeholder): boolean =>
      !pod &&
      !isProbe &&
      this.shortages.shortagesOf(group).some((one) => concerns(one, shape, waitMs, clock.now()));
    const open = this.all().filter((one) => !isHeldBack(one));
    const allowed = interleaved(groupBy(open, ({ namespace }) => namespace).values());
    for (const one of allowed.splice(MOST_PLACEHOLDERS)) {
      Object.assign(one, { pod: undefined, node: undefined, outcome: undefined, since: undefined });
      this.setRefusal(one, `${MOST_PLACEHOLDERS} placeholders are in use`);
    }

    const kept = new Set(allowed.map(({ pod }) => pod?.uid));
    const spent = this.pods.all().filter(({ uid }) => !kept.has(uid));
    const swept = inBatches(spent, (pod) => this.pods.delete(pod));
    await swept.catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      log.warn({ error: messageOf(error) }, 'a placeholder was not removed');
    });
    await inBatches(
      allowed.filter(({ pod }) => !pod),
      (one) => this.make(one, swept),
    );
  }

  /** Creates the pod once `swept` has deleted the unwanted ones. Otherwise their number could pass the cap. */
  private async make(placeholder: Placeholder, swept: Promise<void>): Promise<void> {
    const { clock, log } = this.context;
    const { requester, demand } = placeholder;
    const { until = 0, refusal } = this.pauses.get(pauseKey(placeholder)) ?? {};
    const waitMs = Math.max(until - clock.monotonic(), this.handOverMs(demand.group));
    if (!this.of(requester).includes(placeholder)) return;
    if (waitMs > 0) {
      this.setRefusal(placeholder, refusal);
      return this.check(waitMs);
    }
    try {
      await swept;
      placeholder.pod = await this.pods.create(demand);
      placeholder.since ??= clock.monotonic();
      this.setRefusal(placeholder, undefined);
    } catch (error) {
      if (!(error instanceof ApiError) || error.status === 429) throw error;
      if (error.message !== refusal)
        log.warn({ group: demand.group, error: error.message }, 'placeholder refused');
      this.pause(placeholder, error.message);
      this.setRefusal(placeholder, error.message);
    }
    this.check();
  }

  /** Notes its outcome, if it has one, and ends it when its time is up. */
  private judge(placeholder: Placeholder, slackMs = 0): void {
    const { state, clock } = this.context;
    const { pod, demand, since } = placeholder;
    if (!pod || since === undefined) return;
    const now = clock.monotonic();
    const node = state.pods.get(pod.uid)?.node;
    if (node && !placeholder.node) return this.succeed(placeholder, node);
    if (node)
      return now < since + LONGEST_HOLD_MS
        ? this.check(since + LONGEST_HOLD_MS - now)
        : this.end(placeholder);

    const { isComing, source = TIMEOUT, quote } = this.events.answerOn(pod) ?? {};
    const endsAt = since + (isComing === false ? SECOND_OPINION_MS : demand.waitMs);
    const failure = { source: isComing ? TIMEOUT : source, quote, since: wallTimeOf(clock, since) };
    if (!placeholder.outcome && (isComing === false || now + slackMs >= endsAt)) {
      this.shortages.prove(demand, failure);
      this.conclude(placeholder, failure.source === TIMEOUT ? 'timed_out' : 'refused');
    }
    if (now < endsAt) return this.check(endsAt - now);
    // One that was made with it may since have got the last node, and so ended the shortage.
    if (!this.shortages.isKnown(demand)) this.shortages.prove(demand, failure);
    this.end(placeholder);
  }

  private succeed(placeholder: Placeholder, node: string): void {
    const { state, clock } = this.context;
    const { group, shape, isProbe } = placeholder.demand;
    const isNewNode = (state.nodes.get(node)?.created ?? Infinity) >= (placeholder.pod?.created ?? 0);
    // The group grows again, so every shape is asked for together. Those that are still short are soon refused.
    if (isProbe && isNewNode) this.shortages.drop(group, () => true);
    else this.shortages.relieve(group, shape);
    Object.assign(placeholder, { node, since: clock.monotonic() });
    this.conclude(placeholder, 'bound');
    this.check(LONGEST_HOLD_MS);
  }

  private conclude(placeholder: Placeholder, outcome: Placeholder['outcome']): void {
    placeholder.outcome = outcome;
    this.context.metrics.probes.inc({ group: placeholder.demand.group, outcome });
    this.changes.notify(placeholder);
  }
}
