/** What the leader keeps for each object, and copies to a field of its status for the next leader. */
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../kube/errors.js';
import type { Identity } from '../objects/metadata.js';
import type { Changes, Store } from '../state/store.js';
import type { Context } from './context.js';
import { patchStatus } from './writes.js';

export class StatusField<
  R extends Identity & { status: object },
  F extends keyof R['status'] & string,
  V = R['status'][F],
> {
  /** By the object's UID. A value is in force even if it cannot be stored, or an older CRD drops it. */
  private readonly values = new Map<string, { value: V; stored: V }>();

  /** `toStore` says how much of a value is stored. */
  constructor(
    private readonly context: Context,
    private readonly stores: { changes: Changes<R>; storeOf: (record: R) => Store<R> },
    private readonly field: F,
    private readonly toStore = (value: V): V => value,
  ) {
    stores.changes.add((_, before, after) => {
      if (before && before.uid !== after?.uid) this.values.delete(before.uid);
    }, context.signal);
  }

  of(record: R): V {
    return this.known(record).value;
  }

  /** It is stored with the next `save`. */
  set(record: R, value: V): void {
    this.values.set(record.uid, { ...this.known(record), value });
  }

  async save(record: R, value: V): Promise<void> {
    this.set(record, value);
    const known = this.known(record);
    const toStore = this.toStore(value);
    if (isDeepStrictEqual(toStore, known.stored)) return;
    const isEmpty = toStore === undefined || isDeepStrictEqual(toStore, []);
    await patchStatus(this.context, this.stores.storeOf(record), record, {
      [this.field]: isEmpty ? null : toStore,
    });
    known.stored = toStore;
  }

  /** For a change that need not be stored before anything else is done. Returns whether it was. */
  async trySave(record: R, value: V): Promise<boolean> {
    const { log, signal } = this.context;
    try {
      await this.save(record, value);
      return true;
    } catch (error) {
      if (!signal.aborted)
        log.warn({ name: record.name, error: messageOf(error) }, `status.${this.field} not saved`);
      return false;
    }
  }

  private known(record: R): { value: V; stored: V } {
    const stored = (record.status as Record<F, V>)[this.field];
    return this.values.get(record.uid) ?? { value: stored, stored };
  }
}
