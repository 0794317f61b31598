/**
 * The one source of time. Whatever waits or reads the time is given a clock, which tests can step. Network
 * timeouts are the exception.
 */
import { setTimeout as sleep } from 'node:timers/promises';

export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number;
  /** Milliseconds since some moment. Setting the system's time does not change it. */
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
    const timer = setTimeout(action, ms).unref();
    return () => clearTimeout(timer);
  },
  sleep: (ms, signal) => sleep(ms, undefined, { signal }).catch(() => undefined),
};
