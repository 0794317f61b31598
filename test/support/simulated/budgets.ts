/** Disruption budgets. A pod without a controller counts as healthy, and adds nothing to what is expected. */
import { isReady } from '../kubelet.js';
import { controllerOf, scaled, selects, sum } from './objects.js';
import type { Storage } from './storage.js';

export const budgetsOf = (storage: Storage, pod) =>
  storage
    .all('poddisruptionbudgets', pod.metadata.namespace)
    .filter(({ spec }) => selects(spec.selector, pod));

/** The object at the top of the chain of controllers. */
function workloadOf(storage: Storage, object) {
  const { kind, name } = controllerOf(object) ?? {};
  const owner = kind && storage.get(`${kind.toLowerCase()}s`, { ...object.metadata, name });
  return owner ? workloadOf(storage, owner) : object;
}

export function budgetStatus(storage: Storage, { metadata, spec }) {
  const pods = storage.all('pods', metadata.namespace).filter((pod) => selects(spec.selector, pod));
  const workloads = new Set(pods.map((pod) => workloadOf(storage, pod)));
  const expected = sum([...workloads], (workload) => workload.spec.replicas ?? 0);
  const desiredHealthy =
    spec.minAvailable === undefined
      ? Math.max(expected - scaled(spec.maxUnavailable, expected, Math.ceil), 0)
      : scaled(spec.minAvailable, expected, Math.ceil);
  const currentHealthy = pods.filter(isReady).length;
  return { currentHealthy, desiredHealthy, disruptionsAllowed: Math.max(currentHealthy - desiredHealthy, 0) };
}
