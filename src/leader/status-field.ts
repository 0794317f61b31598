/** What the leader keeps for each policy, and copies to a list in its status for the next leader. */
import { isDeepStrictEqual } from 'node:util';
import type { StoredStatus } from '../api/policy-status.js';
import { messageOf } from '../kube/errors.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { Context } from './context.js';

export class StatusField<F extends 'rounds' | 'failedPins' | 'unpinned', V = StoredStatus[F]> {
  /** By the policy's UID. A value is in force even if it cannot be stored. */
  private readonly values = new Map<string, { value: V; stored: V }>();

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

  of(policy: PolicyRecord): V {
    return this.known(policy).value;
  }

  /** It is stored with the next `save`. */
  set(policy: PolicyRecord, value: V): void {
    this.values.set(policy.uid, { ...this.known(policy), value });
  }

  async save(policy: PolicyRecord, value: V): Promise<void> {
    this.set(policy, value);
    const toStore = this.toStore(value);
    if (isDeepStrictEqual(toStore, this.known(policy).stored)) return;
    await this.context.statusWriter.write(policy, {
      [this.field]: isDeepStrictEqual(toStore, []) ? null : toStore,
    });
    this.known(policy).stored = toStore;
  }

  /** For a change that need not be stored before anything else is done. Returns whether it was. */
  async trySave(policy: PolicyRecord, value: V): Promise<boolean> {
    const { log, signal } = this.context;
    try {
      await this.save(policy, value);
      return true;
    } catch (error) {
      if (!signal.aborted)
        log.warn({ name: policy.name, error: messageOf(error) }, `status.${this.field} not saved`);
      return false;
    }
  }

  private known({ uid, status }: PolicyRecord): { value: V; stored: V } {
    const stored = status[this.field] as V;
    return this.values.get(uid) ?? { value: stored, stored };
  }
}
