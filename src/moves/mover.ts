/** Starts moves, and takes the step that each one's phase asks for. */
import type { MovePhase } from '../api/move.js';
import { timestamp } from '../kube/text.js';
import type { Context } from '../leader/context.js';
import { evict, type Refusal, STALE } from '../leader/eviction.js';
import type { Reason } from '../reasons/reason.js';
import type { Supply } from '../shortages/supply.js';
import { announceEnd, announceMoving } from './announce.js';
import { evictFirst } from './evict-first.js';
import type { Method } from './method.js';
import { type PodMove, podMovesOf } from './move-status.js';
import { evictionsOf, type Move, moveOfReleased, type MovingPod, recordsOf, surgesIn } from './move.js';
import type { PlannedDrain, PlannedMove } from './plan.js';
import type { Probation } from './probation.js';
import type { Attempt, Retries } from './retries.js';
import { ended, RELEASED, reviewMove, type Step } from './review.js';
import type { Rounds } from './rounds.js';
import { isReleased, Surges } from './surges.js';

// How often a move that has evicted its pods is looked at. That sends no request.
const RECHECK_MS = 5000;
// A move that is stuck before its replacement is made must not keep others from getting room.
const LONGEST_RIGHT_OF_WAY_MS = 60_000;

export interface MoveParts {
  rounds: Rounds;
  probation: Probation;
  supply: Supply;
  retries: Retries;
  checkAt: (time: number) => void;
}

export class Mover {
  private readonly surges: Surges;
  /** The phase at the last review, by the old pod's UID. */
  private phases = new Map<string, MovePhase>();

  constructor(
    private readonly context: Context,
    private readonly parts: MoveParts,
  ) {
    this.surges = new Surges(context);
  }

  /** The old pods whose replacements have no node yet. */
  unplaced(): MovingPod[] {
    const isPlaced = ({ strategy }: Move, { uid }: MovingPod): boolean =>
      strategy === 'Surge' && ['Starting', 'Evicting'].includes(this.phases.get(uid) ?? '');
    return [...this.open()].flatMap((move) => move.pods.filter((pod) => !isPlaced(move, pod)));
  }

  /** The groups in which room is set aside for a replacement that is about to be made. */
  groupsAwaitingPods(): Set<string> {
    const { state, clock } = this.context;
    const isAwaited = (move: Move): boolean => {
      const until = Date.parse(move.origin?.startedAt ?? '') + LONGEST_RIGHT_OF_WAY_MS;
      if (!(clock.now() < until)) return false;
      const { phase } = reviewMove(state, move, clock.now());
      const isEarly = phase === 'Creating' || (phase === 'Evicting' && move.strategy === 'Evict');
      if (isEarly) this.parts.checkAt(until);
      return isEarly;
    };
    const moves = [...this.open()].filter(isAwaited);
    return new Set(moves.flatMap(({ pods }) => pods.flatMap(({ nodeGroupNames }) => nodeGroupNames)));
  }

  /** A move whose pod is soon lost with its node has failed after all. */
  reviewProbation(): void {
    for (const { move, pod, failures } of this.parts.probation.takeLosses()) {
      const step = ended('failed', { code: 'NodeLost', pod: pod.name });
      this.parts.rounds.failLate(move, failures, step.why);
      announceEnd(this.context, move, move.pods, step);
    }
  }

  /** Returns the refusal if not even the first pod could start. */
  async start(
    { distribution, surge }: Method,
    planned: readonly (PlannedMove | PlannedDrain)[],
  ): Promise<Refusal | undefined> {
    const { context, surges } = this;
    const { state, clock } = context;
    const batch = { startedAt: timestamp(clock.now()), batchSize: planned.length };
    for (const [index, one] of planned.entries()) {
      // A dry run first, so that a move which cannot end causes no writes.
      let refusal = await evict(context, one.pod, true);
      // A budget that has no pod to spare will have one when the replacement is available.
      if (surge && (!refusal || refusal.budget?.isMet))
        refusal = await surges.release(distribution, surge, one, batch);
      else if (one.target)
        refusal ??= await evictFirst(context, this.parts.rounds, distribution, one, batch.startedAt);
      if (refusal) return index === 0 ? refusal : undefined;
      if (!surge) continue;
      const released = state.podIndex.releasedFrom(distribution.revision.owner);
      this.announcePhase(moveOfReleased(state, released), RELEASED);
    }
    return undefined;
  }

