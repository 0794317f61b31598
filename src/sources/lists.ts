/** Fills stores with one look at the cluster, for commands that answer and exit. */
import { backoffMs, pause } from '../kube/backoff.js';
import type { ApiClient } from '../kube/client.js';
import { hasStatus, messageOf, SetupError } from '../kube/errors.js';
import { list, type Source } from '../kube/list.js';
import type { ReflectorStore } from '../kube/reflector.js';
import { RESOURCES } from '../objects/resources.js';
import type { AnyStore } from '../state/cluster-state.js';
import { asSetupError } from './access.js';

export interface ListOptions {
  client: ApiClient;
  namespace: string | undefined;
  /** Called for each object that is read. */
  onProgress: () => void;
}

/** The commands can do without these, and a person with rights to one namespace often must. */
const DISPENSABLE = [RESOURCES.volumes, RESOURCES.claims];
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

/** Returns the stores that could be read. */
export async function listInto(
  stores: readonly AnyStore[],
  { client, namespace, onProgress }: ListOptions,
): Promise<AnyStore[]> {
  const rest = new AbortController();
  const read = async (store: AnyStore): Promise<AnyStore[]> => {
    const source = { client, resource: store.resource, namespace };
    try {
      await listPatiently(source, store, onProgress, rest.signal);
      return [store];
    } catch (error) {
      if (hasStatus(error, 403) && DISPENSABLE.includes(store.resource)) return [];
      const cause = `cannot read ${source.resource.plural} from ${client.connection.server}: ${messageOf(error)}`;
      throw asSetupError(error, source) ?? new SetupError(cause);
    }
  };
  return (await Promise.all(stores.map(read)).finally(() => rest.abort())).flat();
}
