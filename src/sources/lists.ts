/** Fills a view with one look at the cluster, for commands that answer and exit. */
import { backoffMs, pause } from '../kube/backoff.js';
import type { ApiClient } from '../kube/client.js';
import { hasStatus, messageOf, SetupError } from '../kube/errors.js';
import { list, type Source } from '../kube/list.js';
import type { ReflectorStore } from '../kube/reflector.js';
import { asSetupError } from './access.js';
import { RESOURCES, type TableName } from '../objects/resources.js';
import type { ClusterState } from '../state/cluster-state.js';

export interface ListOptions {
  client: ApiClient;
  namespace: string | undefined;
  tables: readonly TableName[];
  /** Called for each object that is read. */
  onProgress: () => void;
}

/** The commands can do without these, and a person with rights to one namespace often must. */
const DISPENSABLE: readonly TableName[] = ['volumes', 'claims'];
const MOST_TRIES = 5;

async function listPatiently(
  source: Source,
  store: ReflectorStore,
  onProgress: () => void,
  signal: AbortSignal,
): Promise<void> {
  for (let tries = 1; ; tries++) {
    try {
      const dropUnlisted = store.beginList();
      const put = (item: unknown): void => {
        store.put(item);
        onProgress();
      };
      await list(source, put, signal);
      return dropUnlisted();
    } catch (error) {
      if (tries === MOST_TRIES || !hasStatus(error, 410, 429)) throw error;
      await pause(backoffMs(tries, error), signal);
    }
  }
}

/** Returns the tables that could be read. */
export async function listInto(
  state: ClusterState,
  { client, namespace, tables, onProgress }: ListOptions,
): Promise<TableName[]> {
  const rest = new AbortController();
  const read = async (table: TableName): Promise<TableName[]> => {
    const source = { client, resource: RESOURCES[table], namespace };
    try {
      await listPatiently(source, state[table], onProgress, rest.signal);
      return [table];
    } catch (error) {
      if (hasStatus(error, 403) && DISPENSABLE.includes(table)) return [];
      const cause = `cannot read ${source.resource.plural} from ${client.connection.server}: ${messageOf(error)}`;
      throw asSetupError(error, source) ?? new SetupError(cause);
    }
  };
  return (await Promise.all(tables.map(read)).finally(() => rest.abort())).flat();
}
