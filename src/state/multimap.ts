const NOTHING: ReadonlySet<never> = new Set();

/** Sets by their keys. A set that becomes empty is removed. */
export class MultiMap<T> {
  private readonly sets = new Map<string, Set<T>>();

  add(key: string, item: T): void {
    this.sets.set(key, (this.sets.get(key) ?? new Set<T>()).add(item));
  }

  /** Returns whether it was there. */
  delete(key: string, item: T): boolean {
    const set = this.sets.get(key);
    const wasThere = set?.delete(item) ?? false;
    if (set?.size === 0) this.sets.delete(key);
    return wasThere;
  }

  get(key: string): ReadonlySet<T> {
    return this.sets.get(key) ?? NOTHING;
  }

  keys(): IterableIterator<string> {
    return this.sets.keys();
  }

  all(): T[] {
    return [...this.sets.values()].flatMap((set) => [...set]);
  }
}
