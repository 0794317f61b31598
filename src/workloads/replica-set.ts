import { identityOf, ownerOf } from '../objects/metadata.js';
import { namespaced } from '../objects/resources.js';
import { NO_LABELS } from '../objects/schema.js';
import type { WorkloadAdapter } from './adapter.js';
import { deploymentAdapter } from './deployment.js';

export const replicaSetAdapter: WorkloadAdapter = {
  resource: namespaced('apps/v1', 'ReplicaSet', 'replicasets'),
  ownsPods: true,
  mayBelongTo: (parent) => !parent || parent === deploymentAdapter,
  runsToCompletion: false,
  usesDeletionCost: true,
  read({ metadata, status }) {
    const parent = ownerOf(metadata);
    const annotations = metadata.annotations ?? NO_LABELS;
    const desired = annotations['rollout.argoproj.io/desired-replicas'] ?? '';
    const revision =
      annotations['deployment.kubernetes.io/revision'] ?? annotations['rollout.argoproj.io/revision'];
    const failure = status?.conditions?.find(
      ({ type, status }) => type === 'ReplicaFailure' && status === 'True',
    );
    return {
      replicaFailure: failure?.message ?? undefined,
      parent: parent && { ...parent, namespace: identityOf(metadata).namespace, labels: undefined },
      parentReplicas: /^\d{1,9}$/.test(desired) ? Number(desired) : undefined,
      revisionNumber: Number(revision) || 0,
    };
  },
};
