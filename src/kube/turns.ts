import { setImmediate as yieldToRequests } from 'node:timers/promises';
import type { Clock } from './clock.js';

// About as long as a request takes, so that one which waits for a turn to end is hardly later.
const TURN_MS = 2;

/** Calls `work` for each item, and lets requests be served in between. */
export async function inTurns<T>(clock: Clock, items: Iterable<T>, work: (item: T) => void): Promise<void> {
  let turnEnds = clock.monotonic() + TURN_MS;
  for (const item of items) {
    work(item);
    if (clock.monotonic() < turnEnds) continue;
    await yieldToRequests();
    turnEnds = clock.monotonic() + TURN_MS;
  }
}
