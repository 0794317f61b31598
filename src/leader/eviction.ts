/** The one place that evicts. */
import { ApiError } from '../kube/errors.js';
import { pathOf } from '../kube/resource.js';
import type { PodRecord } from '../objects/pod.js';
import { RESOURCES } from '../objects/resources.js';
import type { Reason } from '../reasons/reason.js';
import type { Context } from './context.js';

export type Refusal = Reason & {
  /** The disruption budget that refused, and whether it would allow the eviction with one more healthy pod. */
  budget?: { name: string; isMet: boolean };
};

/** The server gives a budget's name and numbers in this sentence alone. */
function budgetRefusal(message: string): Refusal {
  const [, name, needed, healthy] =
    /budget (\S+) (?:needs (\d+) healthy pods and has (\d+))?/.exec(message) ?? [];
  const budget = name ? { name, isMet: Number(healthy) >= Number(needed) } : undefined;
  return { code: 'DisruptionBudget', message, budget };
}

/** A command has no state to keep up to date. */
export type Evictor = Pick<Context, 'client'> & Partial<Pick<Context, 'signal' | 'state'>>;

/** Returns the refusal, if there is one. Throws when it is not known whether the pod was evicted. */
export async function evict(
  { client, signal, state }: Evictor,
  pod: PodRecord,
  dryRun: boolean,
): Promise<Refusal | undefined> {
  const { namespace, name, uid, version } = pod;
  // With the version, a pod that has just been bound, or annotated do-not-evict, is safe.
  const deleteOptions = {
    preconditions: { uid, resourceVersion: String(version) },
    dryRun: dryRun ? ['All'] : undefined,
  };
  try {
    await client.json({
      method: 'POST',
      path: `${pathOf(RESOURCES.pods, namespace, name)}/eviction`,
      body: { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { namespace, name }, deleteOptions },
      signal,
    });
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const budget = error.causes.find(({ reason }) => reason === 'DisruptionBudget');
    if (budget) return budgetRefusal(budget.message ?? error.message);
    if (error.status === 404 || error.status === 409) return STALE;
    // A 500 is how the server says that a pod has two budgets.
    if (error.status === 429 || error.status > 500) throw error;
    return { code: 'EvictionRefused', message: error.message };
  }
  if (!dryRun) state?.pods.assume({ ...pod, life: 'terminating' }, ({ life }) => life !== 'active');
  return undefined;
}

export const STALE: Refusal = { code: 'Rechecking' };
