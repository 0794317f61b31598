/** Fills the state from the API server, and keeps it filled. */
import type { ApiClient } from '../kube/client.js';
import { Reflector } from '../kube/reflector.js';
import type { Runtime } from '../kube/runtime.js';
import type { AnyStore, ClusterState } from '../state/cluster-state.js';
import { remedyFor } from './access.js';

export interface WatchOptions extends Runtime {
  client: ApiClient;
  namespace?: string;
  stores?: readonly AnyStore[];
}

/** Starts one reflector for each store. They stop when the signal aborts. */
export function watchInto(state: ClusterState, options: WatchOptions): Reflector[] {
  const { client, namespace, stores = state.stores, log } = options;
  const noteAbsence = (store: AnyStore, { absence, source }: Reflector): void => {
    const remedy = absence && (remedyFor(absence, source) ?? absence.message);
    if (remedy === store.unreadable) return;
    if (remedy) log.warn({ remedy }, `going on without ${store.resource.plural}`);
    store.unreadable = remedy;
    // A resource that has no objects would otherwise come or go unnoticed.
    state.syncChanges.notify();
  };
  const updateSync = (): void => {
    if (!reflectors.every(({ synced }) => synced)) return;
    if (state.sync === 'loading') {
      state.restartHold.begin(state.podIndex.unbound.all());
      state.losses.assumeLost();
    }
    state.sync = reflectors.every(({ current }) => current) ? 'current' : 'behind';
  };
  const reflectors = stores.map((store) => {
    const reflector: Reflector = new Reflector(
      { client, resource: store.resource, namespace },
      store,
      options,
      () => {
        store.isLost = reflector.isLost;
        store.isBehind = !reflector.current;
        noteAbsence(store, reflector);
        updateSync();
      },
    );
    return reflector;
  });
  for (const reflector of reflectors) void reflector.run();
  return reflectors;
}
