/** The scheduler's rules for affinity and taints, written apart from the product's so that they can judge it. */
import type {
  V1Node,
  V1NodeSelectorRequirement,
  V1NodeSelectorTerm,
  V1ObjectMeta,
  V1PersistentVolumeClaim,
  V1Pod,
  V1Taint,
} from '@kubernetes/client-node';

function meets(value: string | undefined, { operator, values = [] }: V1NodeSelectorRequirement): boolean {
  if (operator === 'Exists' || operator === 'DoesNotExist')
    return (value !== undefined) === (operator === 'Exists');
  return (value !== undefined && values.includes(value)) === (operator === 'In');
}

/** Without terms there is no requirement. */
export function meetsAffinity({ name, labels }: V1ObjectMeta, terms?: V1NodeSelectorTerm[]): boolean {
  return (
    !terms ||
    terms.some(
      ({ matchExpressions = [], matchFields = [] }) =>
        matchExpressions.length + matchFields.length > 0 &&
        matchExpressions.every((one) => meets(labels?.[one.key], one)) &&
        matchFields.every((one) => meets(name, one)),
    )
  );
}

export const termsOf = ({ spec }: V1Pod): V1NodeSelectorTerm[] | undefined =>
  spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;

export function toleratesTaints(node: V1Node, pod: V1Pod): boolean {
  const tolerated = (taint: V1Taint): boolean | undefined =>
    pod.spec?.tolerations?.some(
      ({ key, operator, value }) => key === taint.key && (operator === 'Exists' || value === taint.value),
    );
  return (node.spec?.taints ?? []).every(tolerated);
}

export const admits = (node: V1Node, pod: V1Pod): boolean =>
  Object.entries(pod.spec?.nodeSelector ?? {}).every(
    ([key, value]) => node.metadata?.labels?.[key] === value,
  ) &&
  meetsAffinity(node.metadata ?? {}, termsOf(pod)) &&
  toleratesTaints(node, pod);

/** Whether a pod's anti-affinity keeps it from another's node. Every term is taken to be by host and by labels. */
export function avoids({ metadata, spec }: V1Pod, other: V1Pod): boolean {
  const terms = spec?.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  return terms.some(
    ({ labelSelector, namespaces = [metadata?.namespace] }) =>
      namespaces.includes(other.metadata?.namespace ?? '') &&
      Object.entries(labelSelector?.matchLabels ?? {}).every(
        ([key, value]) => other.metadata?.labels?.[key] === value,
      ),
  );
}

/** The stand-ins meet no pod affinity, so such a pod fits nowhere. */
export const hasPodAffinity = ({ spec }: V1Pod): boolean => spec?.affinity?.podAffinity !== undefined;

export const claimsOf = ({ spec }: V1Pod): string[] =>
  (spec?.volumes ?? []).flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);

/** The stand-ins take every claim to be `Immediate`. */
export const isUnbound = (claim: V1PersistentVolumeClaim | undefined): boolean =>
  claim !== undefined && !claim.spec?.volumeName;

export const hasResources = ({ status }: V1Node, { spec }: V1Pod): boolean =>
  Object.keys(spec?.containers[0]?.resources?.requests ?? {}).every((name) => status?.allocatable?.[name]);
