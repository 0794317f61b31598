/** Each policy's batches of evictions, and its workloads' back-offs. They are kept here, and copied to its `status.rounds` for the next leader. */
import { isDeepStrictEqual } from 'node:util';
import type { MoveBatch } from '../../api/policy-status.js';
import { doubled } from '../../kube/backoff.js';
import { messageOf } from '../../kube/errors.js';
import { timestamp } from '../../kube/text.js';
import { type PolicyRecord, resourceOfPolicy } from '../../objects/custom-resources.js';
import { keyOf } from '../../objects/resources.js';
import { type Context, patchStatus } from '../context.js';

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
  private readonly byPolicyUid = new Map<
    string,
    { all: readonly MoveBatch[]; stored: readonly MoveBatch[] }
  >();

  constructor(
    private readonly context: Context,
    private readonly onUnsaved: () => void,
  ) {
    context.state.policies.changes.add((_, before, after) => {
      if (before && before.uid !== after?.uid) this.byPolicyUid.delete(before.uid);
    }, context.signal);
  }

  of(policy: PolicyRecord): readonly MoveBatch[] {
    return this.byPolicyUid.get(policy.uid)?.all ?? policy.status.rounds;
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

  /** They are in force at once, even if the write fails. */
  private async save(policy: PolicyRecord, batches: readonly MoveBatch[]): Promise<void> {
    const all = batches.filter(({ evictions, failures }) => evictions.length + failures > 0);
    const known = { all, stored: this.byPolicyUid.get(policy.uid)?.stored ?? policy.status.rounds };
    this.byPolicyUid.set(policy.uid, known);
    if (isDeepStrictEqual(all, known.stored)) return;
    await patchStatus(this.context, resourceOfPolicy(policy), policy, {
      rounds: all.length > 0 ? all : null,
    });
    known.stored = all;
  }

  private isIdle(batch: MoveBatch): boolean {
    return stateOf(batch, this.context.clock.now()) === 'Idle';
  }
}
