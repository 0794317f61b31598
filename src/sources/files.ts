/** Fills the state from manifests, supplying what an API server and its controllers would have added. */
import { type Fault, isObject, ValidationError } from '../api/validation.js';
import { SetupError } from '../kube/errors.js';
import { timestamp } from '../kube/text.js';
import type { Identity, Metadata } from '../objects/metadata.js';
import type { OwnerRecord } from '../objects/owner.js';
import type { ClusterState } from '../state/cluster-state.js';
import { applyCustomOwner, isCustomOwner } from './custom-owners.js';
import { adoptOrphans, madeUpUid } from './hand-written.js';
import { howToBuild } from './kustomization.js';
import { faultsIn } from './manifest-check.js';
import type { Manifest, Manifests } from './manifests.js';

/** A policy that was loaded. Its namespace is empty if it has none, or neither it nor the caller named one. */
export type LoadedPolicy = Pick<Identity, 'namespace' | 'name'> & { namespaced: boolean };

const LOOKS_LIKE_A_PATCH = {
  field: 'spec.selector',
  message: `is in only one of two manifests of this name. If one is a patch, ${howToBuild('FOLDER')}`,
};

/**
 * Like `kubectl apply`, a manifest replaces an earlier object of its name and takes over its UID and age.
 * Throws a SetupError with one line for each fault in any file. A Job, a CronJob or a Namespace that cannot be
 * read is skipped with a warning instead, as it must not fail a check of files in which no policy concerns it.
 */
export function loadInto(
  state: ClusterState,
  files: Manifests,
  defaultNamespace: string,
  warn?: (message: string) => void,
): LoadedPolicy[] {
  const faults = [...files.faults];
  const report = (manifest: Manifest, found: readonly Fault[]): void => {
    const store = state.storeOf(manifest);
    const isDispensable = store?.resource.optional && store !== state.policies.clusterWide;
    for (const { field, message } of found) {
      const line = `${manifest.where} (${manifest.kind}): ${field} ${message}`;
      if (isDispensable) warn?.(`skipped ${line}`);
      else faults.push(line);
    }
  };
  const attempt = (manifest: Manifest, apply: () => void): void => {
    try {
      apply();
    } catch (error) {
      if (!(error instanceof ValidationError)) throw error;
      report(manifest, error.faults);
    }
  };
  const known = new Map<string, Identity>();
  for (const store of state.stores) {
    const { kind, namespaced } = store.resource;
    for (const record of store.values())
      known.set(madeUpUid(kind, namespaced ? record.namespace : '', record.name), record);
  }

  const policies: LoadedPolicy[] = [];
  const podUids: string[] = [];
  const loaded = new Set<string>();
  for (const manifest of files.manifests) {
    const store = state.storeOf(manifest);
    const found = faultsIn(manifest, store?.resource);
    report(manifest, found);
    if (!store || found.length > 0) continue;
    // Only the name has been checked so far. The store checks the rest.
    const written = manifest.object.metadata as Metadata & { generateName: string };
    const name = written.name || written.generateName;
    const { namespaced } = store.resource;
    const namespace = namespaced ? written.namespace || defaultNamespace : '';
    const key = madeUpUid(manifest.kind, namespace, name);
    const earlier = known.get(key);
    const uid = earlier?.uid ?? (written.uid || key);
    const creationTimestamp = earlier?.created
      ? timestamp(earlier.created * 1000)
      : written.creationTimestamp;
    attempt(manifest, () => {
      const metadata = { ...written, name, namespace, uid, creationTimestamp };
      const replaced = state.workloads.get(uid);
      let { spec } = manifest.object;
      // A manifest for an autoscaled workload leaves replicas out, and applying it keeps them.
      if (replaced && isObject(spec)) spec = { replicas: replaced.replicas, ...spec };
      known.set(key, store.put({ ...manifest.object, metadata, spec }));
      if (replaced && loaded.has(uid) && !replaced.selector !== !state.workloads.get(uid)?.selector)
        report(manifest, [LOOKS_LIKE_A_PATCH]);
      loaded.add(uid);
      if (replaced) scaleDownRevisions(state, replaced);
      if (state.policies.stores.some((one) => one === store)) policies.push({ namespace, name, namespaced });
      if (store === state.pods) podUids.push(uid);
    });
  }
  // Only now are all the policies known, and the ReplicaSets.
  for (const manifest of files.manifests.filter((one) => isCustomOwner(state, one))) {
    const assume = (what: string): void =>
      warn?.(`${manifest.where} (${manifest.kind}): assuming that ${what}`);
    attempt(manifest, () => applyCustomOwner(state, manifest, defaultNamespace, assume));
  }
  if (faults.length > 0) throw new SetupError(faults.join('\n'));
  for (const { namespace: name } of [...state.workloads.owners(), ...state.pods.values()])
    if (!state.namespaces.get(name)) state.namespaces.put({ metadata: { name } });
  adoptOrphans(state, podUids);
  return policies;
}

/** When a manifest lowers a Deployment's replicas, its ReplicaSets follow. */
function scaleDownRevisions({ workloads }: ClusterState, before: OwnerRecord): void {
  const replicas = workloads.get(before.uid)?.replicas ?? Infinity;
  if (replicas >= before.replicas) return;
  for (const { owner, adapter } of workloads.revisionsOf(before))
    if (owner.replicas > replicas && !adapter.runsToCompletion)
      workloads.storeOf(owner)?.set({ ...owner, replicas });
}
