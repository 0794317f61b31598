import { setTimeout as sleep } from 'node:timers/promises';
import { inspect, isDeepStrictEqual } from 'node:util';

const POLL_MS = 50;
const PATIENCE_MS = 90_000;

async function poll<T>(
  what: string,
  read: () => T | Promise<T>,
  isDone: (value: T) => boolean,
  patienceMs: number,
): Promise<T> {
  let last: unknown;
  for (const deadline = Date.now() + patienceMs; Date.now() < deadline; await sleep(POLL_MS)) {
    try {
      const value = await read();
      if (isDone(value)) return value;
      last = value;
    } catch (error) {
      last = error;
    }
  }
  throw new Error(`gave up waiting for ${what}; last saw ${inspect(last, { depth: 5 })}`);
}

/** Waits until `read` gives something truthy, and returns it. A throw counts as "not yet". */
export async function until<T>(
  what: string,
  read: () => T | Promise<T>,
  patienceMs = PATIENCE_MS,
): Promise<NonNullable<T>> {
  return (await poll(what, read, Boolean, patienceMs)) as NonNullable<T>;
}

export function untilEqual<T>(
  what: string,
  read: () => T | Promise<T>,
  wanted: T,
  patienceMs = PATIENCE_MS,
): Promise<T> {
  return poll(
    `${what} to be ${inspect(wanted)}`,
    read,
    (value) => isDeepStrictEqual(value, wanted),
    patienceMs,
  );
}

/** Runs `task` for each item, a few at a time. */
export async function inParallel<T>(items: readonly T[], task: (item: T) => Promise<unknown>): Promise<void> {
  const queue = items.values();
  await Promise.all(
    Array.from({ length: 16 }, async () => {
      for (const item of queue) await task(item);
    }),
  );
}
