/** Where a bug goes that no caller could handle: one in a listener, in a timer or in the start of a term. */
const handlers = new Set<(error: unknown) => void>();

/** The handler hears of every such fault in the process, until the signal aborts. */
export function onFault(handler: (error: unknown) => void, until: AbortSignal): void {
  handlers.add(handler);
  until.addEventListener('abort', () => handlers.delete(handler), { once: true });
}

/** Never throws to the caller. Without a handler, as in a command, the fault ends the process a moment later. */
export function reportFault(error: unknown): void {
  for (const handler of handlers) handler(error);
  if (handlers.size > 0) return;
  queueMicrotask(() => {
    throw error;
  });
}

export function contain<Args extends unknown[]>(action: (...args: Args) => void, ...args: Args): void {
  try {
    action(...args);
  } catch (error) {
    reportFault(error);
  }
}
