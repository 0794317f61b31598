/**
 * When a step of a move that the API server refused is tried again. One that a disruption budget refused waits for
 * that budget to open, and any other backs off.
 */
import { doubled } from '../kube/backoff.js';
import { wallTimeOf } from '../kube/clock.js';
import { ApiError, messageOf } from '../kube/errors.js';
import { Reflector } from '../kube/reflector.js';
import type { Context } from '../leader/context.js';
import { type Refusal, STALE } from '../leader/eviction.js';
import { budgetRecord, type BudgetRecord, BUDGETS } from '../objects/budget.js';
import { keyOf } from '../objects/resources.js';
import { word } from '../reasons/reason.js';
import { Store } from '../state/store.js';

const FIRST_MS = 1000;
const LONGEST_MS = 5 * 60_000;
// A pod's labels may change so that a budget no longer selects it, which we would not see.
const CLOSED_BUDGET_MS = 60 * 60_000;

export interface Attempt {
  /** Differs for each step and revision, and for each generation of the policy. */
  key: string;
  namespace: string;
  /** Whether a budget, as it now is, would let the step go ahead. */
  isOpen: (budget: BudgetRecord) => boolean;
  /** The reason to report if the step throws. */
  code: 'EvictionRefused' | 'ReleaseRefused' | 'UndoRefused';
}

interface Refused {
  refusal: Refusal;
  count: number;
  /** Both times are monotonic. */
  at: number;
  retryAt: number;
  /** The budget as the watch first showed it closed. */
  closed?: BudgetRecord;
}

export class Retries {
  private refused = new Map<string, Refused>();
  private asked = new Set<string>();
  private readonly budgets = new Store(BUDGETS, budgetRecord, keyOf);
  private watch: Reflector | undefined;

  constructor(
    private readonly context: Context,
    private readonly checkAt: (time: number) => void,
  ) {
    this.budgets.changes.add(() => this.refused.size > 0 && checkAt(0), context.signal);
  }

  /** The last refusal, while the step is not to be tried again. */
  waiting({ key, namespace, isOpen }: Attempt): Refusal | undefined {
    this.asked.add(key);
    const refused = this.refused.get(key);
    if (!refused) return undefined;
    const { refusal, at, retryAt } = refused;
    const name = this.watch?.current ? refusal.budget?.name : undefined;
    const budget = name ? this.budgets.get(keyOf({ namespace, name })) : undefined;
    let until = retryAt;
    if (budget && !isOpen(budget)) {
      const { uid, generation } = (refused.closed ??= budget);
      until = uid === budget.uid && generation === budget.generation ? at + CLOSED_BUDGET_MS : 0;
    } else if (name && refused.closed) until = 0;
    if (this.context.clock.monotonic() >= until) return undefined;
    this.checkAt(wallTimeOf(this.context.clock, until));
    return refusal;
  }

  /** Runs the step unless it must wait. Whatever stops it is returned, so that it stops nothing else. */
  async attempt(attempt: Attempt, step: () => Promise<Refusal | undefined>): Promise<Refusal | undefined> {
    const standing = this.waiting(attempt);
    if (standing) return standing;
    const count = (this.refused.get(attempt.key)?.count ?? 0) + 1;
    let waitMs = doubled(FIRST_MS, count - 1, LONGEST_MS);
    const refusal = await step().catch((error: unknown): Refusal => {
      if (error instanceof ApiError) waitMs = Math.max(waitMs, error.retryAfterMs);
      return { code: attempt.code, message: messageOf(error) };
    });
    if (!refusal) return void this.refused.delete(attempt.key);
    if (refusal !== STALE)
      this.context.log.warn({ step: attempt.key, error: word(refusal) }, 'a step of a move was refused');
    const at = this.context.clock.monotonic();
    this.refused.set(attempt.key, { refusal, count, at, retryAt: at + waitMs });
    this.checkAt(this.context.clock.now() + waitMs);
    if (refusal.budget) this.watchBudgets();
    return refusal;
  }

  /** Forgets the steps that nobody has asked about since the last call. */
  sweep(): void {
    this.refused = new Map([...this.refused].filter(([key]) => this.asked.has(key)));
    this.asked = new Set();
  }

  /** Not part of the cluster state, so that an install without the right to watch budgets merely backs off. */
  private watchBudgets(): void {
    if (this.watch) return;
    const { context } = this;
    this.watch = new Reflector({ client: context.client, resource: BUDGETS }, this.budgets, context, () =>
      this.checkAt(0),
    );
    void this.watch.run();
  }
}
