/** The review of a new pod, and the patch that answers it. */
import jsonPatch from 'fast-json-patch';
import { z } from 'zod';
import type { Labels } from '../../api/selector.js';
import { FIRST_FAULT, validate } from '../../api/validation.js';
import { type AdmissionReview, reviewReply } from '../../http/admission.js';
import { wholeTerms, wholeTolerations } from '../../objects/gated-pod.js';
import { metadataSchema, ownerOf } from '../../objects/metadata.js';
import { whyTooLarge } from '../../objects/pod-limits.js';
import { requestsAndLimits } from '../../objects/pod-requirements.js';
import type { PodOwnership } from '../../objects/pod.js';
import { listOf, schedulingGates, text, textMap } from '../../objects/schema.js';
import { spreadConstraints } from '../../objects/spread.js';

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
  nodeSelector: textMap,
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
export function readReview(body: AdmissionReview, isOfConcern: (pod: PodOwnership) => boolean): Review {
  const { uid, kind, operation, subResource, dryRun, namespace, object } = body.request;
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
    pod && (spec ?? annotations)
      ? jsonPatch.compare(
          { spec: pod.spec, metadata: pod.metadata },
          { spec: spec ?? pod.spec, metadata: { ...pod.metadata, ...(annotations && { annotations }) } },
        )
      : [];
  const patch = { patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(operations)).toString('base64') };
  const warnings = tooLarge && [`kube-apportion has not read this pod: ${tooLarge}`];
  return reviewReply({ uid, allowed: true, warnings, ...(operations.length > 0 && patch) });
}
