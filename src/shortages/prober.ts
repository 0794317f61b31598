/** Asks node groups for nodes, with one probe at a time in each: to end a shortage, or to get room for a move. */
import { isDeepStrictEqual } from 'node:util';
import { type Shape, TIMEOUT } from '../api/node-group.js';
import { doubled } from '../kube/backoff.js';
import { hasStatus, messageOf } from '../kube/errors.js';
import { wholeSeconds } from '../kube/text.js';
import { WorkQueue } from '../kube/work-queue.js';
import type { Context } from '../leader/context.js';
import { onAnyChange } from '../leader/queues.js';
import type { PodRecord } from '../objects/pod.js';
import type { Reason } from '../reasons/reason.js';
import { asksAtLeast } from '../seats/shape.js';
import { Listeners } from '../state/listeners.js';
import type { AutoscalerEvents } from './autoscaler-events.js';
import { type Demand, standingDemand } from './demand.js';
import type { ProbePods } from './probe-pods.js';
import { type Question, questionsOf } from './questions.js';
import type { Shortages } from './shortages.js';

const SETTLE_MS = 200;
// Longer than an autoscaler takes to answer. After it, a probe for which no node is coming gives way to another shape.
const TURN_MS = 15_000;
const FIRST_PAUSE_MS = 1000;

export const PROBE_OUTCOMES = ['bound', 'refused', 'timed_out'];

interface Probe {
  pod: PodRecord;
  demand: Demand;
  isBound?: true;
}

/** How the asking for one shape has gone. */
interface Asking {
  /** The first probe that has had no outcome yet. A shape's turns add up to its wait. */
  since: number | undefined;
  sentAt: number;
  notBefore: number;
  /** Probes that were bound since a move last started. If the room that they get is of no use, they must become rare. */
  unused: number;
}

export class Prober {
  /** A group's probe was bound, or the API server has begun or ceased to refuse its probes. */
  readonly changes = new Listeners<[group: string]>();
  /** By group. */
  private readonly probes = new Map<string, Probe>();
  private readonly askings = new Map<string, Map<string, Asking>>();
  private readonly refusals = new Map<string, string>();
  private readonly demands: Record<'moves' | 'pins', readonly Demand[]> = { moves: [], pins: [] };
  private readonly queue: WorkQueue;

  constructor(
    private readonly context: Context,
    private readonly pods: ProbePods,
    private readonly shortages: Shortages,
    private readonly events: AutoscalerEvents,
  ) {
    const { state, signal } = context;
    this.queue = new WorkQueue(context, { name: 'probe', perSecond: 5, concurrency: 1 }, () => this.pass());
    const check = (): void => this.queue.add('', SETTLE_MS);
    state.pods.changes.add((pod, _, after) => {
      if (!pods.isProbe(pod)) return;
      for (const [group, probe] of this.probes)
        if (probe.pod.uid === pod.uid && after?.life !== 'active') this.probes.delete(group);
      check();
    }, signal);
    onAnyChange(context, [shortages, events, state.groups], check);
    signal.addEventListener('abort', () => {
      // The next leader, if there is one, removes any that is left.
      for (const { pod } of this.probes.values()) pods.delete(pod).catch(() => undefined);
    });
  }

  /** Replaces the demands of moves, or those of the pinned pods that have nowhere to go. */
  demand(whose: 'moves' | 'pins', demands: readonly Demand[]): void {
    if (isDeepStrictEqual(demands, this.demands[whose])) return;
    this.demands[whose] = demands;
    this.queue.add('', SETTLE_MS);
  }

  /** Frees the room that probes hold, for the moves that are about to be planned. Those then say what they still lack. */
  async vacate(): Promise<void> {
    for (const [group, { pod, isBound }] of this.probes) {
      if (!isBound) continue;
      this.probes.delete(group);
      this.demands.moves = this.demands.moves.filter((one) => one.group !== group);
      // The next pass tries again.
      await this.pods.delete(pod).catch(() => this.queue.add(''));
    }
  }

  /** A move to these groups has started. */
  noteMove(groups: readonly string[]): void {
    for (const group of groups)
      for (const asking of this.askings.get(group)?.values() ?? []) asking.unused = 0;
  }

