/** Which policy governs a workload. */
import type { ResourceSelector } from '../api/policy.js';
import { isEmptySelector, type Labels, matches } from '../api/selector.js';

export interface Workload {
  uid: string;
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
  /** Undefined for an owner of ReplicaSets whose kind we do not watch. */
  labels: Labels | undefined;
  /** Present if its pods have ordinals, which fix their seats. */
  firstOrdinal?: number;
  /** For a CronJob, what its Jobs are like. A selector without a name that would select those selects it. */
  child?: Pick<Workload, 'apiVersion' | 'kind' | 'labels'>;
}

/** One selector, with the name and age of its policy. */
export interface PolicySelector {
  name: string;
  created: number | undefined;
  selector: ResourceSelector;
}

export function apiGroup(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0));
}

/** A custom kind may share a name with a built-in workload, but its API group has a dot. */
export const hasCustomGroup = (apiVersion: string): boolean => apiGroup(apiVersion).includes('.');

/** How closely a selector names a workload: 0 by name, 1 by labels, 2 by kind; Infinity if not at all. */
export function closeness(selector: ResourceSelector, workload: Workload): number {
  const { name, labelSelector, namespace } = selector;
  if (!name && selector.kind === workload.child?.kind)
    return closeness(selector, { ...workload, ...workload.child, child: undefined });
  if (name && name !== workload.name) return Infinity;
  if (selector.kind !== workload.kind || (namespace && namespace !== workload.namespace)) return Infinity;
  if (apiGroup(selector.apiVersion) !== apiGroup(workload.apiVersion)) return Infinity;
  if (name) return 0;
  if (!labelSelector || isEmptySelector(labelSelector)) return 2;
  return workload.labels && matches(labelSelector, workload.labels) ? 1 : Infinity;
}

/** Those of the selectors that select the workload, the winner first. */
export function rankSelectors<S extends PolicySelector>(selectors: readonly S[], workload: Workload): S[] {
  // A policy that has not been applied yet will be the youngest.
  const age = ({ created }: S): number => created ?? Number.MAX_SAFE_INTEGER;
  return selectors
    .map((one) => ({ one, rank: closeness(one.selector, workload) }))
    .filter(({ rank }) => rank < Infinity)
    .sort((a, b) => a.rank - b.rank || age(a.one) - age(b.one) || (a.one.name < b.one.name ? -1 : 1))
    .map(({ one }) => one);
}
