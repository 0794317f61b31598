/** The probes of one node group, one at a time: which shape is asked for next, and what comes of it. */
import { isDeepStrictEqual } from 'node:util';
import { type Shape, type Shortage, TIMEOUT } from '../api/node-group.js';
import { doubled } from '../kube/backoff.js';
import { followSteps } from '../kube/clock.js';
import { ApiError } from '../kube/errors.js';
import { wholeSeconds } from '../kube/text.js';
import type { Context } from '../leader/context.js';
import type { PodRecord } from '../objects/pod.js';
import type { Reason } from '../reasons/reason.js';
import { asksAtLeast } from '../seats/shape.js';
import type { AutoscalerEvents } from './autoscaler-events.js';
import { type Demand, standingDemand } from './demand.js';
import { type Question, questionsOf } from './questions.js';
import type { Shortages } from './shortages.js';

// Longer than an autoscaler takes to answer. After it, a probe for which no node is coming gives way to another shape.
const TURN_MS = 15_000;
// A refused probe stays this long, since another autoscaler may be slower to see it, and Karpenter refuses for a limit
// that it finds 10 s later to be far off.
const SECOND_OPINION_MS = 30_000;
const FIRST_PAUSE_MS = 1000;

export const PROBE_OUTCOMES = ['bound', 'refused', 'timed_out'] as const;

interface Parts {
  shortages: Shortages;
  events: AutoscalerEvents;
  create: (demand: Demand) => Promise<PodRecord>;
  checkAt: (time: number) => void;
  onChange: () => void;
}

interface Probe {
  pod: PodRecord;
  demand: Demand;
  outcome?: (typeof PROBE_OUTCOMES)[number];
}

/** How the asking for one shape has gone. Times are milliseconds since the epoch. */
interface History {
  /** When the first probe was sent that has had no outcome yet. Its wait goes on through other shapes' turns. */
  since?: number;
  sentAt: number;
  notBefore: number;
  /** Probes that were bound since a move last started. If the room that they get is of no use, they must become rare. */
  unused: number;
  /** Probes in a row that the API server has refused, and when a shortage lapses if that goes on. */
  refusals: number;
  lapsesAt?: number;
}

export class GroupProber {
  demands: readonly Demand[] = [];
  /** The API server's words, while it refuses probes. */
  refusal: string | undefined;
  /** One that is forgotten is swept up. */
  private probe: Probe | undefined;
  /** By shape. */
  private readonly histories = new Map<string, History>();
  private readonly now: () => number;

  constructor(
    private readonly context: Context,
    private readonly group: string,
    private readonly parts: Parts,
  ) {
    this.now = followSteps(context.clock, (stepMs) => {
      for (const history of this.histories.values())
        for (const time of ['since', 'sentAt', 'notBefore', 'lapsesAt'] as const)
          if (history[time]) history[time] += stepMs;
    });
  }

  get pod(): PodRecord | undefined {
    return this.probe?.pod;
  }

  noteGone({ uid }: PodRecord): void {
    if (this.pod?.uid === uid) this.probe = undefined;
  }

  noteMove(): void {
    for (const history of this.histories.values()) history.unused = 0;
  }

  /** Returns the probe if it is bound, and forgets it and the moves' demands. */
  giveUpRoom(): PodRecord | undefined {
    const { probe } = this;
    if (probe?.outcome !== 'bound') return undefined;
    this.probe = undefined;
    this.demands = [];
    return probe.pod;
  }

  progressOf(shape: Shape): Reason {
    if (this.refusal) return { code: 'ProbeRefused', quote: this.refusal };
    const now = this.now();
    const shortage = this.shortages.find((one) => asksAtLeast(shape, one.shape));
    const at = shortage ? Date.parse(shortage.retryAt) : this.notBefore(shape);
    const isAsked = this.probe && asksAtLeast(shape, this.probe.demand.shape);
    return at > now && !isAsked ? { code: 'NextProbe', at } : { code: 'Probing' };
  }

  async advance(): Promise<void> {
    if (this.probe && !this.judge(this.probe)) this.probe = undefined;
    if (!this.probe) await this.ask();
  }

  private get shortages(): readonly Shortage[] {
    return this.parts.shortages.shortagesOf(this.group);
  }

  private notBefore(shape: Shape): number {
    return this.histories.get(JSON.stringify(shape))?.notBefore ?? 0;
  }

  private historyOf(shape: Shape): History {
    const key = JSON.stringify(shape);
    const history = this.histories.get(key) ?? { sentAt: 0, notBefore: 0, unused: 0, refusals: 0 };
    this.histories.set(key, history);
    return history;
  }

  private questions(): Question[] {
    const now = this.now();
    const notBefore = (shape: Shape): number => this.notBefore(shape);
    const questions = questionsOf(
      this.shortages,
      this.demands,
      notBefore,
      this.refusal ? notBefore : () => 0,
      now,
    );
    const asked = new Set(questions.map(({ shape }) => JSON.stringify(shape)));
    for (const [key, history] of this.histories) {
      if (asked.has(key)) continue;
      history.since = history.lapsesAt = undefined;
      if (now > history.notBefore + TURN_MS) this.histories.delete(key);
    }
    return questions;
  }

