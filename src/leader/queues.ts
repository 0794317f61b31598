import { WorkQueue } from '../kube/work-queue.js';
import type { Listeners } from '../state/listeners.js';
import type { Context } from './context.js';

/** Runs jobs that only read the state. It skips them while the state is behind, so `onCurrent` must add them again. */
export function checkQueue(context: Context, name: string, check: (key: string) => void): WorkQueue {
  return new WorkQueue(context, { name, perSecond: Infinity, concurrency: 1 }, (key) => {
    if (context.state.sync === 'current') check(key);
  });
}

/** Each kind of write has a queue of its own, so that a requeue never waits behind a thousand deletion costs. */
export function writeQueue(
  context: Context,
  name: string,
  perSecond: number,
  write: (key: string) => Promise<void> | undefined,
): WorkQueue {
  return new WorkQueue(context, { name, perSecond, concurrency: 8 }, write);
}

/** For writes to pods, by their UIDs. A namespace's admission webhooks can make its own as slow as they like. */
export function podWriteQueue(
  context: Context,
  name: string,
  perSecond: number,
  write: (uid: string) => Promise<void>,
): WorkQueue {
  const namespaceOf = (uid: string): string | undefined => context.state.pods.get(uid)?.namespace;
  return new WorkQueue(context, { name, perSecond, concurrency: 16, namespaceOf }, write);
}

/**
 * A queue of keys to check, feeding a queue of writes. `plan` returns the write that a key needs, if any.
 * It is asked again when the write's turn comes, so nothing outdated is written.
 */
export function reconciler(
  context: Context,
  name: string,
  perSecond: number,
  plan: (key: string) => (() => Promise<void>) | undefined,
): WorkQueue {
  const writes = writeQueue(context, name, perSecond, (key) =>
    context.state.sync === 'current' ? plan(key)?.() : undefined,
  );
  return checkQueue(context, `${name} check`, (key) => {
    if (plan(key)) writes.add(key);
  });
}

/** Calls `checkAll` now, and whenever the state has caught up again. */
export function onCurrent({ state, signal }: Context, checkAll: () => void): void {
  const check = (): void => {
    if (state.sync === 'current') checkAll();
  };
  state.syncChanges.add(check, signal);
  check();
}

/** Calls `check` at each change of these, now, and whenever the state has caught up again. */
export function onAnyChange(
  context: Context,
  sources: readonly { changes: { add: Listeners<[]>['add'] } }[],
  check: () => void,
): void {
  for (const { changes } of sources) changes.add(check, context.signal);
  onCurrent(context, check);
}