  /** The API server's words, if it refused the group's last probe. */
  refusalIn(group: string): string | undefined {
    return this.refusals.get(group);
  }

  /** What is done about a demand. */
  progressOf({ group, shape }: Demand): Reason {
    const quote = this.refusals.get(group);
    if (quote) return { code: 'ProbeRefused', quote };
    const shortage = this.shortages.shortagesOf(group).find((one) => asksAtLeast(shape, one.shape));
    const at = shortage ? Date.parse(shortage.retryAt) : this.notBefore(group, shape);
    const isAsked =
      asksAtLeast(shape, this.probes.get(group)?.demand.shape ?? shape) && this.probes.has(group);
    return at > this.context.clock.now() && !isAsked ? { code: 'NextProbe', at } : { code: 'Probing' };
  }

  private async pass(): Promise<void> {
    const { state, log } = this.context;
    if (state.sync !== 'current') return;
    for (const known of [this.probes, this.askings, this.refusals])
      for (const group of known.keys()) if (!state.groups.get(group)) known.delete(group);
    for (const { name } of [...state.groups.values()]) {
      this.judge(name);
      if (!this.probes.has(name)) await this.ask(name);
    }
    await this.sweep().catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      log.warn({ error: messageOf(error) }, 'a probe was not removed');
    });
  }

  private checkAt(time: number): void {
    if (time < Infinity) this.queue.add('', time - this.context.clock.now());
  }

  private notBefore(group: string, shape: Shape): number {
    const { retryAt = '' } = this.context.state.groups.get(group)?.status.probe ?? {};
    const asking = this.askings.get(group)?.get(JSON.stringify(shape));
    return Math.max(asking?.notBefore ?? 0, Date.parse(retryAt) || 0);
  }

  private askingFor(group: string, shape: Shape): Asking {
    const askings = this.askings.get(group) ?? new Map<string, Asking>();
    const key = JSON.stringify(shape);
    const asking = askings.get(key) ?? { since: undefined, sentAt: 0, notBefore: 0, unused: 0 };
    this.askings.set(group, askings.set(key, asking));
    return asking;
  }

  private questionsFor(group: string): Question[] {
    const now = this.context.clock.now();
    const demands = [...this.demands.moves, ...this.demands.pins].filter((one) => one.group === group);
    const shortages = this.shortages.shortagesOf(group);
    const questions = questionsOf(shortages, demands, (shape) => this.notBefore(group, shape), now);
    const asked = new Set(questions.map(({ shape }) => JSON.stringify(shape)));
    const askings = this.askings.get(group) ?? new Map<string, Asking>();
    for (const [key, asking] of askings) {
      if (asked.has(key)) continue;
      asking.since = undefined;
      if (now > asking.notBefore + TURN_MS) askings.delete(key);
    }
    return questions;
  }

  /** Forgets the group's probe if it has done its job. It is then swept up. */
  private judge(group: string): void {
    const { state, clock } = this.context;
    const probe = this.probes.get(group);
    if (!probe) return;
    const { shape, waitMs } = probe.demand;
    const now = clock.now();
    const asking = this.askingFor(group, shape);
    if (state.pods.get(probe.pod.uid)?.node) {
      if (!probe.isBound) this.succeed(probe, asking);
      if (!this.demands.moves.some((one) => one.group === group)) this.probes.delete(group);
      return;
    }
    const answer = this.events.answerOn(probe.pod);
    const deadline = (asking.since ?? now) + waitMs;
    if (answer?.isComing === false) return this.fail(probe.demand, answer.source);
    if (now >= deadline) return this.fail(probe.demand, TIMEOUT);

    const questions = this.questionsFor(group);
    const others = questions.filter((one) => !isDeepStrictEqual(one.shape, shape));
    const nextDue = others.reduce((first, { dueAt }) => Math.min(first, dueAt), Infinity);
    const turnEnds = answer ? Infinity : Math.max(asking.sentAt + TURN_MS, nextDue);
    if (others.length === questions.length || now >= turnEnds) this.probes.delete(group);
    else this.checkAt(Math.min(deadline, turnEnds));
  }

  private succeed(probe: Probe, asking: Asking): void {
    const { clock, metrics } = this.context;
    const { group, shape, retryMs } = probe.demand;
    probe.isBound = true;
    asking.since = undefined;
    asking.notBefore = clock.now() + doubled(FIRST_PAUSE_MS, asking.unused++, retryMs);
    this.shortages.end(group, (one) => asksAtLeast(shape, one.shape));
    metrics.probes.inc({ group, outcome: 'bound' });
    this.changes.notify(group);
  }

  private fail({ group, shape, retryMs }: Demand, source: string): void {
    const { clock, metrics } = this.context;
    const now = clock.now();
    const asking = this.askingFor(group, shape);
    const known = this.shortages.shortagesOf(group).find((one) => isDeepStrictEqual(one.shape, shape));
    this.shortages.put(group, {
      shape,
      since: known?.since ?? wholeSeconds(asking.since ?? now),
      source,
      probedAt: wholeSeconds(now),
      retryAt: wholeSeconds(now + retryMs),
    });
    Object.assign(asking, { since: undefined, notBefore: now + retryMs });
    this.probes.delete(group);
    metrics.probes.inc({ group, outcome: source === TIMEOUT ? 'timed_out' : 'refused' });
  }

  /** Of the questions that are due, the one that was asked longest ago goes first. */
  private async ask(group: string): Promise<void> {
    const { state, clock } = this.context;
    const now = clock.now();
    const questions = this.questionsFor(group);
    for (const { dueAt, shortage } of questions) {
      if (dueAt <= now) continue;
      this.checkAt(dueAt);
      if (shortage) this.shortages.put(group, { ...shortage, retryAt: wholeSeconds(dueAt) });
    }
    const sentAt = ({ shape }: Question): number => this.askingFor(group, shape).sentAt;
    const [next] = questions.filter(({ dueAt }) => dueAt <= now).sort((a, b) => sentAt(a) - sentAt(b));
    if (!next) return;
    const { shape, shortage } = next;
    // Whatever removes our probes must not get a new one for each.
    if (now < sentAt(next) + FIRST_PAUSE_MS) return this.checkAt(sentAt(next) + FIRST_PAUSE_MS);
    const standing = shortage && standingDemand(state, group, shape);
    const demand = standing ? { ...standing, awayFrom: next.demand?.awayFrom } : next.demand;
    if (demand && (await this.send(demand))) return;
    // Nobody needs to know any more, or there is no way to ask. Then a shortage lapses after one interval.
    if (shortage && demand && !shortage.probedAt) {
      const retryAt = wholeSeconds(now + demand.retryMs);
      this.shortages.put(group, { ...shortage, probedAt: wholeSeconds(now), retryAt });
    } else this.shortages.end(group, (one) => one === shortage);
    this.checkAt(now);
  }

  /** Returns false if the API server refuses. */
  private async send(demand: Demand): Promise<boolean> {
    const { clock, log } = this.context;
    const { group, shape, retryMs } = demand;
    const now = clock.now();
    const asking = this.askingFor(group, shape);
    try {
      await this.sweep();
      this.probes.set(group, { pod: await this.pods.create(demand), demand });
    } catch (error) {
      if (!hasStatus(error, 400, 403, 404, 422)) throw error;
      log.warn({ group, error: error.message }, 'probe refused');
      asking.notBefore = now + retryMs;
      this.noteRefusal(group, error.message);
      return false;
    }
    this.noteRefusal(group, undefined);
    asking.since ??= now;
    asking.sentAt = now;
    this.checkAt(now);
    return true;
  }

  private noteRefusal(group: string, refusal: string | undefined): void {
    if (refusal === this.refusals.get(group)) return;
    if (refusal) this.refusals.set(group, refusal);
    else this.refusals.delete(group);
    this.changes.notify(group);
  }

  /** Removes the probes that are done with, an earlier leader's among them. */
  private async sweep(): Promise<void> {
    const wanted = new Set([...this.probes.values()].map(({ pod }) => pod.uid));
    for (const pod of this.pods.all()) if (!wanted.has(pod.uid)) await this.pods.delete(pod);
  }
}
