/** Fills the state from the API server, and keeps it filled. */
import type { Logger } from 'pino';
import type { ApiClient } from '../kube/client.js';
import { Reflector } from '../kube/reflector.js';
import type { AnyStore, ClusterState } from '../state/cluster-state.js';

export interface WatchOptions {
  client: ApiClient;
  log: Logger;
  signal: AbortSignal;
  namespace?: string;
  stores?: readonly AnyStore[];
}

/** Starts one reflector for each store. They stop when the signal aborts. */
export function watchInto(state: ClusterState, options: WatchOptions): Reflector[] {
  const { client, log, signal, namespace, stores = state.stores } = options;
  const onState = (): void => {
    if (!reflectors.every(({ synced }) => synced)) return;
    if (state.sync === 'loading') state.restartHold.begin(state.podIndex.allUnbound());
    state.sync = reflectors.every(({ current }) => current) ? 'current' : 'behind';
  };
  const reflectors = stores.map(
    (store) => new Reflector({ client, resource: store.resource, namespace }, store, log, onState),
  );
  for (const reflector of reflectors) void reflector.run(signal);
  return reflectors;
}
