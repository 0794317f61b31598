/** Fills a view from the API server, and keeps it filled. */
import type { Logger } from 'pino';
import type { ApiClient } from '../kube/client.js';
import { Reflector } from '../kube/reflector.js';
import { RESOURCES, TABLE_NAMES, type TableName } from '../objects/resources.js';
import type { ClusterState } from '../state/cluster-state.js';

export interface WatchOptions {
  client: ApiClient;
  log: Logger;
  signal: AbortSignal;
  namespace?: string;
  tables?: readonly TableName[];
}

/** Starts one reflector for each table. They stop when the signal aborts. */
export function watchInto(state: ClusterState, options: WatchOptions): Reflector[] {
  const { client, log, signal, namespace, tables = TABLE_NAMES } = options;
  const onState = (): void => {
    if (!reflectors.every(({ synced }) => synced)) return;
    if (state.sync === 'loading') state.restartHold.begin(state.podIndex.allUnbound());
    state.sync = reflectors.every(({ current }) => current) ? 'current' : 'behind';
  };
  const reflectors = tables.map(
    (table) => new Reflector({ client, resource: RESOURCES[table], namespace }, state[table], log, onState),
  );
  for (const reflector of reflectors) void reflector.run(signal);
  return reflectors;
}
