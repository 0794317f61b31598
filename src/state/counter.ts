const NOTHING: ReadonlyMap<never, number> = new Map<never, number>();

/** A count that falls to 0 is removed. */
export function addTo<K>(counts: Map<K, number>, key: K, amount: number): void {
  const count = (counts.get(key) ?? 0) + amount;
  if (count === 0) counts.delete(key);
  else counts.set(key, count);
}

/** Counts by revision and some second key. */
export class Counter<K> {
  private readonly counts = new Map<string, Map<K, number>>();

  add(revision: string, key: K, amount: number): void {
    const counts = this.counts.get(revision) ?? new Map<K, number>();
    addTo(counts, key, amount);
    if (counts.size === 0) this.counts.delete(revision);
    else this.counts.set(revision, counts);
  }

  of(revision: string): ReadonlyMap<K, number> {
    return this.counts.get(revision) ?? NOTHING;
  }
}
