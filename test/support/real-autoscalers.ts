/** The real Karpenter and Cluster Autoscaler, each built with its kwok provider, which makes Node objects and no machines. */
import { networkInterfaces } from 'node:os';
import type { V1Node } from '@kubernetes/client-node';
import { systemClock } from '../../src/kube/clock.js';
import type { Source } from './autoscaler-voice.js';
import { type AutoscalerOptions, priceIn, type Scaler } from './autoscaler.js';
import type { ControlPlane } from './control-plane.js';
import { isIn, type KubeObject, merge, READY } from './objects.js';
import { freePort, Process } from './processes.js';
import { until } from './until.js';

const { KARPENTER, KARPENTER_CRDS = '', CLUSTER_AUTOSCALER } = process.env;
const BOOTING = { key: 'node.kubernetes.io/not-ready', effect: 'NoSchedule' };

type Pool = KubeObject & Pick<V1Node, 'spec' | 'status'> & { metadata: { labels?: Record<string, string> } };

const capacityTypeOf = (pool: string): object =>
  isIn('karpenter.sh/capacity-type', pool === 'spot' ? pool : 'on-demand');

abstract class RealAutoscaler implements Scaler {
  abstract readonly source: Source;
  readonly dry = new Set<string>();
  protected process: Process | undefined;
  private readonly lifetime = new AbortController();

  constructor(
    protected readonly plane: ControlPlane,
    protected readonly pools: readonly Pool[],
    protected readonly options: AutoscalerOptions,
  ) {
    void this.bootNodes();
  }

  abstract apply(): Promise<void>;

  async stop(): Promise<void> {
    this.lifetime.abort();
    await this.process?.stop();
  }

  /** Stands in for the kubelets of its new nodes. */
  private async bootNodes(): Promise<void> {
    const { api } = this.plane;
    const { signal } = this.lifetime;
    for (; !signal.aborted; await systemClock.sleep(200, signal)) {
      for (const { metadata = {}, spec = {}, status = {} } of await api.list<V1Node>('Node')) {
        const { name = '', resourceVersion, creationTimestamp = 0 } = metadata;
        const taints = spec.taints?.filter(({ key }) => key !== BOOTING.key);
        const isBooting = taints?.length !== spec.taints?.length;
        if (isBooting && Date.now() < new Date(creationTimestamp).getTime() + (this.options.bootMs ?? 0))
          continue;
        const labels = { 'kubernetes.io/hostname': name };
        const ready = {
          status: { conditions: [{ ...READY, lastTransitionTime: new Date().toISOString() }] },
        };
        // The next round sees to a node that has changed meanwhile.
        if (isBooting)
          await api
            .patch('Node', name, { metadata: { resourceVersion, labels }, spec: { taints } })
            .catch(String);
        if (!status.conditions?.some((one) => one.status === 'True'))
          await api.patch('Node', name, ready, '/status').catch(String);
      }
    }
  }
}

class Karpenter extends RealAutoscaler {
  readonly source = 'karpenter';

  async apply(): Promise<void> {
    const { plane, pools, options } = this;
    if (!this.process) await this.start();
    const nodeClassRef = { group: 'karpenter.kwok.sh', kind: 'KWOKNodeClass', name: 'default' };
    const nodePools = pools.map(({ metadata: { name, labels }, spec, status }, at) => ({
      apiVersion: 'karpenter.sh/v1',
      kind: 'NodePool',
      metadata: { name },
      spec: {
        weight: pools.length - at,
        limits: { cpu: this.dry.has(name) ? 0 : (options.limit ?? 1e6) },
        disruption: {
          consolidateAfter: options.consolidateMs ? `${options.consolidateMs / 1000}s` : 'Never',
          budgets: [{ nodes: '100%' }],
        },
        template: {
          metadata: { labels: { ...labels, 'kubernetes.io/hostname': undefined } },
          spec: {
            nodeClassRef,
            taints: spec?.taints,
            // Left open, consolidation asks an on-demand pool for spot, and that claim never launches.
            requirements: [
              capacityTypeOf(name),
              isIn('node.kubernetes.io/instance-type', ...this.typesOf(name, status).map(({ name }) => name)),
            ],
          },
        },
      },
    }));
    const nodeClass = {
      apiVersion: 'karpenter.kwok.sh/v1alpha1',
      kind: nodeClassRef.kind,
      metadata: { name: nodeClassRef.name },
      spec: { nodeRegistrationDelay: `${Math.ceil((options.bootMs ?? 0) / 1000)}s` },
    };
    const list = { apiVersion: 'v1', kind: 'List', items: [nodeClass, ...nodePools] };
    await plane.kubectl('apply', '-f', plane.write('node-pools.json', JSON.stringify(list)));
    await plane.kubectl('wait', '--for=condition=Ready', 'nodepools', '--all', '--timeout=90s');
  }

