/** Asks node groups for nodes: to end a shortage, or to get room for a move. */
import { isDeepStrictEqual } from 'node:util';
import { hasStatus, messageOf } from '../kube/errors.js';
import { WorkQueue } from '../kube/work-queue.js';
import type { Context } from '../leader/context.js';
import { onAnyChange } from '../leader/queues.js';
import type { Reason } from '../reasons/reason.js';
import { Listeners } from '../state/listeners.js';
import type { AutoscalerEvents } from './autoscaler-events.js';
import { type Demand, distinctByGroup } from './demand.js';
import { GroupProber } from './group-prober.js';
import type { ProbePods } from './probe-pods.js';
import type { Shortages } from './shortages.js';

const SETTLE_MS = 200;

export class Prober {
  /** A group's probe was bound, or the API server has begun or ceased to refuse its probes. */
  readonly changes = new Listeners<[group: string]>();
  private readonly groups = new Map<string, GroupProber>();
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
      if (after?.life !== 'active') for (const group of this.groups.values()) group.noteGone(pod);
      check();
    }, signal);
    state.groups.changes.add(({ name }, _, after) => after ?? this.groups.delete(name), signal);
    onAnyChange(context, [shortages, events, state.groups], check);
    signal.addEventListener('abort', () => {
      // The next leader, if there is one, removes any that is left.
      for (const { pod } of this.groups.values()) if (pod) pods.delete(pod).catch(() => undefined);
    });
  }

  /** Replaces the demands of moves. */
  demand(all: readonly Demand[]): void {
    const byGroup = distinctByGroup(all);
    for (const { name } of this.context.state.groups.values()) {
      const group = this.of(name);
      const own = byGroup.get(name) ?? [];
      if (isDeepStrictEqual(own, group.demands)) continue;
      group.demands = own;
      this.queue.add('', SETTLE_MS);
    }
  }

  /** Frees the room that probes hold, for the moves that are about to be planned. Those then say what they still lack. */
  async vacate(): Promise<void> {
    for (const group of this.groups.values()) {
      const pod = group.giveUpRoom();
      // If it fails, the next pass tries again.
      if (pod) await this.pods.delete(pod).catch(() => this.queue.add(''));
    }
  }

  /** A move to these groups has started. */
  noteMove(groups: readonly string[]): void {
    for (const group of groups) this.groups.get(group)?.noteMove();
  }

  /** The API server's words, if it refuses the group's probes. */
  refusalIn(group: string): string | undefined {
    return this.groups.get(group)?.refusal;
  }

  /** What is done about a demand. */
  progressOf({ group, shape }: Demand): Reason {
    return this.of(group).progressOf(shape);
  }

  private of(group: string): GroupProber {
    const known = this.groups.get(group);
    if (known) return known;
    const { context, shortages, events } = this;
    const made = new GroupProber(context, group, {
      shortages,
      events,
      // Sweeping first keeps it to one probe at a time, even if none can be deleted.
      create: (demand) => this.sweep().then(() => this.pods.create(demand)),
      checkAt: (time) => void (time < Infinity && this.queue.add('', time - context.clock.now())),
      onChange: () => this.changes.notify(group),
    });
    this.groups.set(group, made);
    return made;
  }

  private async pass(): Promise<void> {
    const { state, log } = this.context;
    if (state.pods.isBehind || state.groups.isBehind) return;
    for (const { name } of [...state.groups.values()]) await this.of(name).advance();
    await this.sweep().catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      log.warn({ error: messageOf(error) }, 'a probe was not removed');
    });
  }

  /** Removes the probes that are done with, an earlier leader's among them. */
  private async sweep(): Promise<void> {
    const wanted = new Set([...this.groups.values()].map(({ pod }) => pod?.uid));
    for (const pod of this.pods.all()) if (!wanted.has(pod.uid)) await this.pods.delete(pod);
  }
}
