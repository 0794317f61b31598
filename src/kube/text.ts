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

export const MOST_LISTED = 5;

/** The first few items, and how many are left out. */
export function listSome(items: readonly string[], separator = ', '): string {
  const rest = items.length > MOST_LISTED ? [`and ${items.length - MOST_LISTED} more`] : [];
  return [...items.slice(0, MOST_LISTED), ...rest].join(separator);
}

export const hostInUrl = (host: string): string => (host.includes(':') ? `[${host}]` : host);

export const timestamp = (ms: number): string => new Date(ms).toISOString();

/** As the API server writes times. */
export const wholeSeconds = (ms: number): string => timestamp(ms).replace(/\.\d+/, '');

/** Such as `45s`, `4m`, `3h20m` or `2d`. */
export function roughly(ms: number): string {
  const [seconds, minutes] = [Math.ceil(ms / 1000), Math.round(ms / 60_000)];
  if (seconds < 100) return `${seconds}s`;
  if (minutes < 60) return `${minutes}m`;
  if (minutes >= 48 * 60) return `${Math.round(minutes / (24 * 60))}d`;
  return `${Math.floor(minutes / 60)}h${minutes % 60 > 0 ? `${minutes % 60}m` : ''}`;
}

/** Such as `at <timestamp>`. With `now`, `at` becomes `in 4m`, and `until` becomes `for 4m`. */
export function when(word: 'at' | 'until', time: number, now?: number): string {
  if (now === undefined) return `${word} ${timestamp(time)}`;
  if (time > now) return `${word === 'at' ? 'in' : 'for'} ${roughly(time - now)}`;
  return word === 'at' ? 'now' : 'until now';
}