  /** Returns what each move is doing or waiting for, by its workload's UID. */
  async advance(mayAct: () => boolean): Promise<Map<string, Reason[]>> {
    const { state, clock } = this.context;
    const notes = new Map<string, Reason[]>();
    const uids = new Set([...this.open()].flatMap(({ pods }) => pods.map(({ uid }) => uid)));
    this.phases = new Map([...this.phases].filter(([uid]) => uids.has(uid)));
    for (const move of this.open()) {
      if (!mayAct()) break;
      const step = reviewMove(state, move, clock.now());
      const podMoves = this.announcePhase(move, step);
      const refusal = await this.take(move, step);
      const own = refusal ? [refusal] : podMoves;
      // One that has just ended frees its slot, and its workload must be able to compete for that.
      const isOver = move.strategy === 'Surge' && !recordsOf(state, move.pods).some(isReleased);
      if (move.revision && own.length > 0 && !isOver) notes.set(move.revision.workload.uid, own);
    }
    return notes;
  }

  private *open(): Generator<Move> {
    const { state } = this.context;
    yield* surgesIn(state);
    for (const one of state.policies.values()) yield* evictionsOf(state, one, this.parts.rounds.of(one));
  }

  private async take(move: Move, step: Step): Promise<Refusal | undefined> {
    const { clock } = this.context;
    const { retries, checkAt } = this.parts;
    const { deadline = Infinity } = step;
    const attempt = (
      code: Attempt['code'],
      run: () => Promise<Refusal | undefined>,
    ): Promise<Refusal | undefined> => {
      const key = `${code} ${move.pods.at(-1)?.uid}`;
      const namespace = move.revision?.owner.namespace ?? '';
      return retries.attempt({ key, namespace, isOpen: (budget) => budget.allowsEviction, code }, run);
    };
    if (step.outcome) return attempt('UndoRefused', () => this.end(move, step));
    if (clock.now() < deadline) checkAt(Math.min(step.checkAt ?? deadline, deadline));
    if (move.strategy === 'Evict') {
      checkAt(clock.now() + RECHECK_MS);
      return void (await this.parts.rounds.noteWait(move, step));
    }
    if (step.phase !== 'Evicting') return undefined;

    const because = await attempt('EvictionRefused', () => this.surges.evict(move));
    if (!because) return this.end(move, ended('succeeded', step.why));
    if (because === STALE || clock.now() < deadline) return because;
    return attempt('UndoRefused', () => this.end(move, ended('failed', { code: 'NotEvicted', because })));
  }

  private async end(move: Move, step: Step): Promise<Refusal | undefined> {
    const { rounds, probation, checkAt } = this.parts;
    if (step.outcome === 'succeeded') probation.begin(move, rounds.failuresOf(move));
    // The back-off comes first, so that a crash cannot make us forget the failure.
    await rounds.close(move, step);
    // Its workload may have more to move.
    checkAt(0);
    if (step.outcome !== 'succeeded' && move.strategy === 'Surge') return this.surges.undo(move, step);
    if (move.strategy === 'Evict') announceEnd(this.context, move, move.pods, step);
    return undefined;
  }

  private announcePhase(move: Move, step: Step): PodMove[] {
    const { pods } = move;
    const podMoves = podMovesOf(move, step);
    for (const [index, { uid }] of pods.entries()) {
      const podMove = podMoves[index];
      if (podMove && this.phases.get(uid) !== step.phase) announceMoving(this.context, move, podMove);
      this.phases.set(uid, step.phase);
    }
    return podMoves;
  }
}
