/** Which policy governs a workload. */
import type { ResourceSelector } from '../api/policy.js';
import {
  describeRequirement,
  isEmptySelector,
  type Labels,
  matches,
  requirementsIn,
} from '../api/selector.js';
import { shortHash } from './hash.js';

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

/** The type under which a pool is known. No object has it. */
export const POOL = { apiVersion: 'kube-apportion/v1', kind: 'Pool' };

/** How a pool's UID begins. */
export const POOL_UID = 'Pool/';

export const isPool = (type: { apiVersion: string; kind: string } | undefined): boolean =>
  type?.kind === POOL.kind && type.apiVersion === POOL.apiVersion;

const LONGEST_POOL_NAME = 100;

/** A pod selector becomes one for its pool, by name. Equal selectors so have one pool, which the usual precedence gives to one policy. */
export function withPool(selector: ResourceSelector): ResourceSelector {
  const { apiVersion, kind, name, labelSelector = {} } = selector;
  if (kind !== 'Pod' || apiGroup(apiVersion) !== '') return selector;
  if (name) return { ...selector, ...POOL, labelSelector: undefined };
  // A bare key could be a pod's name.
  const labels = requirementsIn(labelSelector)
    .map((one) => (one.operator === 'Exists' ? `${one.key}=*` : describeRequirement(one)))
    .join();
  if (!labels) return selector;
  const isLong = labels.length > LONGEST_POOL_NAME;
  return {
    ...selector,
    ...POOL,
    name: isLong ? `${labels.slice(0, LONGEST_POOL_NAME)}...${shortHash(labels)}` : labels,
  };
}

/** A policy that has not been applied yet will be the youngest. */
export const ageOf = ({ created }: { created: number | undefined }): number =>
  created ?? Number.MAX_SAFE_INTEGER;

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
  return selectors
    .map((one) => ({ one, rank: closeness(one.selector, workload) }))
    .filter(({ rank }) => rank < Infinity)
    .sort((a, b) => a.rank - b.rank || ageOf(a.one) - ageOf(b.one) || (a.one.name < b.one.name ? -1 : 1))
    .map(({ one }) => one);
}
