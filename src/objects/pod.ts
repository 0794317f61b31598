import { z } from 'zod';
import {
  DELETION_COST,
  FALLBACK,
  NODE_GROUPS,
  PINNED,
  PROPOSED,
  REQUEUE,
  REQUIRE_POLICY,
  SAFE_TO_EVICT,
  SEAT,
  SELECTOR_KEYS,
  UNCHANGED,
  URGENT,
} from '../api/annotations.js';
import type { Labels } from '../api/selector.js';
import { validate } from '../api/validation.js';
import type { PodRequirements } from '../seats/fit.js';
import { DEFAULT_SCHEDULER } from '../seats/placing.js';
import { costOf, OLD_COST_BASE, type RankedPod } from '../seats/seating.js';
import { isPool, POOL_UID } from '../seats/selection.js';
import type { Spread } from '../seats/spread.js';
import { avoidsSiblings } from './anti-affinity.js';
import { doNotEvictUntil } from './do-not-evict.js';
import { type GatedPod, readGatedPod } from './gated-pod.js';
import { interner, internText } from './intern.js';
import {
  type Identity,
  identityOf,
  metadataSchema,
  optsOut,
  ownerOf,
  type OwnerReference,
  secondsOf,
} from './metadata.js';
import { containerStatusFields, requirementFields, requirementsOf } from './pod-requirements.js';
import { type Release, releaseOf } from './release.js';
import { hasOurGate, listOf, NO_LABELS, schedulingGates, text } from './schema.js';
import { bounded, MOST_KEPT, weighsMore } from './size.js';
import { spreadConstraints, spreadsOf } from './spread.js';

