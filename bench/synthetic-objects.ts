/** A cluster whose objects are as large as real ones: about 6 kB a pod and 12 kB a node. */
import { DELETION_COST, NODE_GROUPS, PINNED, PROPOSED, SEAT, SELECTOR_KEYS } from '../src/api/annotations.js';
import { CompiledPolicy } from '../src/seats/compiled-policy.js';
import { costOf } from '../src/seats/seating.js';
import {
  clusterPolicy,
  deployment,
  type Json,
  type KubeObject,
  merge,
  namespace,
  node,
  nodeGroup,
  ownedBy,
  PINNING,
  policy,
  pooling,
  READY,
  REBALANCE,
  selecting,
  workload,
} from '../test/support/objects.js';

export const GROUPS = ['a', 'b', 'c', 'd'];
export const EQUAL_WEIGHTS = Object.fromEntries(GROUPS.map((group) => [group, 1]));
export const PODS_PER_WORKLOAD = 100;
export const NODE_COUNT = 5000;
const TIME = '2026-01-01T00:00:00Z';

export const times = <T>(length: number, make: (index: number) => T): T[] =>
  Array.from({ length }, (_, index) => make(index));
export const groupOfNode = (index: number): string => GROUPS[index % GROUPS.length] ?? '';
// The first group lacks the last zone.
export const zoneOfNode = (index: number): string => `zone-${(index >> 2) % (index % GROUPS.length ? 3 : 2)}`;
export const nodeName = (index: number): string =>
  `${groupOfNode(index)}-ip-10-0-${index >> 8}-${index & 255}.eu-west-1.compute.internal`;
const uid = (kind: number, index: number): string =>
  `${index.toString(16).padStart(8, '0')}-000${kind}-4000-8000-5f3a9c1e7b2d`;
const pairs = (prefix: string, length: number): Json =>
  Object.fromEntries(times(length, (i) => [`${prefix}/key-${i}`, `value-${i}`]));
const managedFields = (length: number): Json[] =>
  ['controller', 'kubelet'].map((manager) => ({
    manager,
    operation: 'Update',
    time: TIME,
    fieldsV1: Object.fromEntries(
      times(length, (i) => [`k:{"name":"FIELD_${i}"}`, { '.': {}, 'f:name': {}, 'f:value': {} }]),
    ),
  }));
const conditions = (types: string[]): Json[] =>
  types.map((type) => ({ ...READY, type, lastProbeTime: null, lastTransitionTime: TIME }));

export function syntheticNode(index: number): KubeObject {
  return node(nodeName(index), groupOfNode(index), 64, {
    metadata: {
      uid: uid(1, index),
      resourceVersion: '1',
      labels: { ...pairs('node.example.test', 17), zone: zoneOfNode(index) },
      annotations: pairs('csi.example.test', 5),
      managedFields: managedFields(25),
    },
    status: {
      conditions: conditions(['MemoryPressure', 'DiskPressure', 'PIDPressure', 'Ready']),
      images: times(35, (i) => ({
        names: [
          `images.example.test/team/app-${i}@sha256:${'0f'.repeat(32)}`,
          `images.example.test/team/app-${i}:v1.2.3`,
        ],
        sizeBytes: 123456789,
      })),
    },
  });
}

const NAMESPACES = 10;
const namespaceOf = (app: number): string => `team-${app % NAMESPACES}`;

export const syntheticNamespaces = (): KubeObject[] =>
  times(NAMESPACES, (i) => merge(namespace(namespaceOf(i)), { metadata: { uid: uid(7, i) } }));

/** How many workloads have a policy of their own; or one cluster policy for all, under which every other one is pinned. */
export type Policies = number | 'fleet';

export function syntheticSets(app: number): { owner: KubeObject; replicaSet: KubeObject } {
  // The first workload has a vacant seat in each group, and is the one that requests ask about.
  const replicas = PODS_PER_WORKLOAD + (app === 0 ? GROUPS.length : 0);
  const stored = (kind: number): Json => ({
    metadata: {
      namespace: namespaceOf(app),
      uid: uid(kind, app),
      resourceVersion: '1',
      managedFields: managedFields(15),
    },
  });
  const owner = deployment(`app-${app}`, replicas, stored(2));
  return {
    owner,
    replicaSet: workload('ReplicaSet', `app-${app}-7d4b9c6f58`, replicas, merge(stored(3), ownedBy(owner))),
  };
}

export const syntheticGroups = (): KubeObject[] =>
  GROUPS.map((name, i) =>
    merge(nodeGroup(name), { metadata: { uid: uid(4, i) }, spec: { cost: { cpuHour: `0.0${i + 1}` } } }),
  );

export const syntheticPolicy = (app: number): KubeObject =>
  merge(policy(`app-${app}`, EQUAL_WEIGHTS), {
    metadata: { namespace: namespaceOf(app), uid: uid(5, app), generation: 1 },
  });

