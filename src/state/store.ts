import { isDeepStrictEqual } from 'node:util';
import { type ObjectName, objectNameOf } from '../kube/object-name.js';
import type { ReflectorStore } from '../kube/reflector.js';
import type { Resource } from '../kube/resource.js';
import type { Identity } from '../objects/metadata.js';
import { Listeners } from './listeners.js';
import { MultiMap } from './multimap.js';

/** `record` is the later of the two. */
export type Changes<R> = Listeners<[record: R, before: R | undefined, after: R | undefined]>;

/** The trimmed records of one resource. A record is never changed, only replaced. */
export class Store<R extends Identity> implements ReflectorStore {
  readonly changes: Changes<R> = new Listeners();
  /** Set while it is empty because its resource cannot be read: what to do about that. */
  unreadable: string | undefined;
  /** Set while the API server keeps refusing its watch, so that new objects are not seen. */
  isLost = false;
  /** Set while its watch is broken, or is listing again. */
  isBehind = false;
  private readonly records = new Map<string, R>();
  /** For each record that is ahead of the watch, what tells that the watch has caught up. */
  private readonly assumed = new Map<string, (seen: R) => boolean>();
  private unlisted: Set<string> | undefined;

  constructor(
    readonly resource: Resource,
    private readonly trim: (object: unknown) => R,
    private readonly keyOf: (name: ObjectName) => string,
  ) {}

  get size(): number {
    return this.records.size;
  }

  get(key: string | undefined): R | undefined {
    return key === undefined ? undefined : this.records.get(key);
  }

  values(): IterableIterator<R> {
    return this.records.values();
  }

  put(object: unknown): R {
    const record = this.read(object);
    this.set(record);
    return record;
  }

  remove(object: unknown): void {
    this.delete(this.checkedKeyOf(objectNameOf(object)));
  }

  set(record: R): void {
    const key = this.keyOf(record);
    const isListed = this.unlisted?.delete(key);
    if (this.assumed.get(key)?.(record) === false) return;
    // A second list mostly repeats what is known, and replacing those records would only make garbage.
    // An equal version does not prove that, because a restored etcd gives its versions out a second time.
    if ((this.assumed.delete(key) || isListed) && isDeepStrictEqual(record, this.records.get(key))) return;
    this.replace(key, record);
  }

  /**
   * Takes in what a write of ours has made of an object, so that nothing is planned as if it had not happened.
   * Whatever the watch shows of that object is passed over until it `isShown` there too, or the object goes.
   */
  assume(record: R, isShown = (seen: R): boolean => seen.version >= record.version): void {
    const key = this.keyOf(record);
    const known = this.records.get(key);
    if (known?.uid !== record.uid || isShown(known)) return;
    this.assumed.set(key, (seen) => seen.uid !== record.uid || isShown(seen));
    this.replace(key, record);
  }

  /** For a change in what we derive from an object, which says nothing of the watch. */
  revise(record: R): void {
    this.replace(this.keyOf(record), record);
  }

  /** Whether the watch has yet to show our last write to an object. */
  isAssumed(key: string): boolean {
    return this.assumed.has(key);
  }

  beginList(): () => void {
    // After a restore of etcd, the watch never shows some writes.
    this.assumed.clear();
    const unlisted = (this.unlisted = new Set(this.records.keys()));
    return () => {
      this.unlisted = undefined;
      for (const key of unlisted) this.delete(key);
    };
  }

  /** Trims an object without storing it. */
  read(object: unknown): R {
    const record = this.trim(object);
    this.checkedKeyOf(record);
    return record;
  }

  private checkedKeyOf(object: ObjectName): string {
    const key = this.keyOf(object);
    if (!object.name || !key) throw new Error('the object has no name or no UID');
    return key;
  }

  private replace(key: string, record: R): void {
    const before = this.records.get(key);
    this.records.set(key, record);
    this.changes.notify(record, before, record);
  }

  delete(key: string): void {
    const before = this.records.get(key);
    if (!before) return;
    this.records.delete(key);
    this.assumed.delete(key);
    this.changes.notify(before, before, undefined);
  }
}

/** Records by some other key. A record whose key is undefined is left out. */
export class Index<R extends Identity> extends MultiMap<R> {
  constructor(changes: Changes<R>, keyOf: (record: R) => string | undefined) {
    super();
    changes.add((_, before, after) => {
      const [removed, added] = [before && keyOf(before), after && keyOf(after)];
      if (after && added !== undefined) this.add(added, after);
      if (before && removed !== undefined) this.delete(removed, before);
    });
  }
}
