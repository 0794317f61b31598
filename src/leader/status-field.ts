/** What the leader keeps for each policy, and copies to a list in its status for the next leader. */
import { isDeepStrictEqual } from 'node:util';
import type { StoredStatus } from '../api/policy-status.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { Context } from './context.js';

interface Known<V> {
  value: V;
  /** What the last write was to store. Undefined after one that failed, since that may have been applied all the same. */
  sent: V | undefined;
  written?: Promise<unknown>;
}

export class StatusField<F extends 'rounds' | 'failedPins' | 'unpinned', V = StoredStatus[F]> {
  /** By the policy's UID. A value is in force even if it cannot be stored. */
  private readonly values = new Map<string, Known<V>>();

  /** `toStore` says how much of a value is stored. */
  constructor(
    private readonly context: Context,
    private readonly field: F,
    private readonly toStore: (value: V) => V,
  ) {
    context.state.policies.changes.add((_, before, after) => {
      if (before && before.uid !== after?.uid) this.values.delete(before.uid);
    }, context.signal);
  }

  of({ uid, status }: PolicyRecord): V {
    return this.values.get(uid)?.value ?? (status[this.field] as V);
  }

  /** It is stored with the next `save`. */
  set(policy: PolicyRecord, value: V): Known<V> {
    const known = this.values.get(policy.uid) ?? { value, sent: this.of(policy) };
    this.values.set(policy.uid, Object.assign(known, { value }));
    return known;
  }

  async save(policy: PolicyRecord, value: V): Promise<void> {
    const known = this.set(policy, value);
    const toStore = this.toStore(value);
    if (!isDeepStrictEqual(toStore, known.sent)) {
      const fields = { [this.field]: isDeepStrictEqual(toStore, []) ? null : toStore };
      known.sent = toStore;
      known.written = this.context.statusWriter.write(policy, fields).catch((error: unknown) => {
        known.sent = undefined;
        throw error;
      });
    }
    await known.written;
  }
}
