/** Moves misplaced pods. One pass at a time covers the whole cluster: it advances the open moves, then starts more. */
import { setImmediate as yieldToRequests } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { WorkQueue } from '../kube/work-queue.js';
import type { Context, Note } from '../leader/context.js';
import { onCurrent } from '../leader/queues.js';
import { nameIn, type PolicyRecord } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import type { Workload } from '../seats/selection.js';
import { Listeners } from '../state/listeners.js';
import { announceEnd } from './announce.js';
import { reviewBatch } from './batch-review.js';
import { BatchStore } from './batches.js';
import { MOVING } from './move-status.js';
import type { Unplanned } from './plan.js';
import { Probes } from './probes.js';
import { Retries } from './retries.js';
import { MoveStarter } from './starter.js';
import { type SurgeParts, Surges } from './surges.js';

const SETTLE_MS = 1000;
// How often the deadlines of open batches are looked at. That sends no request.
const RECHECK_MS = 5000;
// Each start takes several requests, so a pass over a fleet can take minutes. Open moves are advanced this often within it.
const ADVANCE_MS = 1000;

interface Turn {
  policy: PolicyRecord;
  workload: Workload;
  note: Unplanned | undefined;
}

export class Rebalancer {
  /** A policy's notes changed. */
  readonly changes = new Listeners<[policy: string]>();
  private readonly parts: SurgeParts;
  private readonly surges: Surges;
  /** By policy UID. */
  private notes = new Map<string, readonly Note[]>();

  constructor(private readonly context: Context) {
    const { state, clock, signal } = context;
    const queue = new WorkQueue(context, { name: 'rebalance', perSecond: 1, concurrency: 1 }, () =>
      this.pass(),
    );
    const checkAt = (time: number): void => {
      if (time < Infinity) queue.add('', time - clock.now());
    };
    this.parts = {
      batches: new BatchStore(context, () => queue.add('', RECHECK_MS)),
      probes: new Probes(context),
      retries: new Retries(context, checkAt),
      checkAt,
    };
    this.surges = new Surges(context, this.parts);
    const check = (): void => queue.add('', SETTLE_MS);
    const { pods, nodes, membership, resolver, workloads, claims, volumes, groups } = state;
    for (const { changes } of [pods, nodes, membership, resolver, workloads, claims, volumes, groups])
      changes.add(check, signal);
    onCurrent(context, check);
  }

  notesOn(policy: PolicyRecord): readonly Note[] | undefined {
    return this.notes.get(policy.uid);
  }

  private get mayAct(): boolean {
    const { state, signal } = this.context;
    return state.sync === 'current' && !signal.aborted;
  }

  private policies(): PolicyRecord[] {
    const { batches } = this.parts;
    return this.context.state.policies
      .values()
      .filter((policy) => policy.rebalance ?? batches.of(policy).length > 0);
  }

  private async pass(): Promise<void> {
    const { context, parts, surges } = this;
    const { state, clock } = context;
    let advanced = await this.advanceOpenMoves();
    const betweenTurns = async (): Promise<void> => {
      await yieldToRequests();
      if (clock.monotonic() >= advanced.at + ADVANCE_MS) advanced = await this.advanceOpenMoves();
    };

    const policies = this.policies();
    const starter = new MoveStarter(context, parts, surges);
    const turns: Turn[] = [];
    for (const policy of policies) {
      for (const workload of state.resolver.candidatesFor(policy)) {
        await betweenTurns();
        if (!this.mayAct) return;
        if (!state.resolver.governs(policy, workload)) continue;
        const note = advanced.notes.get(workload.uid) ?? (await starter.start(policy, workload, false));
        turns.push({ policy, workload, note });
      }
    }
    const probers = turns.filter(({ note }) => note?.probes?.length);
    probers.sort((a, b) => parts.probes.turnOf(a.workload) - parts.probes.turnOf(b.workload));
    for (const turn of probers) {
      await betweenTurns();
      if (!this.mayAct) return;
      turn.note = await starter.start(turn.policy, turn.workload, true);
      if (turn.note?.reason === MOVING) parts.probes.sent(turn.workload);
    }
    if (!this.mayAct) return;
    parts.retries.sweep();
    this.publish(policies, turns);
  }

  /** Returns the surges' notes by their workloads' UIDs, and the monotonic time at which it ended. */
  private async advanceOpenMoves(): Promise<{ notes: Map<string, Note>; at: number }> {
    const notes = await this.surges.advance(() => this.mayAct);
    for (const policy of this.policies()) {
      if (!this.mayAct) break;
      await this.reviewBatches(policy);
      await yieldToRequests();
    }
    return { notes, at: this.context.clock.monotonic() };
  }

  private async reviewBatches(policy: PolicyRecord): Promise<void> {
    const { context, parts } = this;
    const now = context.clock.now();
    await parts.batches.review(policy, (before) => {
      const { batch, ending } = reviewBatch(context.state, policy, before, now);
      if (ending)
        announceEnd(
          context,
          policy,
          before.evictions.map(({ pod }) => pod),
          ending,
        );
      if (batch?.evictions.length) parts.checkAt(now + RECHECK_MS);
      return batch;
    });
  }

  private publish(policies: readonly PolicyRecord[], turns: readonly Turn[]): void {
    const before = this.notes;
    const notes = new Map<string, Note[]>(policies.map(({ uid }) => [uid, []]));
    for (const { policy, workload, note } of turns) {
      if (!note) continue;
      this.parts.checkAt(note.checkAt ?? Infinity);
      notes
        .get(policy.uid)
        ?.push({ reason: note.reason, message: `${nameIn(policy, workload)}: ${note.message}` });
    }
    for (const own of notes.values())
      own.sort((a, b) => Number(b.reason === MOVING) - Number(a.reason === MOVING));
    this.notes = notes;
    for (const policy of policies)
      if (!isDeepStrictEqual(notes.get(policy.uid), before.get(policy.uid)))
        this.changes.notify(keyOf(policy));
  }
}
