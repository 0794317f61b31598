import { hasOldPods, type OwnerObject } from '../objects/owner.js';
import { namespaced } from '../objects/resources.js';
import type { WorkloadAdapter } from './adapter.js';

function maxSurgeOf({ spec }: OwnerObject): number {
  if (spec?.strategy?.type === 'Recreate') return 0;
  const given = spec?.strategy?.rollingUpdate?.maxSurge ?? '25%';
  return typeof given === 'number' ? given : Math.ceil(((spec?.replicas ?? 1) * parseInt(given)) / 100);
}

export const deploymentAdapter: WorkloadAdapter = {
  resource: namespaced('apps/v1', 'Deployment', 'deployments'),
  ownsPods: false,
  runsToCompletion: false,
  usesDeletionCost: false,
  read: (object) => ({
    hasOldPods: hasOldPods(object),
    maxSurge: maxSurgeOf(object),
    progressDeadlineSeconds: object.spec?.progressDeadlineSeconds ?? undefined,
  }),
};
