/** Moves misplaced pods. One pass at a time covers the whole cluster: it advances the open moves, then starts more. */
import { setImmediate as yieldToRequests } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Cause } from '../api/policy-status.js';
import { compareText } from '../kube/text.js';
import { WorkQueue } from '../kube/work-queue.js';
import type { Context } from '../leader/context.js';
import { onAnyChange } from '../leader/queues.js';
import { nameIn, type PolicyRecord } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import { causeOf, type Reason } from '../reasons/reason.js';
import type { Workload } from '../seats/selection.js';
import type { Supply } from '../shortages/supply.js';
import { Listeners } from '../state/listeners.js';
import { holdOf, holds } from './holds.js';
import { type MoveParts, Mover } from './mover.js';
import type { Unplanned } from './plan.js';
import { Probation } from './probation.js';
import { Retries } from './retries.js';
import { Rounds } from './rounds.js';
import { MoveStarter, type Need } from './starter.js';
import { TurnOrder } from './turn-order.js';

const SETTLE_MS = 1000;
const RETRY_MS = 5000;
// Each start takes several requests, so a pass over a fleet can take minutes. Open moves are advanced this often within it.
const ADVANCE_MS = 1000;
// How soon status shows that a window has closed.
const WINDOW_MS = 30_000;

/** Only so many causes are stored, and `explain` can work out for itself that a workload is queued. */
const rankOf = ({ reason }: Cause): number => Number(reason === 'Queued') - Number(reason === 'Moving');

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
  private readonly order = new TurnOrder();
  /** The open moves' notes by their workloads' UIDs, and the monotonic time at which they were last advanced. */
  private advanced = { notes: new Map<string, Reason[]>(), at: 0 };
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
    await this.advanceOpenMoves();
    if (this.mayAct) await parts.supply.prober.vacate();
    const policies = this.policies();
    const starter = new MoveStarter(context, parts, mover);
    const turns: Turn[] = [];
    for (const policy of policies) for await (const turn of this.turnsOf(policy, starter)) turns.push(turn);
    if (!this.mayAct) return;
    parts.retries.sweep();
    this.order.keep(turns.map(({ workload }) => workload));
    this.askForRoom(turns);
    this.publish(policies, turns);
  }

  /** One for each workload that moves or has something to move. It ends early if the pass may not go on. */
  private async *turnsOf(policy: PolicyRecord, starter: MoveStarter): AsyncGenerator<Turn> {
    const { state, clock } = this.context;
    const needs: Need[] = [];
    const [moving, failing] = [[] as string[], new Set<string>()];
    for (const workload of state.resolver.candidatesFor(policy)) {
      if (!(await this.betweenTurns())) return;
      if (!state.resolver.governs(policy, workload)) continue;
      const open = this.advanced.notes.get(workload.uid);
      const found = open ?? starter.need(policy, workload);
      if (found && 'method' in found) needs.push(found);
      else if (found) {
        if (open) moving.push(workload.namespace);
        else failing.add(workload.namespace);
        yield { policy, workload, notes: [found].flat() };
      }
    }
    const hold = holdOf(policy, clock.now());
    for (const { workload, isDraining } of this.order.of(needs, [...moving, ...failing])) {
      if (!(await this.betweenTurns())) return;
      const note = holds(hold, isDraining) ? undefined : await starter.start(policy, workload);
      if (note?.code === 'Started') this.order.noteStart(workload);
      yield { policy, workload, notes: note ? [note] : [] };
    }
  }

  /** Returns whether the pass may go on. */
  private async betweenTurns(): Promise<boolean> {
    await yieldToRequests();
    if (this.context.clock.monotonic() >= this.advanced.at + ADVANCE_MS) await this.advanceOpenMoves();
    return this.mayAct;
  }

  /** A probe would take the room of a replacement that is still to be made, so it waits for that. */
  private askForRoom(turns: readonly Turn[]): void {
    const { prober } = this.parts.supply;
    const awaited = this.mover.groupsAwaitingPods();
    const demands = turns.flatMap(({ notes }) => notes[0]?.demands ?? []);
    prober.demand(demands.filter(({ group }) => !awaited.has(group)));
    for (const turn of turns) {
      const [note] = turn.notes;
      const [demand] = note?.demands ?? [];
      if (note && demand) turn.notes = [{ ...note, next: prober.progressOf(demand) }];
    }
  }

  private async advanceOpenMoves(): Promise<void> {
    const { clock } = this.context;
    const { rounds, checkAt } = this.parts;
    if (this.mayAct) this.mover.reviewProbation();
    const notes = await this.mover.advance(() => this.mayAct);
    for (const policy of this.policies()) {
      if (!this.mayAct) break;
      if (!(await rounds.tidy(policy))) checkAt(clock.now() + RETRY_MS);
      await yieldToRequests();
    }
    this.advanced = { notes, at: clock.monotonic() };
  }

  private publish(policies: readonly PolicyRecord[], turns: readonly Turn[]): void {
    const { checkAt } = this.parts;
    const now = this.context.clock.now();
    const before = this.causes;
    const causes = (this.causes = new Map<string, Cause[]>());
    for (const { policy, workload, notes } of turns) {
      const own = causes.get(policy.uid) ?? [];
      causes.set(policy.uid, own);
      for (const note of notes) {
        checkAt(note.checkAt ?? Infinity);
        own.push(causeOf('Rebalancing', nameIn(policy, workload), note));
      }
    }
    for (const policy of policies) {
      const hold = holdOf(policy, now);
      if (policy.rebalance?.windows.all.length) checkAt(Math.min(hold?.at ?? Infinity, now + WINDOW_MS));
      // A closed window is no news while there is nothing to move.
      const isTold = hold && (causes.has(policy.uid) || hold.code !== 'OutsideWindow');
      const own = (causes.get(policy.uid) ?? []).sort(
        (a, b) => rankOf(a) - rankOf(b) || compareText(a.workload, b.workload),
      );
      // The first cause is the condition's reason, and only a few fit in its message.
      if (isTold) own.splice(Number(own[0]?.reason === 'Moving'), 0, causeOf('Rebalancing', '', hold));
      causes.set(policy.uid, own);
      if (!isDeepStrictEqual(own, before.get(policy.uid))) this.changes.notify(keyOf(policy));
    }
  }
}
