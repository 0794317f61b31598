/**
 * An owner of ReplicaSets whose kind is not watched, such as an Argo Rollout, is known only through them. For one in a
 * file, this does to its ReplicaSets what its controller would.
 */
import { z } from 'zod';
import { validate } from '../api/validation.js';
import { type Metadata, metadataSchema } from '../objects/metadata.js';
import { ownerSchema } from '../objects/owner.js';
import { templateOf } from '../objects/pod-template.js';
import { apiGroup, hasCustomGroup } from '../seats/selection.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Revision } from '../state/workload-index.js';
import { REPLICA_SET_OWNERS } from '../workloads/kinds.js';
import { replicaSetAdapter } from '../workloads/replica-set.js';
import { madeUpUid } from './hand-written.js';
import type { Manifest } from './manifests.js';

const { replicas, selector, template } = ownerSchema.shape.spec.unwrap().unwrap().shape;
const referenceSchema = z.object({ kind: z.string(), name: z.string() });

const customOwnerSchema = z.object({
  metadata: metadataSchema.extend({ name: z.string().min(1) }),
  spec: z.object({ replicas, selector, template, workloadRef: referenceSchema.nullish() }),
});

/** As a Deployment has them, or through a reference to one. */
const withPodsSchema = z.object({
  spec: z.union([
    z.object({ selector: z.object({}), template: z.object({}) }),
    z.object({ workloadRef: z.object({}) }),
  ]),
});

const isSameKind = (a: { apiVersion: string; kind: string }, b: typeof a | undefined): boolean =>
  a.kind === b?.kind && apiGroup(a.apiVersion) === apiGroup(b.apiVersion);

/** Whether it describes pods, and a policy names its kind. */
export function isCustomOwner({ policies }: ClusterState, manifest: Manifest): boolean {
  return (
    hasCustomGroup(manifest.apiVersion) &&
    withPodsSchema.safeParse(manifest.object).success &&
    policies.values().some(({ selectors }) => selectors.some((one) => isSameKind(manifest, one)))
  );
}

/** Nothing in a manifest says so. A stored ReplicaSet can. */
function ownsReplicaSets({ workloads }: ClusterState, manifest: Manifest): boolean {
  return (
    REPLICA_SET_OWNERS.some((one) => isSameKind(manifest, one)) ||
    workloads.owners().some(({ parent, version }) => version > 0 && isSameKind(manifest, parent))
  );
}

/** The metadata of the ReplicaSet that an owner without any would make. */
function standInFor({ apiVersion, kind }: Manifest, namespace: string, name: string): Metadata {
  const uid = madeUpUid(kind, namespace, name);
  const ownerReferences = [{ apiVersion, kind, name, uid, controller: true }];
  return { name, namespace, uid: `${uid}/ReplicaSet`, ownerReferences };
}

/** The revisions keep their proportions, as in a canary or a blue-green pair. The current one takes what rounding leaves. */
function scaled(revisions: readonly Revision[], replicas: number): number[] {
  const before = Math.max(0, ...revisions.map((one) => one.replicas));
  if (before === 0) return [replicas];
  const scale = (size: number): number => Math.floor((size * replicas) / before);
  const sum = (sizes: number[]): number => sizes.reduce((total, size) => total + size, 0);
  const sizes = revisions.map(({ owner }) => owner.replicas);
  const older = sizes.slice(1).map(scale);
  return [scale(sum(sizes)) - sum(older), ...older];
}

/** `assume` is told what cannot be known. Throws a ValidationError. */
export function applyCustomOwner(
  state: ClusterState,
  manifest: Manifest,
  defaultNamespace: string,
  assume: (what: string) => void,
): void {
  const { workloads } = state;
  const { metadata, spec } = validate(customOwnerSchema, manifest.object);
  const { name } = metadata;
  const namespace = metadata.namespace || defaultNamespace;
  if (!ownsReplicaSets(state, manifest)) assume('it owns ReplicaSets; if not, no policy can select it');
  const referred =
    spec.workloadRef && workloads.named(namespace, { apiVersion: '', uid: '', ...spec.workloadRef });
  if (spec.workloadRef && !referred)
    assume(`its pods fit any node, as ${spec.workloadRef.kind} ${spec.workloadRef.name} was not found`);

  const store = workloads.storeOf(replicaSetAdapter.resource);
  const first =
    workloads
      .owners(namespace)
      .find(({ parent }) => parent?.kind === manifest.kind && parent.name === name) ??
    store?.put({
      metadata: { ...standInFor(manifest, namespace, name), annotations: metadata.annotations },
      spec: { ...spec, selector: spec.selector ?? referred?.selector },
    });
  const revisions = first ? workloads.revisionsOf(workloads.workloadOf(first)) : [];
  const proposed = spec.template ? templateOf(spec.template) : referred?.template;
  // A manifest for an autoscaled workload leaves replicas out, and applying it keeps them.
  const sizes = typeof spec.replicas === 'number' ? scaled(revisions, spec.replicas) : [];
  for (const [age, { owner }] of revisions.entries()) {
    store?.set({
      ...owner,
      replicas: sizes[age] ?? owner.replicas,
      parentReplicas: spec.replicas ?? owner.parentReplicas,
      template: (age === 0 && proposed) || owner.template,
    });
  }
}
