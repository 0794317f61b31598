/** The kinds of workload that are served. Each is watched, and read from files, because it is listed here. */
import type { ResourceSelector } from '../api/policy.js';
import { isEmptySelector } from '../api/selector.js';
import { RESOURCES } from '../objects/resources.js';
import { apiGroup, hasCustomGroup } from '../seats/selection.js';
import type { WorkloadAdapter } from './adapter.js';
import { deploymentAdapter } from './deployment.js';
import { cronJobAdapter, jobAdapter } from './job.js';
import { poolAdapter } from './pool.js';
import { replicaSetAdapter } from './replica-set.js';
import { statefulSetAdapter } from './stateful-set.js';

export const ADAPTERS: readonly WorkloadAdapter[] = [
  deploymentAdapter,
  statefulSetAdapter,
  replicaSetAdapter,
  cronJobAdapter,
  jobAdapter,
];

const BY_KIND = new Map([...ADAPTERS, poolAdapter].map((adapter) => [adapter.resource.kind, adapter]));

/** Kinds that are not watched, and are known to keep their pods in ReplicaSets. Any other that does so is served too. */
export const REPLICA_SET_OWNERS = [{ apiVersion: 'argoproj.io/v1alpha1', kind: 'Rollout' }];

const UNSERVED_KINDS = ['DaemonSet', 'ReplicationController'];

/** Whether a pod with this owner runs on its node whatever the workloads do: a DaemonSet's pod, or a static one. */
export const belongsToNode = (owner: { kind: string } | undefined): boolean =>
  owner?.kind === 'DaemonSet' || owner?.kind === 'Node';

/** Undefined for a kind that is not watched. As in a policy's selectors, the API version's group alone counts. */
export function adapterFor(
  type: { apiVersion: string; kind: string } | undefined,
): WorkloadAdapter | undefined {
  const adapter = type && BY_KIND.get(type.kind);
  if (!adapter || adapter.resource.apiVersion === type.apiVersion) return adapter;
  return apiGroup(adapter.resource.apiVersion) === apiGroup(type.apiVersion) ? adapter : undefined;
}

/** Whether a selector may select the workload of a pod whose owner is known by its reference alone. */
export function maySelect(
  selector: ResourceSelector,
  owner: { apiVersion: string; kind: string; name: string },
): boolean {
  const [selected, owning] = [adapterFor(selector), adapterFor(owner)];
  if (!owning) return false;
  if (selected?.ownsPods) return selected === owning && (!selector.name || selector.name === owner.name);
  return (
    Boolean(owning.mayBelongTo?.(selected)) && (!selector.name || owner.name.startsWith(`${selector.name}-`))
  );
}

/** Why a selector can never select anything, or undefined if it can. A cluster policy's namespace is empty. */
export function whyUnserved(selector: ResourceSelector, policyNamespace: string): string | undefined {
  const { apiVersion, kind, namespace, name, labelSelector } = selector;
  if (namespace && policyNamespace && namespace !== policyNamespace)
    return `a policy cannot reach namespace ${namespace}`;
  if (adapterFor(selector)) return undefined;
  if (UNSERVED_KINDS.includes(kind)) return `pods of a ${kind} are not apportioned`;
  if (kind === 'Pod' && apiGroup(apiVersion) === '') return 'it needs name or labelSelector';
  const meant = [...ADAPTERS.map(({ resource }) => resource), RESOURCES.pods].find(
    (resource) => resource.kind.toLowerCase() === kind.toLowerCase(),
  );
  if (meant && !hasCustomGroup(apiVersion)) {
    return `write apiVersion: ${meant.apiVersion} and kind: ${meant.kind}`;
  }
  const siblings = ADAPTERS.filter(({ resource }) => apiGroup(resource.apiVersion) === apiGroup(apiVersion));
  if (siblings.length > 0)
    return `${apiVersion} has no such workload; write one of ${siblings.map(({ resource }) => resource.kind).join(', ')}`;
  if (name || isEmptySelector(labelSelector)) return undefined;
  return `the labels of a ${kind} are not watched, so select it by name`;
}
