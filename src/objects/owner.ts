/** Deployments, ReplicaSets and StatefulSets: "sets" for short, since each stands for a number of pods. */
import { z } from 'zod';
import type { Labels, Selector } from '../api/selector.js';
import { validate } from '../api/validation.js';
import type { Workload } from '../placement/selection.js';
import {
  type Identity,
  identityOf,
  metadataSchema,
  NO_LABELS,
  ownerOf,
  requirements,
  textMap,
} from './schema.js';

const count = z.int().min(0).nullish();

const setSchema = z.object({
  metadata: metadataSchema,
  spec: z
    .object({
      replicas: count,
      selector: z.object({ matchLabels: textMap, matchExpressions: requirements }).nullish(),
      ordinals: z.object({ start: count }).nullish(),
    })
    .nullish(),
  status: z
    .object({ observedGeneration: count, replicas: count, updatedReplicas: count, readyReplicas: count })
    .nullish(),
});

export type SetKind = 'Deployment' | 'ReplicaSet' | 'StatefulSet';

export interface OwnerRecord extends Identity, Workload {
  kind: SetKind;
  labels: Labels;
  generation: number;
  /** A ReplicaSet's controller, as far as the reference tells. */
  owner: Workload | undefined;
  selector: Selector | undefined;
  replicas: number;
  readyReplicas: number;
  /** A ReplicaSet's place in its Deployment's history. */
  revisionNumber: number;
  firstOrdinal: number;
  /** Its controller has not caught up with its spec, or it still has pods of an older template. */
  rolling: boolean;
  terminating: boolean;
}

export function setRecord(kind: SetKind, object: unknown): OwnerRecord {
  const { metadata, spec, status } = validate(setSchema, object);
  const identity = identityOf(metadata);
  const owner = kind === 'ReplicaSet' ? ownerOf(metadata) : undefined;
  const generation = metadata.generation ?? 0;
  const hasOldPods = kind !== 'ReplicaSet' && (status?.updatedReplicas ?? 0) < (status?.replicas ?? 0);
  return {
    ...identity,
    apiVersion: 'apps/v1',
    kind,
    labels: metadata.labels ?? NO_LABELS,
    generation,
    owner: owner && { ...owner, namespace: identity.namespace, labels: undefined },
    selector: spec?.selector ?? undefined,
    replicas: spec?.replicas ?? 1,
    readyReplicas: status?.readyReplicas ?? 0,
    revisionNumber: Number(metadata.annotations?.['deployment.kubernetes.io/revision']) || 0,
    firstOrdinal: spec?.ordinals?.start ?? 0,
    rolling: hasOldPods || (status?.observedGeneration ?? 0) < generation,
    terminating: Boolean(metadata.deletionTimestamp),
  };
}
