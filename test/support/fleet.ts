/** Thirty Deployments in five namespaces, most of them small, for the policy in examples/fleet.yaml. */
import { deployment, type KubeObject, merge, node, pod, policy, READY, template } from './objects.js';

export const NAMESPACES = ['shop', 'payments', 'search', 'media', 'mail'];

export interface Service {
  namespace: string;
  name: string;
  replicas: number;
  /** Its share of spot, worked out by hand. */
  onSpot: number;
  cpu: string;
  memory: string;
}

const SIZES = [
  { count: 4, replicas: 10, onSpot: 9, cpu: '500m', memory: '1Gi' },
  { count: 8, replicas: 5, onSpot: 4, cpu: '250m', memory: '512Mi' },
  { count: 8, replicas: 4, onSpot: 3, cpu: '100m', memory: '256Mi' },
  { count: 8, replicas: 1, onSpot: 0, cpu: '1', memory: '4Gi' },
];

/** The 28 that follow the default. */
export const FOLLOWERS: Service[] = SIZES.flatMap(({ count, ...size }) =>
  Array.from({ length: count }, () => size),
).map((size, index) => ({
  namespace: NAMESPACES[index % NAMESPACES.length] ?? '',
  name: `app-${index}`,
  ...size,
}));

/** It has a policy of its own. */
export const EXCEPTION: Service = {
  namespace: 'payments',
  name: 'checkout',
  replicas: 10,
  onSpot: 0,
  cpu: '2',
  memory: '2Gi',
};
export const EXCEPTION_POLICY = merge(policy('checkout', { 'on-demand': 1 }, { inject: 'NodeAffinity' }), {
  metadata: { namespace: 'payments' },
});

/** It is to opt out. */
export const LEDGER: Service = {
  namespace: 'payments',
  name: 'ledger',
  replicas: 2,
  onSpot: 0,
  cpu: '1',
  memory: '1Gi',
};

const specOf = ({ cpu, memory }: Service): object => ({
  containers: [{ name: 'main', image: 'app', resources: { requests: { cpu, memory } } }],
});

export function deploymentOf(service: Service): KubeObject {
  const { namespace, name, replicas } = service;
  const strategy = { rollingUpdate: { maxSurge: '50%', maxUnavailable: 0 } };
  return deployment(
    name,
    replicas,
    merge(template({ spec: specOf(service) }), { metadata: { namespace }, spec: { strategy } }),
  );
}

export const fleetNode = (group: string, index = 0): KubeObject =>
  node(`${group}-${index}`, group, 200, { metadata: { labels: { 'karpenter.sh/capacity-type': group } } });

/** The services with their pods at the split, as a dump would have them. */
export function balanced(services: readonly Service[]): KubeObject[] {
  const podsOf = (service: Service): KubeObject[] =>
    Array.from({ length: service.replicas }, (_, index) => {
      const group = index < service.onSpot ? 'spot' : 'on-demand';
      const annotations = { 'kube-apportion/node-groups': group };
      return pod(`${service.name}-${index}`, {
        metadata: { namespace: service.namespace, labels: { app: service.name }, annotations },
        spec: { ...specOf(service), nodeName: `${group}-0` },
        status: { conditions: [READY] },
      });
    });
  return [
    fleetNode('spot'),
    fleetNode('on-demand'),
    ...services.flatMap((one) => [deploymentOf(one), ...podsOf(one)]),
  ];
}
