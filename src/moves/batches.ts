/** Each policy's batches of evictions, and its workloads' back-offs, in its `status.rounds`. */
import type { MoveBatch } from '../api/policy-status.js';
import { doubled } from '../kube/backoff.js';
import { messageOf } from '../kube/errors.js';
import { timestamp } from '../kube/text.js';
import type { Context } from '../leader/context.js';
import { StatusList } from '../leader/status-list.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';

// With this many of a policy's workloads moving or backing off, no more are started. It also bounds the status.
export const MOST_BATCHES = 50;

/** An idle batch is kept for its count of failures, which sets the length of the next back-off. */
export function stateOf({ evictions, retryAt }: MoveBatch, now: number): 'Moving' | 'BackingOff' | 'Idle' {
  if (evictions.length > 0) return 'Moving';
  return retryAt !== undefined && Date.parse(retryAt) > now ? 'BackingOff' : 'Idle';
}

/** The batch after a failure. The wait begins at the policy's `retryAfterSeconds`, and doubles. */
export function backingOff(
  { rebalance }: PolicyRecord,
  {
    workload,
    revisionUID,
    startedAt,
    generation,
    replicas,
    expectedMisplaced,
    failures,
  }: Omit<MoveBatch, 'evictions'>,
  lastFailure: string,
  now: number,
  longestMs: number,
): MoveBatch {
  const firstMs = rebalance?.retryAfterMs ?? 0;
  const retryAt = timestamp(now + Math.max(doubled(firstMs, failures, longestMs), firstMs));
  const kept = { workload, revisionUID, startedAt, generation, replicas, expectedMisplaced };
  return { ...kept, evictions: [], failures: failures + 1, retryAt, lastFailure };
}

export class BatchStore {
  private readonly list: StatusList<'rounds'>;

  constructor(
    private readonly context: Context,
    private readonly onUnsaved: () => void,
  ) {
    this.list = new StatusList(context, 'rounds');
  }

  of(policy: PolicyRecord): readonly MoveBatch[] {
    return this.list.of(policy);
  }

  find(policy: PolicyRecord, workload: string): MoveBatch | undefined {
    return this.of(policy).find((batch) => batch.workload === workload);
  }

  countBusy(policy: PolicyRecord): number {
    return this.of(policy).filter((batch) => !this.isIdle(batch)).length;
  }

  /** Replaces the batch of one workload. To make room, a back-off that has run out is forgotten. */
  put(policy: PolicyRecord, batch: MoveBatch): Promise<void> {
    const others = this.of(policy).filter(({ workload }) => workload !== batch.workload);
    const spent = others.length >= MOST_BATCHES && others.find((other) => this.isIdle(other));
    return this.save(policy, [...others.filter((other) => other !== spent), batch]);
  }

  /** For a change that need not be stored before anything else is done. The next pass stores it. */
  putOrWarn(policy: PolicyRecord, batch: MoveBatch): Promise<void> {
    return this.put(policy, batch).catch((error: unknown) => this.warn(policy, error));
  }

  /** Brings each of the policy's batches up to date. */
  async review(policy: PolicyRecord, review: (batch: MoveBatch) => MoveBatch | undefined): Promise<void> {
    const reviewed = this.of(policy).flatMap((batch) => review(batch) ?? []);
    await this.save(policy, reviewed).catch((error: unknown) => this.warn(policy, error));
  }

  private warn(policy: PolicyRecord, error: unknown): void {
    const { signal, log } = this.context;
    if (!signal.aborted)
      log.warn({ policy: keyOf(policy), error: messageOf(error) }, 'status.rounds not saved; will retry');
    this.onUnsaved();
  }

  private save(policy: PolicyRecord, batches: readonly MoveBatch[]): Promise<void> {
    const worthKeeping = batches.filter(({ evictions, failures }) => evictions.length + failures > 0);
    return this.list.save(policy, worthKeeping);
  }

  private isIdle(batch: MoveBatch): boolean {
    return stateOf(batch, this.context.clock.now()) === 'Idle';
  }
}
