import { setMaxListeners } from 'node:events';

/** Aborts at SIGTERM or SIGINT. The same signal a second time ends the process at once, as usual. */
export function shutdownSignal(): AbortSignal {
  const controller = new AbortController();
  // Every request, timer and listener hangs on it.
  setMaxListeners(0, controller.signal);
  for (const name of ['SIGTERM', 'SIGINT']) process.once(name, () => controller.abort());
  return controller.signal;
}
