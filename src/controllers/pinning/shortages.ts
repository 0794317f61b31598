/** Each policy's shortages. They are kept here, and copied to its `status.shortages` for the next leader. */
import { isDeepStrictEqual } from 'node:util';
import type { Shortage } from '../../api/policy-status.js';
import { type PolicyRecord, resourceOfPolicy } from '../../objects/custom-resources.js';
import { type Context, patchStatus } from '../context.js';

// Status must stay small. A shortage that a restart forgets costs its pods one more wait.
const MOST_STORED = 200;

export class ShortageStore {
  private readonly byPolicyUid = new Map<string, { all: readonly Shortage[]; stored: readonly Shortage[] }>();

  constructor(private readonly context: Context) {
    context.state.policies.changes.add((_, before, after) => {
      if (before && before.uid !== after?.uid) this.byPolicyUid.delete(before.uid);
    }, context.signal);
  }

  of(policy: PolicyRecord): readonly Shortage[] {
    return this.byPolicyUid.get(policy.uid)?.all ?? policy.status.shortages;
  }

  /** They are in force at once, even if the write fails. */
  async save(policy: PolicyRecord, all: readonly Shortage[]): Promise<void> {
    const known = { all, stored: this.byPolicyUid.get(policy.uid)?.stored ?? policy.status.shortages };
    this.byPolicyUid.set(policy.uid, known);
    const toStore = all.slice(0, MOST_STORED);
    if (isDeepStrictEqual(toStore, known.stored)) return;
    await patchStatus(this.context, resourceOfPolicy(policy), policy, {
      shortages: toStore.length > 0 ? toStore : null,
    });
    known.stored = toStore;
  }
}
