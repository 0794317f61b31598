/** Moves misplaced pods. One pass at a time covers the whole cluster: it advances the open moves, then starts more. */
import { setImmediate as yieldToRequests } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Cause } from '../api/policy-status.js';
import { WorkQueue } from '../kube/work-queue.js';
import type { Context } from '../leader/context.js';
import { onAnyChange } from '../leader/queues.js';
import { nameIn, type PolicyRecord } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import { causeOf, type Reason } from '../reasons/reason.js';
import type { Workload } from '../seats/selection.js';
import type { Supply } from '../shortages/supply.js';
import { Listeners } from '../state/listeners.js';
import { type MoveParts, Mover } from './mover.js';
import type { Unplanned } from './plan.js';
import { Probation } from './probation.js';
import { Retries } from './retries.js';
import { Rounds } from './rounds.js';
import { MoveStarter } from './starter.js';

const SETTLE_MS = 1000;
const RETRY_MS = 5000;
// Each start takes several requests, so a pass over a fleet can take minutes. Open moves are advanced this often within it.
const ADVANCE_MS = 1000;

interface Turn {
  policy: PolicyRecord;
  workload: Workload;
  /** What its open move is doing, or why none starts. */
  notes: readonly Unplanned[];
}

export class Rebalancer {
  /** A policy's causes changed. */
  readonly changes = new Listeners<[policy: string]>();
  private readonly parts: MoveParts;
  private readonly mover: Mover;
  /** By policy UID. */
  private causes = new Map<string, readonly Cause[]>();

  constructor(
    private readonly context: Context,
    supply: Supply,
  ) {
    const { state, clock } = context;
    const queue = new WorkQueue(context, { name: 'rebalance', perSecond: 1, concurrency: 1 }, () =>
      this.pass(),
    );
    const checkAt = (time: number): void => {
      if (time < Infinity) queue.add('', time - clock.now());
    };
    this.parts = {
      rounds: new Rounds(context),
      probation: new Probation(context),
      supply,
      retries: new Retries(context, checkAt),
      checkAt,
    };
    this.mover = new Mover(context, this.parts);
    const check = (): void => queue.add('', SETTLE_MS);
    const { pods, nodes, membership, resolver, workloads, claims, volumes, groups } = state;
    onAnyChange(
      context,
      [pods, nodes, membership, resolver, workloads, claims, volumes, groups, supply.prober],
      check,
    );
  }

  /** Undefined until a pass has looked at the policy. */
  causesFor(policy: PolicyRecord): readonly Cause[] | undefined {
    return this.causes.get(policy.uid);
  }

  private get mayAct(): boolean {
    const { state, signal } = this.context;
    return state.sync === 'current' && !signal.aborted;
  }

  private policies(): PolicyRecord[] {
    const { rounds } = this.parts;
    return this.context.state.policies
      .values()
      .filter((policy) => policy.rebalance ?? rounds.of(policy).length > 0);
  }

  private async pass(): Promise<void> {
    const { context, parts, mover } = this;
    const { state, clock } = context;
    let advanced = await this.advanceOpenMoves();
    const betweenTurns = async (): Promise<void> => {
      await yieldToRequests();
      if (clock.monotonic() >= advanced.at + ADVANCE_MS) advanced = await this.advanceOpenMoves();
    };

    if (this.mayAct) await parts.supply.prober.vacate();
    const policies = this.policies();
    const starter = new MoveStarter(context, parts, mover);
    const turns: Turn[] = [];
    for (const policy of policies) {
      for (const workload of state.resolver.candidatesFor(policy)) {
        await betweenTurns();
        if (!this.mayAct) return;
        if (!state.resolver.governs(policy, workload)) continue;
        const notes = advanced.notes.get(workload.uid) ?? (await starter.start(policy, workload)) ?? [];
        turns.push({ policy, workload, notes: [notes].flat() });
      }
    }
    if (!this.mayAct) return;
    parts.retries.sweep();
    this.askForRoom(turns);
    this.publish(policies, turns);
  }

  /** A probe would take the room of a replacement that is still to be made, so it waits for that. */
  private askForRoom(turns: readonly Turn[]): void {
    const { prober } = this.parts.supply;
    const awaited = this.mover.groupsAwaitingPods();
    const demands = turns.flatMap(({ notes }) => notes[0]?.demands ?? []);
    prober.demand(
      'moves',
      demands.filter(({ group }) => !awaited.has(group)),
    );
    for (const turn of turns) {
      const [note] = turn.notes;
      const [demand] = note?.demands ?? [];
      if (note && demand) turn.notes = [{ ...note, next: prober.progressOf(demand) }];
    }
  }

  /** Returns the moves' notes by their workloads' UIDs, and the monotonic time at which it ended. */
  private async advanceOpenMoves(): Promise<{ notes: Map<string, Reason[]>; at: number }> {
    const { clock } = this.context;
    const { rounds, checkAt } = this.parts;
    if (this.mayAct) this.mover.reviewProbation();
    const notes = await this.mover.advance(() => this.mayAct);
    for (const policy of this.policies()) {
      if (!this.mayAct) break;
      if (!(await rounds.tidy(policy))) checkAt(clock.now() + RETRY_MS);
      await yieldToRequests();
    }
    return { notes, at: clock.monotonic() };
  }

  private publish(policies: readonly PolicyRecord[], turns: readonly Turn[]): void {
    const before = this.causes;
    const causes = (this.causes = new Map<string, Cause[]>(policies.map(({ uid }) => [uid, []])));
    for (const { policy, workload, notes } of turns) {
      for (const note of notes) {
        this.parts.checkAt(note.checkAt ?? Infinity);
        causes.get(policy.uid)?.push(causeOf('Rebalancing', nameIn(policy, workload), note));
      }
    }
    for (const policy of policies) {
      const own = causes
        .get(policy.uid)
        ?.sort((a, b) => Number(b.reason === 'Moving') - Number(a.reason === 'Moving'));
      if (!isDeepStrictEqual(own, before.get(policy.uid))) this.changes.notify(keyOf(policy));
    }
  }
}
