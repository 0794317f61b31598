import type { Resource } from '../kube/resource.js';

const clusterWide = (apiVersion: string, kind: string, plural: string): Resource => ({
  apiVersion,
  kind,
  plural,
  namespaced: false,
});
const namespaced = (apiVersion: string, kind: string, plural: string): Resource => ({
  ...clusterWide(apiVersion, kind, plural),
  namespaced: true,
});

/** Everything that the view is made of, by the name of its table. */
export const RESOURCES = {
  groups: clusterWide('group.kubeedge.io/v1alpha1', 'NodeGroup', 'nodegroups'),
  policies: namespaced('policy.kubeedge.io/v1alpha1', 'PropagationPolicy', 'propagationpolicies'),
  nodes: clusterWide('v1', 'Node', 'nodes'),
  deployments: namespaced('apps/v1', 'Deployment', 'deployments'),
  replicaSets: namespaced('apps/v1', 'ReplicaSet', 'replicasets'),
  statefulSets: namespaced('apps/v1', 'StatefulSet', 'statefulsets'),
  volumes: clusterWide('v1', 'PersistentVolume', 'persistentvolumes'),
  claims: namespaced('v1', 'PersistentVolumeClaim', 'persistentvolumeclaims'),
  pods: { ...namespaced('v1', 'Pod', 'pods'), fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed' },
} satisfies Record<string, Resource>;

export type TableName = keyof typeof RESOURCES;

export const TABLE_NAMES = Object.keys(RESOURCES) as TableName[];

export function keyOf({ namespace, name }: { namespace: string; name: string }): string {
  return `${namespace}/${name}`;
}
