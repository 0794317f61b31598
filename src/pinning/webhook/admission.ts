/** The API server's request and reply (AdmissionReview, admission.k8s.io/v1). */
import jsonPatch from 'fast-json-patch';
import { z } from 'zod';
import type { Labels } from '../../api/selector.js';
import { FIRST_FAULT, isObject, validate } from '../../api/validation.js';
import { RequestError } from '../../http/request-error.js';
import { wholeTerms, wholeTolerations } from '../../objects/gated-pod.js';
import { metadataSchema, ownerOf } from '../../objects/metadata.js';
import { whyTooLarge } from '../../objects/pod-limits.js';
import { requestsAndLimits } from '../../objects/pod-requirements.js';
import type { PodOwnership } from '../../objects/pod.js';
import { listOf, schedulingGates, text } from '../../objects/schema.js';
import { spreadConstraints } from '../../objects/spread.js';

const TYPE = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview' } as const;

const reviewSchema = z.object({
  apiVersion: z.literal(TYPE.apiVersion),
  kind: z.literal(TYPE.kind),
  request: z.object({
    uid: z.string().min(1).max(256),
    kind: z.object({ group: text, kind: text }).nullish(),
    operation: text,
    subResource: text,
    dryRun: z.boolean().nullish(),
    namespace: text,
    object: z.unknown().optional(),
  }),
});

const ownershipSchema = z.object({
  request: z.object({
    object: z.object({ metadata: metadataSchema.pick({ namespace: true, ownerReferences: true }) }),
  }),
});

// A pod that cannot be read passes unchanged.
const containers = listOf(
  z.object({
    name: text,
    env: listOf(z.looseObject({ name: text })),
    resources: requestsAndLimits,
  }),
).catch(undefined);
const required = z.object({ nodeSelectorTerms: wholeTerms }).nullish();
const nodeAffinity = z.object({ requiredDuringSchedulingIgnoredDuringExecution: required }).nullish();
const specSchema = z.object({
  affinity: z.object({ nodeAffinity }).nullish().catch(undefined),
  containers,
  initContainers: containers,
  nodeName: text,
  schedulerName: text,
  schedulingGates,
  tolerations: wholeTolerations,
  topologySpreadConstraints: spreadConstraints,
});
const creationSchema = z.object({
  request: z.object({ object: z.object({ metadata: metadataSchema, spec: specSchema }) }),
});

/** The fields of a pod's spec that the webhook reads or changes. */
export type AdmittedSpec = z.infer<typeof specSchema>;

export interface NewPod {
  /** With the namespace, which a pod may lack at admission. */
  metadata: z.infer<typeof metadataSchema>;
  spec: AdmittedSpec;
  /** The whole pod, as it was sent. */
  object: unknown;
  isDryRun: boolean;
}

/** Changed copies of the pod's. */
export interface PodChanges {
  spec?: AdmittedSpec;
  annotations?: Labels;
}

export interface Review {
  uid: string;
  /** Undefined for anything but the creation of a pod that is of concern and within the limits. */
  pod: NewPod | undefined;
  /** The limit that the pod is past. */
  tooLarge?: string;
}

/** Most pods are of no concern, and only their owners are read. */
export function readReview(body: unknown, isOfConcern: (pod: PodOwnership) => boolean): Review {
  if (!isObject(body)) throw new RequestError(400, 'the body must be an AdmissionReview');
  const { uid, kind, operation, subResource, dryRun, namespace, object } = validate(
    reviewSchema,
    body,
    FIRST_FAULT,
  ).request;
  if (kind?.kind !== 'Pod' || kind.group || operation !== 'CREATE' || subResource)
    return { uid, pod: undefined };
  const tooLarge = whyTooLarge(object);
  if (tooLarge) return { uid, pod: undefined, tooLarge };
  const owned = validate(ownershipSchema, body, FIRST_FAULT).request.object.metadata;
  const ownership = { namespace: namespace || owned.namespace || 'default', controller: ownerOf(owned) };
  if (!isOfConcern(ownership)) return { uid, pod: undefined };
  const { metadata, spec } = validate(creationSchema, body, FIRST_FAULT).request.object;
  return {
    uid,
    pod: {
      metadata: { ...metadata, namespace: ownership.namespace },
      spec,
      object,
      isDryRun: Boolean(dryRun),
    },
  };
}

/** Always allows. */
export function replyTo({ uid, pod, tooLarge }: Review, { spec, annotations }: PodChanges): object {
  const operations =
    pod && spec
      ? jsonPatch.compare(
          { spec: pod.spec, metadata: pod.metadata },
          { spec, metadata: { ...pod.metadata, ...(annotations && { annotations }) } },
        )
      : [];
  const patch = { patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(operations)).toString('base64') };
  const warnings = tooLarge && [`kube-apportion has not read this pod: ${tooLarge}`];
  return { ...TYPE, response: { uid, allowed: true, warnings, ...(operations.length > 0 && patch) } };
}
