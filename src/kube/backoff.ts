import { ApiError, hasStatus } from './errors.js';

const FIRST_MS = 250;
// Short enough that a restarted API server is noticed before waiting pods are.
const LONGEST_MS = 8000;
// A request that is forbidden or invalid stays so until a person changes something.
const LONGEST_DENIED_MS = 5 * 60_000;

export function doubled(firstMs: number, times: number, longestMs: number): number {
  return Math.min(firstMs * 2 ** times, longestMs);
}

/** The pause after the nth failure in a row: doubling, jittered, and no shorter than the server asked for. */
export function backoffMs(failures: number, error?: unknown): number {
  const ceiling = doubled(
    FIRST_MS,
    failures - 1,
    hasStatus(error, 400, 403, 422) ? LONGEST_DENIED_MS : LONGEST_MS,
  );
  return Math.max(ceiling * (0.5 + Math.random() / 2), error instanceof ApiError ? error.retryAfterMs : 0);
}
