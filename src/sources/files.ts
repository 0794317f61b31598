/** Fills a view from manifests, supplying what an API server and its controllers would have added. */
import type { Labels } from '../api/selector.js';
import { type Fault, isObject, ValidationError } from '../api/validation.js';
import { SetupError } from '../kube/errors.js';
import type { Manifest, Manifests } from './manifests.js';
import { faultsIn, tableOf } from './manifest-check.js';
import { type Identity, type Metadata, NO_LABELS } from '../objects/schema.js';
import { RESOURCES, type TableName } from '../objects/resources.js';
import type { OwnerRecord } from '../objects/owner.js';
import type { ClusterState } from '../state/cluster-state.js';

/** The objects that were loaded. A cluster-wide one has an empty namespace. */
export type Loaded = { table: TableName; namespace: string; name: string }[];

const nameOf = (kind: string, namespace: string | undefined, name: unknown): string =>
  `${kind}/${namespace ?? ''}/${String(name)}`;

/**
 * Adds manifests to a view. Like `kubectl apply`, a manifest replaces an earlier object of its name and takes
 * over its UID and age. Throws a SetupError with one line for each fault in any file.
 */
export function loadInto(
  state: ClusterState,
  { manifests, faults: unreadable }: Manifests,
  defaultNamespace: string,
): Loaded {
  const faults = [...unreadable];
  const report = (manifest: Manifest, found: readonly Fault[]): void => {
    for (const { field, message } of found)
      faults.push(`${manifest.where} (${manifest.kind}): ${field} ${message}`);
  };
  const known = new Map<string, Pick<Identity, 'uid' | 'created'>>();
  for (const [table, { kind, namespaced }] of Object.entries(RESOURCES)) {
    for (const record of state[table as TableName].values()) {
      known.set(nameOf(kind, namespaced ? record.namespace : undefined, record.name), record);
    }
  }

  const loaded: Loaded = [];
  const podLabels = new Map<string, Labels>();
  for (const manifest of manifests) {
    const table = tableOf(manifest);
    const found = faultsIn(manifest);
    report(manifest, found);
    if (!table || found.length > 0) continue;
    // Only the name has been checked so far. The table checks the rest.
    const written = manifest.object.metadata as Metadata & { name: string };
    const namespace = RESOURCES[table].namespaced ? written.namespace || defaultNamespace : undefined;
    const key = nameOf(manifest.kind, namespace, written.name);
    const earlier = known.get(key);
    const uid = earlier?.uid ?? (written.uid || key);
    const creationTimestamp = earlier?.created
      ? new Date(earlier.created * 1000).toISOString()
      : written.creationTimestamp;
    try {
      const object: Manifest['object'] = {
        ...manifest.object,
        metadata: { ...written, namespace, uid, creationTimestamp },
      };
      const earlierSet = state.workloads.revision(uid)?.set;
      // A manifest for an autoscaled workload leaves replicas out, and applying it keeps them.
      if (earlierSet && isObject(object.spec))
        object.spec = { replicas: earlierSet.replicas, ...object.spec };
      const record = state[table].put(object);
      if (earlierSet?.kind === 'Deployment') scaleDownRevisions(state, earlierSet);
      known.set(key, record);
      loaded.push({ table, namespace: namespace ?? '', name: record.name });
      if (table === 'pods') podLabels.set(uid, written.labels ?? NO_LABELS);
    } catch (error) {
      if (!(error instanceof ValidationError)) throw error;
      report(manifest, error.faults);
    }
  }
  if (faults.length > 0) throw new SetupError(faults.join('\n'));
  adoptOrphans(state, podLabels);
  return loaded;
}

/** When a manifest lowers a Deployment's replicas, its ReplicaSets follow. */
function scaleDownRevisions(state: ClusterState, before: OwnerRecord): void {
  const replicas = state.deployments.get(before.uid)?.replicas ?? Infinity;
  if (replicas >= before.replicas) return;
  for (const { set } of state.workloads.revisionsOf(before))
    if (set.replicas > replicas) state.replicaSets.set({ ...set, replicas });
}

/** Hand-written objects name their owners without UIDs, or not at all. */
function adoptOrphans(state: ClusterState, podLabels: ReadonlyMap<string, Labels>): void {
  for (const set of state.replicaSets.values()) {
    const { owner, namespace } = set;
    if (!owner || state.deployments.get(owner.uid)) continue;
    const uid =
      state.workloads.named(namespace, owner)?.uid ??
      (owner.uid || nameOf(owner.kind, namespace, owner.name));
    state.replicaSets.set({ ...set, owner: { ...owner, uid } });
  }
  for (const [uid, labels] of podLabels) {
    const pod = state.pods.get(uid);
    // A stored pod without an owner really has none.
    if (!pod || (pod.owner ? state.workloads.revision(pod.owner.uid) : pod.version > 0)) continue;
    const [revision] = state.workloads.guess(pod, labels);
    if (revision) state.pods.set({ ...pod, owner: revision.set });
  }
}
