/** A list that a controller keeps for each policy, and copies to a field of its status for the next leader. */
import { isDeepStrictEqual } from 'node:util';
import type { StoredStatus } from '../api/policy-status.js';
import { type PolicyRecord, resourceOfPolicy } from '../objects/custom-resources.js';
import { type Context, patchStatus } from './context.js';

type Field = 'rounds' | 'shortages';
type List<F extends Field> = readonly StoredStatus[F][number][];

export class StatusList<F extends Field> {
  private readonly byPolicyUid = new Map<string, { all: List<F>; stored: List<F> }>();

  constructor(
    private readonly context: Context,
    private readonly field: F,
    private readonly mostStored = Infinity,
  ) {
    context.state.policies.changes.add((_, before, after) => {
      if (before && before.uid !== after?.uid) this.byPolicyUid.delete(before.uid);
    }, context.signal);
  }

  of(policy: PolicyRecord): List<F> {
    return this.byPolicyUid.get(policy.uid)?.all ?? policy.status[this.field];
  }

  /** The list is in force at once, even if the write fails. */
  async save(policy: PolicyRecord, all: List<F>): Promise<void> {
    const known = { all, stored: this.byPolicyUid.get(policy.uid)?.stored ?? policy.status[this.field] };
    this.byPolicyUid.set(policy.uid, known);
    const toStore = all.slice(0, this.mostStored);
    if (isDeepStrictEqual(toStore, known.stored)) return;
    await patchStatus(this.context, resourceOfPolicy(policy), policy, {
      [this.field]: toStore.length > 0 ? toStore : null,
    });
    known.stored = toStore;
  }
}
