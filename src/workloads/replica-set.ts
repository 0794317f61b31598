import { identityOf, ownerOf } from '../objects/metadata.js';
import { namespaced } from '../objects/resources.js';
import type { WorkloadAdapter } from './adapter.js';

export const replicaSetAdapter: WorkloadAdapter = {
  resource: namespaced('apps/v1', 'ReplicaSet', 'replicasets'),
  ownsPods: true,
  mayBeRevision: true,
  usesDeletionCost: true,
  read({ metadata, status }) {
    const parent = ownerOf(metadata);
    const desired = metadata.annotations?.['rollout.argoproj.io/desired-replicas'] ?? '';
    const failure = status?.conditions?.find(
      ({ type, status }) => type === 'ReplicaFailure' && status === 'True',
    );
    return {
      replicaFailure: failure?.message ?? undefined,
      parent: parent && { ...parent, namespace: identityOf(metadata).namespace, labels: undefined },
      parentReplicas: /^\d{1,9}$/.test(desired) ? Number(desired) : undefined,
      revisionNumber: Number(metadata.annotations?.['deployment.kubernetes.io/revision']) || 0,
    };
  },
};
