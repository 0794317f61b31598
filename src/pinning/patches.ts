/** The strategic merge patches that lift our gate. They name only what they change. */
import { FALLBACK, GATE, NODE_GROUPS, PINNED, SELECTOR_KEYS, URGENT } from '../api/annotations.js';
import { labelOf, type Labels, matches, type Selector } from '../api/selector.js';
import type { ApiRequest } from '../kube/client.js';
import type { ObjectName } from '../kube/object-name.js';
import { pathOf } from '../kube/resource.js';
import type { GatedPod } from '../objects/gated-pod.js';
import type { Identity } from '../objects/metadata.js';
import { RESOURCES } from '../objects/resources.js';
import { type Pin, pinnedAffinity, withTolerations } from '../seats/pins.js';

const HIGHEST_WEIGHT = 100;
const KUEUE_MANAGED = 'kueue.x-k8s.io/managed';
const JOB_TRACKING = 'batch.kubernetes.io/job-tracking';

interface Changes {
  metadata?: object;
  spec?: object;
}

/** Other gates stay. It fails if the pod was re-created under the same name. */
export function ungateRequest(
  { uid, namespace, name }: ObjectName,
  { metadata, spec }: Changes = {},
): ApiRequest {
  const body = {
    metadata: { ...metadata, uid },
    spec: { ...spec, schedulingGates: [{ name: GATE, $patch: 'delete' }] },
  };
  return { method: 'PATCH', strategic: true, path: pathOf(RESOURCES.pods, namespace, name), body };
}

/** For a pod that gets no pin, but has a pin's annotations: they were copied from another pod, or admission removed the pin. */
export const WITHOUT_PIN: Changes = {
  metadata: { annotations: { [NODE_GROUPS]: null, [FALLBACK]: null, [PINNED]: null } },
};

/** After this, the pod's end is neither a success nor a failure of its Job. It fails if the pod has changed. */
export function untrackRequest({ uid, version, namespace, name }: Identity): ApiRequest {
  const metadata = {
    uid,
    resourceVersion: String(version),
    '$deleteFromPrimitiveList/finalizers': [JOB_TRACKING],
  };
  return {
    method: 'PATCH',
    strategic: true,
    path: pathOf(RESOURCES.pods, namespace, name),
    body: { metadata },
  };
}

/** As container runtimes read it: the first part is a registry only if it looks like a host. */
export function inRegistry(image: string, registry: string): string {
  if (image.startsWith(`${registry}/`)) return image;
  const [, host = 'docker.io', path = ''] = /^(?:(localhost|[^/]*[.:A-Z][^/]*)\/)?(.*)$/s.exec(image) ?? [];
  const isOfficial = /^(index\.)?docker\.io$/.test(host) && !path.includes('/');
  return `${registry}/${isOfficial ? 'library/' : ''}${path}`;
}

function missingFrom(own: Labels | null | undefined, added: Labels = {}): [string, string][] {
  return Object.entries(added).filter(([key]) => labelOf(own ?? {}, key) === undefined);
}

/**
 * Karpenter tries required terms in order, but beside each but the last it also requires the heaviest preference, which
 * a fallback contradicts. So the heaviest is an empty one, which the scheduler passes over.
 */
function preferencesFor({ terms, preferred = [] }: Pin): object[] {
  const own = preferred.map((matchExpressions) => ({ preference: { matchExpressions } }));
  if (terms.length === 1) return own.map((one) => ({ weight: HIGHEST_WEIGHT, ...one }));
  return [
    { weight: HIGHEST_WEIGHT, preference: {} },
    ...own.map((one) => ({ weight: HIGHEST_WEIGHT - 1, ...one })),
  ];
}

function affinityWith({ affinity }: GatedPod['spec'], pin: Pin): object {
  const own = affinity?.nodeAffinity;
  const ownTerms = own?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: pinnedAffinity(ownTerms, pin) },
      preferredDuringSchedulingIgnoredDuringExecution: pin.preferred && [
        ...(own?.preferredDuringSchedulingIgnoredDuringExecution ?? []),
        ...preferencesFor(pin),
      ],
    },
  };
}

export interface PinDetails {
  pod: Identity;
  pin: Pin;
  /** The selector of the pod's owner. */
  selector: Selector | undefined;
  /** Set if the pin is written as these labels of a node selector, and not as affinity. */
  nodeSelector?: Labels;
  /** Further annotations. */
  annotations?: object;
  now: number;
  isUrgent: boolean;
}

/** It fails if the pod has changed since we saw it. */
export function pinRequest({ metadata, spec }: GatedPod, details: PinDetails): ApiRequest {
  const { pod, pin, selector = {}, nodeSelector, now } = details;
  const { tolerations, labels, annotations } = pin.overrides;
  // Kueue deletes a pod whose containers no longer are those that it has admitted.
  const imageRegistry = !metadata.labels?.[KUEUE_MANAGED] && pin.overrides.imageRegistry;
  const images = (containers: GatedPod['spec']['containers']): object[] | undefined =>
    imageRegistry
      ? containers?.map(({ name, image }) => ({ name, image: inRegistry(image ?? '', imageRegistry) }))
      : undefined;
  // An owner lets go of a pod that its selector no longer matches, and would make new ones without end.
  const keepsOwner = ([key, value]: [string, string]): boolean =>
    matches(selector, { ...metadata.labels, [key]: value });
  return ungateRequest(pod, {
    metadata: {
      resourceVersion: String(pod.version),
      labels: labels && Object.fromEntries(missingFrom(metadata.labels, labels).filter(keepsOwner)),
      annotations: {
        ...Object.fromEntries(missingFrom(metadata.annotations, annotations)),
        ...details.annotations,
        [NODE_GROUPS]: pin.groups.join(','),
        // A copied one stays, or the keys that it names would be taken for the workload's own.
        ...(nodeSelector && { [SELECTOR_KEYS]: Object.keys(nodeSelector).join(',') }),
        // A null removes one that was copied from another pod.
        [FALLBACK]: pin.fallback?.join(',') ?? null,
        [URGENT]: details.isUrgent ? 'true' : null,
        [PINNED]: [pod.uid, pin.hash, Math.floor(now / 1000), ...(pin.domain ? [pin.domain] : [])].join('/'),
      },
    },
    spec: {
      ...(nodeSelector ? { nodeSelector } : { affinity: affinityWith(spec, pin) }),
      tolerations: tolerations?.length ? withTolerations(spec.tolerations ?? [], tolerations) : undefined,
      containers: images(spec.containers),
      initContainers: images(spec.initContainers),
    },
  });
}
