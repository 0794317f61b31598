/** Fills the state from the API server, and keeps it filled. */
import type { ApiClient } from '../kube/client.js';
import { Reflector } from '../kube/reflector.js';
import type { Runtime } from '../kube/runtime.js';
import type { AnyStore, ClusterState } from '../state/cluster-state.js';

export interface WatchOptions extends Runtime {
  client: ApiClient;
  namespace?: string;
  stores?: readonly AnyStore[];
}

/** Starts one reflector for each store. They stop when the signal aborts. */
export function watchInto(state: ClusterState, options: WatchOptions): Reflector[] {
  const { client, namespace, stores = state.stores } = options;
  const onState = (): void => {
    if (!reflectors.every(({ synced }) => synced)) return;
    if (state.sync === 'loading') state.restartHold.begin(state.podIndex.unbound.all());
    state.sync = reflectors.every(({ current }) => current) ? 'current' : 'behind';
  };
  const reflectors = stores.map(
    (store) => new Reflector({ client, resource: store.resource, namespace }, store, options, onState),
  );
  for (const reflector of reflectors) void reflector.run();
  return reflectors;
}
