import { identityOf, ownerOf } from '../objects/metadata.js';
import { namespaced } from '../objects/resources.js';
import type { WorkloadAdapter } from './adapter.js';

export const replicaSetAdapter: WorkloadAdapter = {
  resource: namespaced('apps/v1', 'ReplicaSet', 'replicasets'),
  ownsPods: true,
  usesDeletionCost: true,
  read({ metadata }) {
    const parent = ownerOf(metadata);
    return {
      parent: parent && { ...parent, namespace: identityOf(metadata).namespace, labels: undefined },
      revisionNumber: Number(metadata.annotations?.['deployment.kubernetes.io/revision']) || 0,
    };
  },
};
