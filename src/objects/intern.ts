// Counted in the keys' characters, with this much added for each value, so that no request can fill the heap.
const BUDGET = 8_000_000;
const COST_OF_VALUE = 300;

/**
 * Returns a function that gives one shared value for each key, so that 150,000 pods do not hold 150,000 copies
 * of the same tolerations. It forgets everything when it is full, which only costs some sharing.
 */
export function interner<T>(): (key: string, make: (key: string) => T) => T {
  const known = new Map<string, T>();
  let spent = 0;
  return (key, make) => {
    let value = known.get(key);
    if (value !== undefined) return value;
    value = make(key);
    if (key.length > BUDGET / 1000) return value;
    if (spent > BUDGET) {
      known.clear();
      spent = 0;
    }
    spent += key.length + COST_OF_VALUE;
    known.set(key, value);
    return value;
  };
}

const texts = interner<string>();

export function internText(text: string): string {
  return texts(text, String);
}
