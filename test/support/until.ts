/** How tests wait. On a simulated control plane, waiting is what moves its clock. */
import { inspect, isDeepStrictEqual } from 'node:util';
import { type Clock, systemClock } from '../../src/kube/clock.js';
import type { FakeClock } from './fake-clock.js';

const POLL_MS = 50;
// A wait that sends requests slows down to this, because other test files need the cores.
const SLOWEST_POLL_MS = 300;
const PATIENCE_MS = 90_000;
// Longer than any of our controllers lets a change settle before it acts.
const STEADY_MS = 1200;

let fakeClock: FakeClock | undefined;

export const testClock = (): Clock => fakeClock ?? systemClock;

/** Has every wait step this clock, until the function that it returns is called. One test at a time can do so. */
export function waitOn(clock: FakeClock): () => void {
  if (fakeClock) throw new Error('another test is stepping its clock');
  fakeClock = clock;
  return () => (fakeClock = undefined);
}

/** On a fake clock nothing changes between two timers, so there is no need to look. */
const pause = (clock: Clock, mostMs: number, requests: number): Promise<unknown> =>
  clock === fakeClock
    ? fakeClock.step(mostMs)
    : systemClock.sleep(Math.min((requests + 1) * POLL_MS, SLOWEST_POLL_MS));

async function poll<T>(
  what: string,
  read: () => T | Promise<T>,
  isDone: (value: T) => boolean,
  patienceMs: number,
  longestPauseMs = patienceMs,
  clock = testClock(),
): Promise<T> {
  const deadline = clock.monotonic() + patienceMs;
  let last: unknown;
  for (let requests = 0; clock.monotonic() < deadline; await pause(clock, longestPauseMs, requests)) {
    try {
      const reading = read();
      if (reading instanceof Promise) requests++;
      const value = await reading;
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

/** For another process, while a simulated control plane stands still. */
export async function untilInRealTime<T>(what: string, read: () => T | Promise<T>): Promise<NonNullable<T>> {
  return (await poll(what, read, Boolean, PATIENCE_MS, PATIENCE_MS, systemClock)) as NonNullable<T>;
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

/** Waits until `read` gives `wanted` and keeps to it for a while. It is also read whenever the observers are called. */
export async function untilSteady<T>(
  what: string,
  read: () => T,
  wanted: T,
  observers: Set<() => void>,
  patienceMs = PATIENCE_MS,
): Promise<T> {
  const clock = testClock();
  let since = Infinity;
  const look = (): T => {
    const value = read();
    since = isDeepStrictEqual(value, wanted) ? Math.min(since, clock.monotonic()) : Infinity;
    return value;
  };
  // A look at thousands of pods for each of their events would keep the test from reading its watch.
  const recheck = (): void => void (since < Infinity && look());
  observers.add(recheck);
  const isSteady = (): boolean => clock.monotonic() >= since + STEADY_MS;
  return poll(`${what} to stay ${inspect(wanted)}`, look, isSteady, patienceMs, STEADY_MS).finally(() =>
    observers.delete(recheck),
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