/** With `containers` in one entry, a pool, and rebalancing. */
export function syntheticClusterPolicy(): KubeObject {
  const containers = [
    { name: 'app', env: [{ name: 'SITE', value: 'a' }], resources: { requests: { cpu: '700m' } } },
  ];
  const resourceSelectors = [selecting('Deployment'), pooling({ pooled: 'true' })].flatMap(
    (one) => one.resourceSelectors,
  );
  const spec = { ...PINNING, ...REBALANCE, resourceSelectors };
  return merge(clusterPolicy('fleet', { ...EQUAL_WEIGHTS, a: { weight: 1, containers } }, spec), {
    metadata: { uid: uid(8, 0), generation: 1 },
  });
}

/** In a fleet, one workload's pods in ten are a pool's. They have no owner, and a label that no other pod has. */
export const isPooled = (app: number, policies: Policies): boolean =>
  policies === 'fleet' && app % NAMESPACES === 2;

const compiled = new CompiledPolicy({
  staticWeightList: GROUPS.map((group) => ({ nodeGroupNames: [group], weight: 1 })),
});

/** A workload's pod as JSON, cut at the seven places where its pods differ. */
function podTemplate(app: number, policies: Policies): string[] {
  const resources = {
    requests: { cpu: `${100 + (app % 50) * 10}m`, memory: `${128 + app}Mi` },
    limits: { memory: '4Gi' },
  };
  const container = (name: string): Json => ({
    name,
    image: `images.example.test/team/${name}:v1.2.3`,
    env: times(10, (i) => ({ name: `SETTING_NUMBER_${i}`, value: `value-of-setting-${i}` })),
    resources,
    volumeMounts: [
      { name: 'kube-api-access', readOnly: true, mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' },
    ],
  });
  const metadata = {
    name: `app-${app}-7d4b9c6f58-§`,
    namespace: namespaceOf(app),
    uid: '§',
    resourceVersion: '§',
    creationTimestamp: TIME,
    labels: { app: `app-${app}`, ...pairs('app.example.test', 5), '§': 0 },
    annotations: { ...pairs('metrics.example.test', 3), '§': 0 },
    managedFields: managedFields(18),
  };
  const spec = {
    nodeName: '§',
    '§': 0,
    containers: ['app', 'proxy'].map(container),
    volumes: [
      {
        name: 'kube-api-access',
        projected: { sources: [{ serviceAccountToken: { expirationSeconds: 3607, path: 'token' } }] },
      },
    ],
    tolerations: ['not-ready', 'unreachable'].map((key) => ({
      key: `node.kubernetes.io/${key}`,
      operator: 'Exists',
      effect: 'NoExecute',
      tolerationSeconds: 300,
    })),
  };
  const status = {
    phase: 'Running',
    conditions: conditions(['Initialized', 'Ready', 'ContainersReady', 'PodScheduled']),
    containerStatuses: ['app', 'proxy'].map((name) => ({
      name,
      ready: true,
      restartCount: 0,
      state: { running: { startedAt: TIME } },
      imageID: `images.example.test/team/${name}@sha256:${'0f'.repeat(32)}`,
      containerID: `containerd://${'ab'.repeat(32)}`,
    })),
  };
  const text = JSON.stringify(
    merge({ metadata, spec, status }, isPooled(app, policies) ? {} : ownedBy(syntheticSets(app).replicaSet)),
  );
  return text.replaceAll(',"§":0', '§').split('§');
}

const templates = new Map<number, string[]>();

/** Fields as JSON, to follow others in an object. */
const moreFields = (fields: Json): string => JSON.stringify(fields).slice(1, -1).replace(/^"/, ',"');

/**
 * The JSON of the pod at a position, on a node of its seat's group. `life` counts its replacements.
 * A workload with a policy has its deletion costs already, as in a settled cluster.
 */
export function syntheticPod(
  position: number,
  life: number,
  version: number,
  policies: Policies,
  nodes: number,
): string {
  const app = Math.floor(position / PODS_PER_WORKLOAD);
  const seat = (position % PODS_PER_WORKLOAD) + 1;
  const parts = templates.get(app) ?? podTemplate(app, policies);
  templates.set(app, parts);
  const entry = compiled.seatsFor({ namespace: namespaceOf(app), name: `app-${app}` }).ownerOf(seat);
  const host = nodeName(((position * 7) % (nodes / GROUPS.length)) * GROUPS.length + entry);
  const podUid = uid(6, life * 1e6 + position);
  const pin = policies === 'fleet' && app % 2 === 0 && GROUPS[entry];
  const annotations = {
    ...(pin && { [PROPOSED]: `${pin}/${entry === 0 ? '5d1c09ab' : ''}/${podUid.slice(0, 8)}` }),
    ...((policies === 'fleet' ? !isPooled(app, policies) : app < policies) && {
      [SEAT]: String(seat),
      [DELETION_COST]: costOf(seat),
    }),
    ...(pin && {
      [NODE_GROUPS]: pin,
      [PINNED]: `${podUid}/5d1c09ab/${Date.parse(TIME) / 1000}`,
      [SELECTOR_KEYS]: 'group',
    }),
  };
  const values = [
    `${seat}x${life}`,
    podUid,
    version,
    moreFields(isPooled(app, policies) ? { pooled: 'true', id: podUid } : {}),
    moreFields(annotations),
    host,
    moreFields(pin ? { nodeSelector: { group: pin } } : {}),
    '',
  ];
  return parts.map((part, index) => `${part}${values[index]}`).join('');
}
