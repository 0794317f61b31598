const MOST_REMEMBERED = 20_000;

/**
 * Returns a function that gives one shared value for each key, so that 150,000 pods do not hold 150,000 copies
 * of the same tolerations. It forgets everything when it is full, which only costs some sharing.
 */
export function interner<T>(): (key: string, make: () => T) => T {
  const known = new Map<string, T>();
  return (key, make) => {
    let value = known.get(key);
    if (value === undefined) {
      if (known.size >= MOST_REMEMBERED) known.clear();
      known.set(key, (value = make()));
    }
    return value;
  };
}

const texts = interner<string>();

export function internText(text: string): string {
  return texts(text, () => text);
}
