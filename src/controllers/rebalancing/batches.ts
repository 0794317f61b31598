/** Each policy's batches, which are stored in its `status.rounds`. After a write of ours, the watched copy lags. */
import { isDeepStrictEqual } from 'node:util';
import type { MoveBatch } from '../../api/policy-status.js';
import type { PolicyRecord } from '../../objects/custom-resources.js';
import { RESOURCES } from '../../objects/resources.js';
import { type Context, patchStatus } from '../context.js';

// With this many of a policy's workloads moving or backing off, no more are started. It also bounds the status.
export const MOST_BATCHES = 50;

/** An idle batch is kept for its count of failures, which sets the length of the next back-off. */
export function phaseOf({ evictions, retryAt }: MoveBatch, now: number): 'Moving' | 'BackingOff' | 'Idle' {
  if (evictions.length > 0) return 'Moving';
  return retryAt !== undefined && Date.parse(retryAt) > now ? 'BackingOff' : 'Idle';
}

export class BatchStore {
  private readonly byPolicyUid = new Map<string, readonly MoveBatch[]>();

  constructor(private readonly context: Context) {
    context.state.policies.changes.add((_, before, after) => {
      if (before && before.uid !== after?.uid) this.byPolicyUid.delete(before.uid);
    }, context.signal);
  }

  of(policy: PolicyRecord): readonly MoveBatch[] {
    return this.byPolicyUid.get(policy.uid) ?? policy.status.rounds;
  }

  isFull(policy: PolicyRecord): boolean {
    return this.of(policy).filter((batch) => !this.isIdle(batch)).length >= MOST_BATCHES;
  }

  /** Replaces the batch of one workload. To make room, a back-off that has run out is forgotten. */
  put(policy: PolicyRecord, batch: MoveBatch): Promise<void> {
    const others = this.of(policy).filter(({ workload }) => workload !== batch.workload);
    const spent = others.length >= MOST_BATCHES && others.find((other) => this.isIdle(other));
    return this.save(policy, [...others.filter((other) => other !== spent), batch]);
  }

  async save(policy: PolicyRecord, all: readonly MoveBatch[]): Promise<void> {
    const batches = all.filter(({ evictions, failures }) => evictions.length + failures > 0);
    if (isDeepStrictEqual(batches, this.of(policy))) return;
    const status = { rounds: batches.length > 0 ? batches : null };
    if (await patchStatus(this.context, RESOURCES.policies, policy, status))
      this.byPolicyUid.set(policy.uid, batches);
  }

  private isIdle(batch: MoveBatch): boolean {
    return phaseOf(batch, this.context.clock.now()) === 'Idle';
  }
}
