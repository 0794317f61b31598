/** Carries out moves, each revision's by itself: it takes the step that the move's phase asks for. */
import { isDeepStrictEqual } from 'node:util';
import { WorkQueue } from '../kube/work-queue.js';
import type { Context } from '../leader/context.js';
import { type Refusal, STALE } from '../leader/eviction.js';
import { onCurrent } from '../leader/queues.js';
import { revisionUidOf } from '../objects/pod.js';
import type { Reason } from '../reasons/reason.js';
import type { Workload } from '../seats/selection.js';
import type { Placeholders } from '../shortages/placeholders.js';
import { moveKey, namespaceIn } from '../state/pod-index.js';
import { announceEnd, announceMoving } from './announce.js';
import { sendBack, sendingBack } from './evict-first.js';
import { type PodMove, podMovesOf } from './move-status.js';
import { evictionsOf, type Move, moveOfReleased, type OpenMove, surgesIn } from './move.js';
import { Probation } from './probation.js';
import { type Attempt, Retries } from './retries.js';
import { ended, reviewMove, type Step } from './review.js';
import { Rounds } from './rounds.js';
import { Starter } from './starter.js';
import { Surges } from './surges.js';

const SETTLE_MS = 250;
const WORKERS = 32;
// An open move is looked at this often for what no event of its own shows, such as an edit or an uncordon. That sends no request.
const RECHECK_MS = 1000;

const uidIn = (key: string): string => key.slice(key.indexOf('/') + 1);

export class Mover {
  readonly rounds: Rounds;
  readonly probation: Probation;
  readonly starter: Starter;
  private readonly surges: Surges;
  private readonly retries: Retries;
  /** By `Move.key`. */
  private readonly queue: WorkQueue;
  /** The latest review of each open move, by `Move.key`. */
  readonly reviews = new Map<string, { pods: PodMove[]; refusal?: Refusal }>();

  /** `onChange` hears of each revision whose move has begun, changed or ended, or may be tried again. */
  constructor(
    private readonly context: Context,
    placeholders: Placeholders,
    private readonly onChange: (workload: Workload | undefined) => void,
  ) {
    const { state, signal } = context;
    const options = { name: 'move', perSecond: Infinity, concurrency: WORKERS, namespaceOf: namespaceIn };
    const queue = (this.queue = new WorkQueue(context, options, (key) => this.reconcile(key)));
    const rounds = (this.rounds = new Rounds(context));
    const surges = (this.surges = new Surges(context));
    const retries = (this.retries = new Retries(context, (key) => {
      queue.add(key);
      this.tell(key);
    }));
    this.probation = new Probation(context, rounds);
    this.starter = new Starter(context, {
      placeholders,
      rounds,
      surges,
      retries,
      enqueue: (key) => queue.add(key),
    });
    state.pods.changes.add((pod) => {
      const key = moveKey(pod.namespace, revisionUidOf(pod));
      if (pod.release ?? this.reviews.has(key)) queue.add(key, SETTLE_MS);
    }, signal);
    state.workloads.changes.add(({ namespace, uid }) => {
      if (this.reviews.has(moveKey(namespace, uid))) queue.add(moveKey(namespace, uid), SETTLE_MS);
    }, signal);
    onCurrent(context, () =>
      [...this.open().map(({ key }) => key), ...this.reviews.keys()].forEach((key) => queue.add(key)),
    );
  }

  open(): OpenMove[] {
    const { starter } = this;
    const stored = [...surgesIn(this.context.state), ...this.evictions()];
    return [...starter.starting, ...stored.filter(({ key }) => !starter.plans.has(key))];
  }

  /** What an open move is doing, or waiting for. */
  notesOn({ key, pods }: OpenMove): Reason[] {
    const review = this.reviews.get(key);
    return review?.refusal ? [review.refusal] : (review?.pods ?? [{ code: 'Started', pods: pods.length }]);
  }

  private tell(key: string): void {
    this.onChange(this.context.state.workloads.revision(uidIn(key))?.workload);
  }

  private evictions(): Move[] {
    const { state } = this.context;
    return state.policies.values().flatMap((one) => evictionsOf(state, one, this.rounds.of(one)));
  }

  private moveOf(key: string): Move | undefined {
    const { state } = this.context;
    const released = state.podIndex.released.get(key);
    return released.size > 0
      ? moveOfReleased(state, released)
      : // The key of an eviction loses its namespace with its revision.
        this.evictions().find((one) => uidIn(one.key) === uidIn(key));
  }

  private async reconcile(key: string): Promise<void> {
    const { state, clock } = this.context;
    const before = this.reviews.get(key);
    const hasStarted = await this.starter.run(key);
    const { policy, revision } = this.moveOf(key) ?? {};
    if (policy) this.rounds.tidy(policy, revision?.workload);
    const move = state.sync === 'current' && this.moveOf(key);
    if (move) {
      const step = reviewMove(state, move, clock.now());
      const pods = podMovesOf(move, step);
      for (const one of pods)
        if (!before?.pods.some(({ pod, phase }) => pod === one.pod && phase === one.phase))
          announceMoving(this.context, move, one);
      this.reviews.set(key, { pods, refusal: await this.take(move, step) });
      const times = [step.checkAt, step.deadline].map((at = Infinity) => at - clock.now());
      this.queue.add(key, Math.min(RECHECK_MS, ...times.filter((ms) => ms > 0)));
    }
    if (!this.moveOf(key)) this.reviews.delete(key);
    if (hasStarted || !isDeepStrictEqual(before, this.reviews.get(key))) this.tell(key);
  }

  private async take(move: Move, step: Step): Promise<Refusal | undefined> {
    const { context, rounds } = this;
    const { deadline = Infinity } = step;
    const attempt = (
      code: Attempt['code'],
      run: () => Promise<Refusal | undefined>,
    ): Promise<Refusal | undefined> => {
      const isOpen: Attempt['isOpen'] = (budget) => budget.allowsEviction;
      return this.retries.attempt(
        { key: move.key, step: `${code} ${move.pods.at(-1)?.uid}`, isOpen, code },
        run,
      );
    };
    if (step.outcome) return attempt('UndoRefused', () => this.end(move, step));
    if (move.strategy === 'Evict') {
      rounds.noteWait(move, step);
      return move.reason === 'Undo'
        ? attempt('UndoRefused', () => sendBack(context, rounds, move))
        : undefined;
    }
    if (step.phase !== 'Evicting') return undefined;

    const because = await attempt('EvictionRefused', () => this.surges.evict(move));
    if (!because) return this.end(move, ended('succeeded', step.why));
    if (because === STALE || context.clock.now() < deadline) return because;
    return attempt('UndoRefused', () => this.end(move, ended('failed', { code: 'NotEvicted', because })));
  }

  private async end(move: Move, step: Step): Promise<Refusal | undefined> {
    const { context, rounds } = this;
    // Its failure has been counted.
    if (move.reason === 'Undo') return void (await rounds.close(move, { ...step, outcome: 'cancelled' }));
    if (step.outcome === 'succeeded') this.probation.begin(move);
    // The back-off comes first, so that a crash cannot make us forget the failure.
    await rounds.close(move, step, step.outcome === 'failed' ? sendingBack(context, move) : []);
    if (move.strategy === 'Surge')
      return step.outcome === 'succeeded' ? undefined : this.surges.undo(move, step);
    announceEnd(context, move, move.pods, step);
    return void this.queue.add(move.key);
  }
}