  override async stop(): Promise<void> {
    await super.stop();
    const { plane } = this;
    const held = (await plane.kubectl('get', 'nodeclaims,nodes', '-o', 'name')).split('\n').filter(Boolean);
    if (held.length > 0)
      await plane.kubectl('patch', ...held, '--type=merge', '-p', '{"metadata":{"finalizers":null}}');
    await plane.kubectl('delete', 'nodeclaims,nodepools', '--all');
  }

  /** It keeps a tenth of a core of each node for the system. */
  private typesOf(name: string, { allocatable = {} }: V1Node['status'] = {}) {
    const Requirements = [capacityTypeOf(name), isIn('topology.kubernetes.io/zone', 'a')];
    return (this.options.sizes ?? [Number(allocatable.cpu)]).map((cpus) => ({
      name: `${name}-${cpus}x`,
      offerings: [{ Price: cpus * priceIn(name), Available: true, Requirements }],
      architecture: 'amd64',
      operatingSystems: ['linux'],
      resources: { ...allocatable, cpu: `${cpus * 1000 + 100}m` },
    }));
  }

  private async start(): Promise<void> {
    const { plane } = this;
    if (Object.values(networkInterfaces()).some((addresses) => addresses?.some(({ internal }) => !internal)))
      throw new Error(
        'Karpenter listens on every address, so run this in a network namespace with only loopback.',
      );
    if (!KARPENTER_CRDS)
      throw new Error("KARPENTER_CRDS must name the folder with Karpenter's and its provider's CRDs.");
    await plane.kubectl('apply', '--server-side', '-f', KARPENTER_CRDS);
    await plane.kubectl('wait', '--for=condition=Established', '-f', KARPENTER_CRDS);
    const types = plane.write(
      'instance-types.json',
      JSON.stringify(this.pools.flatMap((one) => this.typesOf(one.metadata.name, one.status))),
    );
    const flags = [
      `--instance-types-file-path=${types}`,
      `--metrics-port=${await freePort()}`,
      `--health-probe-port=${await freePort()}`,
      '--disable-leader-election',
    ];
    this.process = new Process(KARPENTER ?? '', flags, { env: { KUBECONFIG: plane.kubeconfig } });
  }
}

class ClusterAutoscaler extends RealAutoscaler {
  readonly source = 'cluster-autoscaler';

  /** It reads its groups only as it starts. */
  async apply(): Promise<void> {
    const { plane } = this;
    await this.process?.stop();
    const items = this.pools.map((pool) => {
      const annotations = {
        'cluster-autoscaler.kwok.nodegroup/name': `kwok-${pool.metadata.name}`,
        'cluster-autoscaler.kwok.nodegroup/max-count': this.dry.has(pool.metadata.name) ? '0' : '200',
      };
      const spec = { taints: [...(pool.spec?.taints ?? []), BOOTING] };
      const conditions = [{ ...READY, status: 'False' }];
      // It expects a kube-proxy, with a tenth of a core, on each node that it has yet to add.
      const room = { cpu: `${Number(pool.status?.allocatable?.cpu) * 1000 + 100}m` };
      return merge(pool, {
        metadata: { annotations },
        spec,
        status: { conditions, allocatable: room, capacity: room },
      });
    });
    const config = {
      readNodesFrom: 'configmap',
      configmap: { name: 'kwok-provider-config' },
      nodegroups: { fromNodeLabelKey: 'group' },
      nodes: { skipTaint: true },
    };
    const data = {
      config: JSON.stringify(config),
      templates: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
    };
    const api = plane.api.in('kube-system');
    await api.delete('ConfigMap', config.configmap.name);
    await api.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: config.configmap, data });
    const { consolidateMs } = this.options;
    const scaleDown = consolidateMs
      ? ['unneeded-time', 'delay-after-add'].map((flag) => `--scale-down-${flag}=${consolidateMs}ms`)
      : ['--scale-down-enabled=false'];
    const flags = [
      '--cloud-provider=kwok',
      `--kubeconfig=${plane.kubeconfig}`,
      `--address=127.0.0.1:${await freePort()}`,
      '--leader-elect=false',
      ...scaleDown,
      '--v=4',
    ];
    const env = { KUBECONFIG: plane.kubeconfig, KWOK_PROVIDER_MODE: 'local', POD_NAMESPACE: 'kube-system' };
    const started = (this.process = new Process(CLUSTER_AUTOSCALER ?? '', flags, { env }));
    await until('its first scan', () => started.logged(/Starting main loop/));
  }
}

/** The one that a variable names, if any does. */
export const RealScaler = KARPENTER ? Karpenter : CLUSTER_AUTOSCALER ? ClusterAutoscaler : undefined;