export const podSchema = z.object({
  metadata: metadataSchema.nullish(),
  spec: z
    .object({
      nodeName: text,
      schedulerName: text,
      schedulingGates,
      topologySpreadConstraints: spreadConstraints,
      volumes: listOf(z.object({ persistentVolumeClaim: z.object({ claimName: z.string() }).nullish() })),
      ...requirementFields,
    })
    .nullish(),
  status: z
    .object({
      phase: text,
      startTime: text,
      nominatedNodeName: text,
      conditions: listOf(
        z.object({ type: text, status: text, reason: text, message: text, lastTransitionTime: text }),
      ),
      containerStatuses: listOf(z.object({ restartCount: z.number().nullish(), ...containerStatusFields })),
      initContainerStatuses: listOf(z.object(containerStatusFields)),
      extendedResourceClaimStatus: z.object({}).nullish(),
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
  /** It has a scheduling gate, ours or another. */
  gated: boolean;
  /** Set while a stored pod has our gate. */
  toPin?: GatedPod;
  /** The hash of its pin, if we pinned this very pod. */
  pinHash: string | undefined;
  /** The other groups that this pin admits, if it is open. */
  fallback: readonly string[] | undefined;
  /** It was pinned as the replacement of a running pod. */
  isUrgent: boolean;
  /** The domain of its topology spread, if that pin names one. */
  domain: string | undefined;
  /** The earliest that the scheduler can have refused it, in milliseconds since the epoch. */
  refusedSince: number;
}

interface Proposal {
  group: string;
  values: string | undefined;
  /** The containers that those values name, and that the pod lacked when the webhook saw it. */
  absent?: readonly string[];
}

export interface PodRecord extends Identity, RankedPod {
  /** Undefined for a released pod, even before its ReplicaSet has let go of it. */
  controller: OwnerReference | undefined;
  /** What it is counted under: its controller or, once it is stored, its pool. */
  owner: OwnerReference | undefined;
  /** As JSON, which takes less room. They are read only in a namespace that has pools. */
  labels: string;
  /** It asks that no cluster policy apply. */
  optedOut: boolean;
  /** Set while it is released from its ReplicaSet for a move. */
  release: Release | undefined;
  /** Only an active pod holds a seat. A terminating one still takes room on its node. */
  life: 'active' | 'terminating' | 'finished';
  node: string | undefined;
  unbound: Unbound | undefined;
  /** The node groups that it is pinned to. */
  pin: readonly string[] | undefined;
  /** That pin admits no other. */
  isPinFirm: boolean;
  /** The entry that the webhook proposed, by its first group, and the hash of the values that it got, if any. */
  proposal: Proposal | undefined;
  /** The webhook left it alone, because the pods that it had changed were not stored. */
  isUnchanged: boolean;
  schedulerName: string;
  requiresPolicy: boolean;
  /** The seat that its deletion cost stands for, if that cost is ours. */
  seat: number | undefined;
  /** That cost counts down from the old base. */
  hasOldCost: boolean;
  /** Milliseconds since the epoch; Infinity if for ever. */
  doNotEvictUntil: number | undefined;
  /** What its `safe-to-evict` says, if it has one. */
  isSafeToEvict: boolean | undefined;
  /** Since when it has had a node and not been ready, in seconds since the epoch. */
  unreadySince: number | undefined;
  requirements: PodRequirements;
  /** The first of its hard constraints. */
  spread: Spread | undefined;
  /** Its anti-affinity keeps it from the nodes of the other pods of its revision. */
  avoidsSiblings: boolean;
  claims: readonly string[];
}

const NO_CLAIMS: readonly string[] = [];

const pins = interner<readonly string[]>();
const labelSets = interner<string>();

export const labelsOf = ({ labels }: PodRecord): Labels => JSON.parse(labels) as Labels;

const proposals = interner<Proposal>();

/** A part of a string keeps the whole of it in memory, and ours are never this long. */
const partsOf = (annotation = ''): string[] =>
  annotation && annotation.length <= 2000 ? annotation.split('/') : [];

function proposalOf(annotation: string | undefined): Proposal | undefined {
  const [group, values, , absent] = partsOf(annotation);
  const make = (): Proposal => ({
    group: group ?? '',
    values: values || undefined,
    absent: absent?.split(','),
  });
  return group ? proposals(`${group}/${values}/${absent}`, make) : undefined;
}

function unboundOf({ metadata, spec, status }: Pod, annotations: Labels): Unbound {
  const scheduled = status?.conditions?.find(({ type }) => type === 'PodScheduled');
  const [pinnedUid, pinHash, pinnedAt, domain] = partsOf(annotations[PINNED]);
  const pinIsOwn = pinnedUid === metadata?.uid;
  // A gated pod's condition is False from its creation, so its time stays the same when the pod is refused.
  const times = [secondsOf(scheduled?.lastTransitionTime) ?? 0, (pinIsOwn && Number(pinnedAt)) || 0];
  return {
    nominatedNode: status?.nominatedNodeName || undefined,
    refusal: scheduled?.reason === 'Unschedulable' ? (scheduled.message ?? '') : undefined,
    requeueMark: annotations[REQUEUE],
    gated: Boolean(spec?.schedulingGates?.length),
    pinHash: pinIsOwn ? pinHash : undefined,
    fallback: pinIsOwn ? annotations[FALLBACK]?.split(',') : undefined,
    isUrgent: pinIsOwn && annotations[URGENT] === 'true',
    domain: pinIsOwn ? domain : undefined,
    refusedSince: Math.max(...times) * 1000,
  };
}

function lastChangeOf({ metadata, status }: Pod): number {
  const changes = status?.conditions?.filter(({ type }) => type === 'Ready' || type === 'PodScheduled') ?? [];
  const times = [metadata?.creationTimestamp, ...changes.slice(0, 2).map((one) => one.lastTransitionTime)];
  return Math.max(...times.map((time) => secondsOf(time) ?? 0));
}

/** The UID of the revision that a pod belongs to, or was released from. */
export function revisionUidOf({ owner, release }: PodRecord): string | undefined {
  return owner?.uid ?? release?.surge?.replicaSet.uid;
}

/** Enough to tell that most pods have no policy. */
export type PodOwnership = Pick<PodRecord, 'namespace' | 'controller'>;

function wholeRecord(pod: Pod): PodRecord {
  const metadata = pod.metadata ?? {};
  const spec = pod.spec ?? {};
  const { phase, startTime, conditions, containerStatuses, initContainerStatuses } = pod.status ?? {};
  const annotations = metadata.annotations ?? NO_LABELS;
  const { uid, name, namespace, version, created } = identityOf(metadata);
  const ready = conditions?.find(({ type, status }) => type === 'Ready' && status === 'True');
  const cost = annotations[DELETION_COST];
  const seat = Number(annotations[SEAT]);
  const hasNewCost = cost !== undefined && cost === costOf(seat);
  const hasOldCost = cost !== undefined && !hasNewCost && cost === costOf(seat, OLD_COST_BASE);
  const costIsOurs = hasNewCost || hasOldCost;
  const finished = phase === 'Succeeded' || phase === 'Failed';
  const claims = spec.volumes?.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);
  const pin = hasOurGate(spec.schedulingGates) ? undefined : annotations[NODE_GROUPS];
  const release = releaseOf(metadata);
  const named = ownerOf(metadata);
  // Anybody could work out the UID of another namespace's pool.
  const controller = release || isPool(named) || named?.uid.startsWith(POOL_UID) ? undefined : named;
  // The scheduler makes this one for an extended resource that a DRA driver serves.
  const claim = pod.status?.extendedResourceClaimStatus;
  // One literal with every field, so that V8 stores them all inside the object.
  return {
    uid,
    name,
    namespace,
    version,
    created,
    controller,
    owner: controller,
    labels: labelSets(JSON.stringify(metadata.labels ?? NO_LABELS), String),
    optedOut: optsOut(metadata),
    release,
    life: finished ? 'finished' : metadata.deletionTimestamp ? 'terminating' : 'active',
    phase: phase === 'Running' ? 'Running' : phase === 'Unknown' ? 'Unknown' : 'Pending',
    node: spec.nodeName ? internText(spec.nodeName) : undefined,
    unbound: spec.nodeName ? undefined : unboundOf(pod, annotations),
    pin: pin ? pins(pin, () => pin.split(',')) : undefined,
    isPinFirm: Boolean(pin) && annotations[FALLBACK] === undefined,
    proposal: proposalOf(annotations[PROPOSED]),
    isUnchanged: annotations[UNCHANGED] !== undefined,
    schedulerName: internText(spec.schedulerName || DEFAULT_SCHEDULER),
    readySince: ready && (secondsOf(ready.lastTransitionTime) ?? 0),
    unreadySince: spec.nodeName && !ready ? lastChangeOf(pod) : undefined,
    restarts: containerStatuses?.reduce((most, one) => Math.max(most, one.restartCount ?? 0), 0) ?? 0,
    requiresPolicy: annotations[REQUIRE_POLICY] === 'true',
    seat: costIsOurs ? seat : undefined,
    hasOldCost,
    foreignCost: cost === undefined || costIsOurs ? undefined : Number(cost) || 0,
    doNotEvictUntil: doNotEvictUntil(annotations, secondsOf(startTime)),
    isSafeToEvict: SAFE_TO_EVICT in annotations ? annotations[SAFE_TO_EVICT] === 'true' : undefined,
    requirements: requirementsOf(
      claim ? { ...spec, resourceClaims: [claim] } : spec,
      annotations[SELECTOR_KEYS],
      [...(containerStatuses ?? []), ...(initContainerStatuses ?? [])],
    ),
    spread: spreadsOf(spec.topologySpreadConstraints, metadata.labels ?? NO_LABELS)[0],
    avoidsSiblings: avoidsSiblings(spec.affinity?.podAntiAffinity, metadata.labels ?? NO_LABELS),
    claims: claims?.length ? [...new Set(claims)] : NO_CLAIMS,
  };
}

export const podRecord = bounded(wholeRecord, {});

/** The record of a pod of the cluster, which, unlike one in a request, we may have to pin. */
export function storedPodRecord(object: unknown): PodRecord {
  const pod = validate(podSchema, object);
  const record = podRecord(pod);
  if (!record.unbound || !hasOurGate(pod.spec?.schedulingGates)) return record;
  const toPin = readGatedPod(object);
  const isCut = record.isCut ?? weighsMore(toPin, MOST_KEPT);
  record.unbound = { ...record.unbound, toPin: isCut ? { metadata: {}, spec: {} } : toPin };
  return isCut ? { ...record, isCut } : record;
}
