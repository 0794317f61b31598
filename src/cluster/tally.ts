const NOTHING: ReadonlyMap<never, number> = new Map<never, number>();

/** Counts by revision and some second key. A count of 0 takes no memory. */
export class Tally<K> {
  private readonly counts = new Map<string, Map<K, number>>();

  add(revision: string, key: K, amount: number): void {
    const counts = this.counts.get(revision) ?? new Map<K, number>();
    const count = (counts.get(key) ?? 0) + amount;
    if (count === 0) counts.delete(key);
    else counts.set(key, count);
    if (counts.size === 0) this.counts.delete(revision);
    else this.counts.set(revision, counts);
  }

  of(revision: string): ReadonlyMap<K, number> {
    return this.counts.get(revision) ?? NOTHING;
  }
}
