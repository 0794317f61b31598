/** Decodes a file or a body as editors and shells write it: UTF-8, or UTF-16 with a byte order mark. */
export function decodeText(bytes: Buffer): string {
  const mark = bytes.toString('hex', 0, 3);
  if (mark.startsWith('fffe')) return new TextDecoder('utf-16le').decode(bytes);
  if (mark.startsWith('feff')) return new TextDecoder('utf-16be').decode(bytes);
  return bytes.toString('utf8', mark === 'efbbbf' ? 3 : 0);
}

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