  /** Notes the probe's outcome, if it has one. Returns whether it is still of use. */
  private judge(probe: Probe): boolean {
    const { state } = this.context;
    const { shape, waitMs } = probe.demand;
    const now = this.now();
    const { since = now, sentAt } = this.historyOf(shape);
    if (state.pods.get(probe.pod.uid)?.node) {
      if (probe.outcome !== 'bound') this.succeed(probe);
      return this.demands.length > 0;
    }
    const answer = this.parts.events.answerOn(probe.pod);
    const deadline = Math.max(since + waitMs, sentAt + TURN_MS);
    if (!probe.outcome && answer?.isComing === false) this.fail(probe, answer.source);
    else if (!probe.outcome && now >= deadline) this.fail(probe, TIMEOUT);
    const standsUntil = answer?.isComing ? deadline : sentAt + SECOND_OPINION_MS;
    if (probe.outcome && now >= standsUntil) return false;

    const questions = this.questions();
    const others = questions.filter((one) => !isDeepStrictEqual(one.shape, shape));
    const nextDue = others.reduce((first, { dueAt }) => Math.min(first, dueAt), Infinity);
    const turnMs = probe.outcome ? 0 : answer ? Infinity : TURN_MS;
    const turnEnds = Math.max(sentAt + turnMs, nextDue);
    this.parts.checkAt(Math.min(probe.outcome ? standsUntil : deadline, turnEnds));
    return others.length < questions.length && now < turnEnds;
  }

  private conclude(probe: Probe, outcome: Probe['outcome'], pauseMs: number): void {
    probe.outcome = outcome;
    Object.assign(this.historyOf(probe.demand.shape), { since: undefined, notBefore: this.now() + pauseMs });
    this.context.metrics.probes.inc({ group: this.group, outcome });
  }

  private succeed(probe: Probe): void {
    const { shape, retryMs } = probe.demand;
    this.conclude(probe, 'bound', doubled(FIRST_PAUSE_MS, this.historyOf(shape).unused++, retryMs));
    this.parts.shortages.relieve(this.group, shape);
    this.parts.onChange();
  }

  private fail(probe: Probe, source: string): void {
    const now = this.now();
    const { shape, retryMs } = probe.demand;
    const isSame = (one: { shape: Shape }): boolean => isDeepStrictEqual(one.shape, shape);
    const known = this.shortages.find(isSame);
    const since = known?.since ?? wholeSeconds(this.historyOf(shape).since ?? now);
    this.conclude(probe, source === TIMEOUT ? 'timed_out' : 'refused', retryMs);
    const times = { since, probedAt: wholeSeconds(now), retryAt: wholeSeconds(now + retryMs) };
    this.parts.shortages.put(this.group, { shape, source, ...times });
  }

  /** Of the questions that are due, the one that was asked longest ago goes first. */
  private async ask(): Promise<void> {
    const { group, parts } = this;
    const now = this.now();
    const questions = this.questions();
    if (questions.length === 0) this.noteRefusal(undefined);
    for (const { dueAt, shortage } of questions.filter(({ dueAt }) => dueAt > now)) {
      parts.checkAt(dueAt);
      if (shortage) parts.shortages.put(group, { ...shortage, retryAt: wholeSeconds(dueAt) });
    }
    const sentAt = ({ shape }: Question): number => this.historyOf(shape).sentAt;
    const [next] = questions.filter(({ dueAt }) => dueAt <= now).sort((a, b) => sentAt(a) - sentAt(b));
    if (!next) return;
    // Whatever removes our probes must not get a new one for each.
    if (now < sentAt(next) + FIRST_PAUSE_MS) return parts.checkAt(sentAt(next) + FIRST_PAUSE_MS);

    const { shape, shortage } = next;
    const standing = shortage && standingDemand(this.context.state, group, shape);
    const demand = standing ? { ...standing, awayFrom: next.demand?.awayFrom } : next.demand;
    if (demand) await this.send(demand, shortage);
    else parts.shortages.drop(group, (one) => one === shortage);
    parts.checkAt(0);
  }

  private async send(demand: Demand, shortage: Shortage | undefined): Promise<void> {
    const { group, parts } = this;
    const now = this.now();
    const history = this.historyOf(demand.shape);
    history.sentAt = now;
    try {
      this.probe = { pod: await parts.create(demand), demand };
      Object.assign(history, { since: history.since ?? now, refusals: 0, lapsesAt: undefined });
      this.noteRefusal(undefined);
    } catch (error) {
      if (!(error instanceof ApiError) || error.status === 429) throw error;
      this.noteRefusal(error.message);
      history.notBefore = now + doubled(FIRST_PAUSE_MS, history.refusals++, demand.retryMs);
      if (!shortage) return;
      // With no way to ask, a shortage lapses after one interval.
      const lapsesAt = (history.lapsesAt ??= Date.parse(wholeSeconds(now + demand.retryMs)));
      if (now < lapsesAt)
        return parts.shortages.put(group, {
          ...shortage,
          retryAt: wholeSeconds(Math.min(history.notBefore, lapsesAt)),
        });
      history.lapsesAt = undefined;
      parts.shortages.drop(group, (one) => isDeepStrictEqual(one.shape, shortage.shape));
    }
  }

  private noteRefusal(refusal: string | undefined): void {
    if (refusal === this.refusal) return;
    if (refusal) this.context.log.warn({ group: this.group, error: refusal }, 'probe refused');
    this.refusal = refusal;
    this.parts.onChange();
  }
}
