export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 3)}...` : text;
}

/** Sorts as Kubernetes does, by code unit, whatever the locale. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

/** `1 pod`, `2 pods`. */
export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

const MOST_LISTED = 5;

/** The first few items, and how many are left out. */
export function listSome(items: readonly string[], separator = ', '): string {
  const rest = items.length > MOST_LISTED ? [`and ${items.length - MOST_LISTED} more`] : [];
  return [...items.slice(0, MOST_LISTED), ...rest].join(separator);
}

export const hostInUrl = (host: string): string => (host.includes(':') ? `[${host}]` : host);
