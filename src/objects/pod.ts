import { z } from 'zod';
import { DELETION_COST, DO_NOT_EVICT, REQUEUE, REQUIRE_POLICY, SEAT } from '../api/annotations.js';
import type { Labels } from '../api/selector.js';
import type { PodRequirements } from '../placement/fit.js';
import { COST_BASE, type RankedPod } from '../placement/seating.js';
import { internText } from './intern.js';
import {
  type Identity,
  identityOf,
  metadataSchema,
  ownerOf,
  type OwnerReference,
  secondsOf,
} from './metadata.js';
import { requirementFields, requirementsOf } from './pod-requirements.js';
import { listOf, NO_LABELS, text } from './schema.js';

export const podSchema = z.object({
  metadata: metadataSchema.nullish(),
  spec: z
    .object({
      nodeName: text,
      schedulerName: text,
      schedulingGates: listOf(z.unknown()),
      volumes: listOf(z.object({ persistentVolumeClaim: z.object({ claimName: z.string() }).nullish() })),
      ...requirementFields,
    })
    .nullish(),
  status: z
    .object({
      phase: text,
      nominatedNodeName: text,
      conditions: listOf(
        z.object({ type: text, status: text, reason: text, message: text, lastTransitionTime: text }),
      ),
      containerStatuses: listOf(z.object({ restartCount: z.number().nullish() })),
    })
    .nullish(),
});

export type Pod = z.infer<typeof podSchema>;

/** What matters only until a pod is bound. */
export interface Unbound {
  nominatedNode: string | undefined;
  /** The scheduler's message, if it has found no node. */
  refusal: string | undefined;
  /** The annotation with which we last requeued it. */
  requeueMark: string | undefined;
  gated: boolean;
}

export interface PodRecord extends Identity, RankedPod {
  owner: OwnerReference | undefined;
  /** Only an active pod holds a seat. A terminating one still takes room on its node. */
  life: 'active' | 'terminating' | 'finished';
  node: string | undefined;
  unbound: Unbound | undefined;
  schedulerName: string;
  requiresPolicy: boolean;
  /** The seat that its deletion cost stands for, if that cost is ours. */
  seat: number | undefined;
  doNotEvict: boolean;
  requirements: PodRequirements;
  claims: readonly string[];
}

const NO_CLAIMS: readonly string[] = [];

function unboundOf({ spec, status }: Pod, annotations: Labels): Unbound {
  const scheduled = status?.conditions?.find(({ type }) => type === 'PodScheduled');
  return {
    nominatedNode: status?.nominatedNodeName || undefined,
    refusal: scheduled?.reason === 'Unschedulable' ? (scheduled.message ?? '') : undefined,
    requeueMark: annotations[REQUEUE],
    gated: Boolean(spec?.schedulingGates?.length),
  };
}

export function podRecord(pod: Pod): PodRecord {
  const metadata = pod.metadata ?? {};
  const spec = pod.spec ?? {};
  const { phase, conditions, containerStatuses } = pod.status ?? {};
  const annotations = metadata.annotations ?? NO_LABELS;
  const { uid, name, namespace, version, created } = identityOf(metadata);
  const ready = conditions?.find(({ type, status }) => type === 'Ready' && status === 'True');
  const cost = annotations[DELETION_COST];
  const seat = Number(annotations[SEAT]);
  const costIsOurs = cost === String(COST_BASE - seat);
  const finished = phase === 'Succeeded' || phase === 'Failed';
  const claims = spec.volumes?.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);
  // One literal with every field, so that V8 stores them all inside the object.
  return {
    uid,
    name,
    namespace,
    version,
    created,
    owner: ownerOf(metadata),
    life: finished ? 'finished' : metadata.deletionTimestamp ? 'terminating' : 'active',
    phase: phase === 'Running' ? 'Running' : phase === 'Unknown' ? 'Unknown' : 'Pending',
    node: spec.nodeName ? internText(spec.nodeName) : undefined,
    unbound: spec.nodeName ? undefined : unboundOf(pod, annotations),
    schedulerName: internText(spec.schedulerName || 'default-scheduler'),
    readySince: ready && (secondsOf(ready.lastTransitionTime) ?? 0),
    restarts: containerStatuses?.reduce((most, one) => Math.max(most, one.restartCount ?? 0), 0) ?? 0,
    requiresPolicy: annotations[REQUIRE_POLICY] === 'true',
    seat: costIsOurs ? seat : undefined,
    foreignCost: cost === undefined || costIsOurs ? undefined : Number(cost) || 0,
    doNotEvict: DO_NOT_EVICT.some(([key, value]) => annotations[key] === value),
    requirements: requirementsOf(spec),
    claims: claims?.length ? claims : NO_CLAIMS,
  };
}
