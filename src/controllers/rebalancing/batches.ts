/** Each policy's rounds. They are stored in its status; once we have written them, the view's copy may be behind. */
import { isDeepStrictEqual } from 'node:util';
import type { MoveBatch } from '../../api/policy-status.js';
import type { PolicyRecord } from '../../objects/custom-resources.js';
import { RESOURCES } from '../../objects/resources.js';
import { type Context, patchStatus } from '../context.js';

// With this many of a policy's workloads moving or backing off, no more are started. It also bounds the status.
export const MOST_BATCHES = 50;

export function isBackingOff({ retryAt }: MoveBatch): boolean {
  return retryAt !== undefined && Date.parse(retryAt) > Date.now();
}

const isBusy = (batch: MoveBatch): boolean => batch.evictions.length > 0 || isBackingOff(batch);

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
    return this.of(policy).filter(isBusy).length >= MOST_BATCHES;
  }

  /** Replaces the round of one workload. To make room, a back-off that has run out is forgotten. */
  put(policy: PolicyRecord, batch: MoveBatch): Promise<void> {
    const others = this.of(policy).filter(({ workload }) => workload !== batch.workload);
    const spent = others.length >= MOST_BATCHES && others.find((other) => !isBusy(other));
    return this.save(policy, [...others.filter((other) => other !== spent), batch]);
  }

  async save(policy: PolicyRecord, all: readonly MoveBatch[]): Promise<void> {
    const rounds = all.filter(({ evictions, failures }) => evictions.length + failures > 0);
    if (isDeepStrictEqual(rounds, this.of(policy))) return;
    const status = { rounds: rounds.length > 0 ? rounds : null };
    if (await patchStatus(this.context, RESOURCES.policies, policy, status))
      this.byPolicyUid.set(policy.uid, rounds);
  }
}
