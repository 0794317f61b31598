import { LRUCache } from 'lru-cache';

// Counted in the keys' characters, with this much added for each value, so that no request can fill the heap.
const BUDGET = 8_000_000;
const COST_OF_VALUE = 300;

/**
 * Returns a function that gives one shared value for each key, so that 150,000 pods do not hold 150,000 copies
 * of the same tolerations. A value that the cache has dropped only costs some sharing.
 */
export function interner<T extends object | string>(): (key: string, make: (key: string) => T) => T {
  const known = new LRUCache<string, T>({
    maxSize: BUDGET,
    maxEntrySize: BUDGET / 1000 + COST_OF_VALUE,
    sizeCalculation: (_, key) => key.length + COST_OF_VALUE,
  });
  return (key, make) => {
    let value = known.get(key);
    if (value === undefined) known.set(key, (value = make(key)));
    return value;
  };
}

const texts = interner<string>();

export const internText = (text: string): string => texts(text, String);
