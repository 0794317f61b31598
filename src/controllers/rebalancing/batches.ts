/** Each policy's rounds. They are stored in its status; once we have written them, the view's copy may be behind. */
import { isDeepStrictEqual } from 'node:util';
import type { Round } from '../../api/policy-status.js';
import type { PolicyRecord } from '../../objects/custom-resources.js';
import { RESOURCES } from '../../objects/resources.js';
import { type Context, patchStatus } from '../context.js';

// With this many of a policy's workloads moving or backing off, no more are started. It also bounds the status.
export const MOST_ROUNDS = 50;

export function isBackingOff({ retryAt }: Round): boolean {
  return retryAt !== undefined && Date.parse(retryAt) > Date.now();
}

const isBusy = (round: Round): boolean => round.evictions.length > 0 || isBackingOff(round);

export class Rounds {
  private readonly byPolicyUid = new Map<string, readonly Round[]>();

  constructor(private readonly context: Context) {
    context.view.policies.changes.add((_, before, after) => {
      if (before && before.uid !== after?.uid) this.byPolicyUid.delete(before.uid);
    }, context.signal);
  }

  of(policy: PolicyRecord): readonly Round[] {
    return this.byPolicyUid.get(policy.uid) ?? policy.status.rounds;
  }

  isFull(policy: PolicyRecord): boolean {
    return this.of(policy).filter(isBusy).length >= MOST_ROUNDS;
  }

  /** Replaces the round of one workload. To make room, a back-off that has run out is forgotten. */
  put(policy: PolicyRecord, round: Round): Promise<void> {
    const others = this.of(policy).filter(({ workload }) => workload !== round.workload);
    const spent = others.length >= MOST_ROUNDS && others.find((other) => !isBusy(other));
    return this.save(policy, [...others.filter((other) => other !== spent), round]);
  }

  async save(policy: PolicyRecord, all: readonly Round[]): Promise<void> {
    const rounds = all.filter(({ evictions, failures }) => evictions.length + failures > 0);
    if (isDeepStrictEqual(rounds, this.of(policy))) return;
    const status = { rounds: rounds.length > 0 ? rounds : null };
    if (await patchStatus(this.context, RESOURCES.policies, policy, status))
      this.byPolicyUid.set(policy.uid, rounds);
  }
}
