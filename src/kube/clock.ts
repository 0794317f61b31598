/**
 * The one source of time. Whatever waits or reads the time is given a clock, which tests can step. Network
 * timeouts are the exception.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { contain } from './faults.js';

export interface Clock {
  /** Milliseconds since the epoch, for times that are stored or compared with the API server's. */
  now(): number;
  /** Milliseconds since some moment. Setting the system's time does not change it, so all other waits use this. */
  monotonic(): number;
  /** Calls `action` after `ms`, unless the returned function is called first. It keeps no process alive. */
  after(ms: number, action: () => void): () => void;
  /** Resolves after `ms`, or at once when the signal aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after(ms, action) {
    const timer = setTimeout(() => contain(action), ms).unref();
    return () => clearTimeout(timer);
  },
  sleep: (ms, signal) => sleep(ms, undefined, { signal }).catch(() => undefined),
};

// The two clocks are not read at the same instant, and stored times are whole seconds.
const LEAST_STEP_MS = 1000;

/** What `now` says, as the system's time is set at present, at a monotonic time. */
export const wallTimeOf = (clock: Clock, monotonic: number): number =>
  clock.now() + monotonic - clock.monotonic();

/**
 * For waits of our own that must be kept in wall time, because they are stored too. Returns a `now` that first
 * tells `shift` how far the system's time has been set since the last call, if it has.
 */
export function followSteps(clock: Clock, shift: (stepMs: number) => void): () => number {
  let origin = wallTimeOf(clock, 0);
  return () => {
    const stepMs = Math.round(wallTimeOf(clock, 0) - origin);
    if (Math.abs(stepMs) >= LEAST_STEP_MS) {
      origin += stepMs;
      shift(stepMs);
    }
    return clock.now();
  };
}
