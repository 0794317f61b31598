import type { Logger } from 'pino';
import type { Clock } from './clock.js';

/** What every background task is given. It stops when the signal aborts. */
export interface Runtime {
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
  /** Each work queue is in here while it runs, so that one which stalls can be reported. */
  queues?: Set<{ name: string; stalledMs: number }>;
}
