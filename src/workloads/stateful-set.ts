import { hasOldPods } from '../objects/owner.js';
import { namespaced } from '../objects/resources.js';
import type { WorkloadAdapter } from './adapter.js';

export const statefulSetAdapter: WorkloadAdapter = {
  resource: namespaced('apps/v1', 'StatefulSet', 'statefulsets'),
  ownsPods: true,
  runsToCompletion: false,
  usesDeletionCost: false,
  read: (object) => ({ hasOldPods: hasOldPods(object), firstOrdinal: object.spec?.ordinals?.start ?? 0 }),
  fixedSeat({ name, firstOrdinal = 0 }, podName) {
    const ordinal = podName.startsWith(`${name}-`) ? podName.slice(name.length + 1) : '';
    return /^\d{1,10}$/.test(ordinal) ? Number(ordinal) - firstOrdinal + 1 : undefined;
  },
};
