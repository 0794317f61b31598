/** The state that a read-only command works on, from files or from one look at a cluster. */
import { ApiClient } from '../kube/client.js';
import { systemClock } from '../kube/clock.js';
import { SetupError } from '../kube/errors.js';
import { loadInto } from '../sources/files.js';
import { listInto } from '../sources/lists.js';
import { mistakenKinds } from '../sources/manifest-check.js';
import { type Manifests, readManifests } from '../sources/manifests.js';
import { type AnyStore, ClusterState } from '../state/cluster-state.js';
import { connect } from './connect.js';
import type { ReadOptions } from './options.js';
import { printable } from './terminal.js';

export interface Snapshot {
  state: ClusterState;
  /** Undefined for every namespace. */
  namespace: string | undefined;
  /** Set for a live cluster, with the stores that could be read from it. */
  live?: { client: ApiClient; stores: AnyStore[] };
}

const PROGRESS_MS = 1000;

export const warn = (message: string): void => console.error(`warning: ${printable(message)}`);

/** Counts objects on standard error, but only once loading has taken long enough for somebody to wonder. */
export async function listWithProgress(
  stores: AnyStore[],
  client: ApiClient,
  namespace?: string,
): Promise<AnyStore[]> {
  const { stderr } = process;
  let objects = 0;
  const show = (): void =>
    void stderr.write(`Reading the cluster: ${objects} objects${stderr.isTTY ? '\r' : '\n'}`);
  const timer = setInterval(show, PROGRESS_MS);
  try {
    const onProgress = (): void => void objects++;
    return await listInto(stores, { client, clock: systemClock, namespace, onProgress, warn });
  } finally {
    clearInterval(timer);
    if (stderr.isTTY) stderr.clearLine(0);
  }
}

/** For a command whose figures would be short without them. */
export function warnOfUnread({ stores }: ClusterState): void {
  for (const { unreadable, resource } of stores)
    if (unreadable) warn(`going on without ${resource.plural}: ${unreadable}`);
}

export const withoutVolumes = ({ stores, claims, volumes }: ClusterState): AnyStore[] =>
  stores.filter((store) => store !== claims && store !== volumes);

export async function readFiles(paths: readonly string[]): Promise<Manifests> {
  const files = await readManifests(paths);
  mistakenKinds(files.manifests).forEach(warn);
  return files;
}

/** Pods are not counted from files that kustomize would change. */
export function requireBuilt({ unbuilt }: Manifests): void {
  if (unbuilt.length > 0) throw new SetupError(unbuilt.join('\n'));
}

export async function loadFiles(
  paths: readonly string[],
  defaultNamespace = 'default',
): Promise<ClusterState> {
  const state = new ClusterState(systemClock);
  const files = await readFiles(paths);
  requireBuilt(files);
  loadInto(state, files, defaultNamespace, warn);
  state.fit.knowsNodes = state.nodes.size > 0;
  state.sync = 'fixed';
  return state;
}

export async function loadSnapshot(
  options: ReadOptions,
  wanted = (state: ClusterState): AnyStore[] => state.stores,
): Promise<Snapshot> {
  if (options.from) {
    const state = await loadFiles(options.from, options.namespace);
    return { state, namespace: options.allNamespaces ? undefined : options.namespace };
  }
  const client = new ApiClient(await connect(options));
  // A plugin may prompt, and the count of objects must not be written over that.
  await client.connection.credentials();
  const namespace = options.allNamespaces ? undefined : (options.namespace ?? client.connection.namespace);
  const state = new ClusterState(systemClock);
  const stores = await listWithProgress(wanted(state), client, namespace);
  state.sync = 'fixed';
  return { state, namespace, live: { client, stores } };
}
