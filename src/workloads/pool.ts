/** A pool: the pods of a namespace that one `kind: Pod` selector matches. It is no object in the cluster. */
import { namespaced } from '../objects/resources.js';
import { POOL } from '../seats/selection.js';
import type { WorkloadAdapter } from './adapter.js';

export const poolAdapter: WorkloadAdapter = {
  resource: namespaced(POOL.apiVersion, POOL.kind, 'pools'),
  ownsPods: true,
  runsToCompletion: true,
  usesDeletionCost: false,
  read: () => ({}),
};
