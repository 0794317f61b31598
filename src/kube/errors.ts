/** A fault that the person running the program can mend. The message says how, and no stack is shown. */
export class SetupError extends Error {}

/** The API server's refusal of a request. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    /** From Retry-After; 0 without one. */
    readonly retryAfterMs = 0,
    /** From the Status object's `details.causes`. */
    readonly causes: readonly { reason?: string; message?: string; field?: string }[] = [],
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** The request itself was turned down. A webhook that fails gives a 500, as etcd does, and only the message tells which. */
export const isRefusal = (error: unknown): error is ApiError =>
  hasStatus(error, 400, 403, 413, 422) || (hasStatus(error, 500) && /webhook|admission/i.test(error.message));

export function messageOf(error: unknown): string {
  // A refused connection to a name with several addresses has no message of its own.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}
