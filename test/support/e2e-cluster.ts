/** One test's corner of a control plane: a namespace, nodes, an extender and a scheduler. */
import type { CoreV1Event, V1Deployment, V1Pod } from '@kubernetes/client-node';
import type { Test } from 'tap';
import { DELETION_COST } from '../../src/api/annotations.js';
import type { Condition, MoveBatch, PolicyStatus, Shortage } from '../../src/api/policy-status.js';
import type { Api } from './api.js';
import { ControlPlane } from './control-plane.js';
import { isReady, type Kubelet } from './kubelet.js';
import { type Json, merge, node, nodeGroup, policy, type Weights } from './objects.js';
import { freePort, type Process, serve, type Served } from './processes.js';
import { Proxy } from './proxy.js';
import { until, untilEqual } from './until.js';

export interface E2eOptions {
  /** For each group, the room on each of its nodes. The nodes are called `<group>-<index>`. */
  groups?: Record<string, number[]>;
  flags?: string[];
  /** Merged into the scheduler's extender stanza. */
  stanza?: Json;
  /** Leaves starting the extender and the scheduler to the test. */
  bare?: boolean;
}

export interface SharedPlane {
  plane: ControlPlane;
  kubelet: Kubelet;
}

/** A control plane that lasts as long as the test file. */
export async function startSharedPlane(t: Test, options?: { crds: boolean }): Promise<SharedPlane> {
  t.setTimeout(0);
  const plane = await ControlPlane.start(options);
  t.teardown(() => plane.stop());
  return { plane, kubelet: await plane.startWorkloads() };
}

let opened = 0;

export class E2eCluster {
  readonly namespace = `shop-${++opened}`;
  /** Between the extender and the API server. */
  proxy!: Proxy;
  extender!: Served;
  scheduler!: Process;
  port = 0;
  private readonly running: Process[] = [];
  protected groups: Record<string, number[]>;

  constructor(
    protected readonly t: Test,
    readonly shared: SharedPlane,
    private readonly options: E2eOptions,
  ) {
    this.groups = options.groups ?? { spot: [100, 100], 'on-demand': [100, 100] };
  }

  static async open(t: Test, shared: SharedPlane, options: E2eOptions = {}): Promise<E2eCluster> {
    t.setTimeout(0);
    const cluster = new this(t, shared, options);
    const { plane } = shared;
    cluster.port = await freePort();
    cluster.proxy = await Proxy.start(plane.server, plane.caFile);
    t.teardown(() => cluster.close());
    await cluster.populate();
    if (!options.bare) await Promise.all([cluster.startExtender(), cluster.startScheduler()]);
    return cluster;
  }

  get api(): Api {
    return this.shared.plane.api.in(this.namespace);
  }

  /** Has the process stopped when the test ends. */
  own(child: Process): Process {
    this.running.push(child);
    return child;
  }

  /** `flags` come last, so they can name another port or kubeconfig. */
  async startReplica(...flags: string[]): Promise<Served> {
    const { plane } = this.shared;
    const kubeconfig = plane.writeKubeconfig({ token: plane.adminToken }, this.proxy.url, this.namespace);
    const served = await serve([`--kubeconfig=${kubeconfig}`, ...(this.options.flags ?? []), ...flags]);
    this.own(served.process);
    return served;
  }

  /** Starts the replica that the scheduler calls. */
  async startExtender(...flags: string[]): Promise<void> {
    this.extender = await this.startReplica(`--port=${this.port}`, ...flags);
  }

  async restartExtender(): Promise<void> {
    await this.extender.process.stop();
    await this.startExtender();
  }

  async startScheduler(urlPrefix = `http://127.0.0.1:${this.port}`, config?: Json): Promise<void> {
    const extender = { urlPrefix, ...this.options.stanza };
    this.scheduler = this.own(await this.shared.plane.startScheduler({ extender, config }));
  }

  /** Starts the scheduler behind a proxy of its own, through which its binds pass. */
  async startProxiedScheduler(config: Json): Promise<Proxy> {
    const { plane } = this.shared;
    const proxy = await Proxy.start(plane.server, plane.caFile);
    this.t.teardown(() => proxy.stop());
    const kubeconfig = plane.writeKubeconfig({ token: plane.adminToken }, proxy.url);
    await this.startScheduler(undefined, merge(config, { clientConnection: { kubeconfig } }));
    return proxy;
  }

  /** Creates or replaces a policy, and waits until the extender has seen it. */
  async setPolicy(name: string, weights?: Weights, spec?: Json): Promise<void> {
    const object = policy(name, weights, spec);
    await this.api.create(object).catch(() => this.api.patch('PropagationPolicy', name, object));
    await until(`the status of ${name}`, async () => {
      const stored = await this.api.get<{ metadata: Json; status?: PolicyStatus }>('PropagationPolicy', name);
      return stored.status?.observedGeneration === stored.metadata.generation;
    });
  }

  scale(replicas: number, name = 'web', kind = 'Deployment'): Promise<unknown> {
    return this.api.patch(kind, name, { spec: { replicas } });
  }

  roll(version: string, name = 'web', kind = 'Deployment'): Promise<unknown> {
    return this.api.patch(kind, name, { spec: { template: { metadata: { labels: { version } } } } });
  }

  async untilRolledOut(name = 'web'): Promise<void> {
    await until(`the rollout of ${name}`, async () => {
      const { metadata, spec, status } = await this.api.get<V1Deployment>('Deployment', name);
      const counts = [status?.replicas, status?.updatedReplicas, status?.readyReplicas];
      return (
        status?.observedGeneration === metadata?.generation &&
        counts.every((count) => (count ?? 0) === spec?.replicas)
      );
    });
  }

  setRoom(nodeName: string, room: number): Promise<unknown> {
    const amounts = { cpu: String(room) };
    return this.api.patch(
      'Node',
      nodeName,
      { status: { allocatable: amounts, capacity: amounts } },
      '/status',
    );
  }

  /** The pods of an app, or of all apps, that are neither terminating nor done. */
  pods(app?: string): V1Pod[] {
    return [...this.shared.kubelet.pods.values()].filter(
      ({ metadata, status }) =>
        metadata?.namespace === this.namespace &&
        status?.phase !== 'Succeeded' &&
        !metadata.deletionTimestamp &&
        (!app || metadata.labels?.app === app),
    );
  }

  /** How many of those pods have a node. */
  get bound(): number {
    return this.pods().filter(({ spec }) => spec?.nodeName).length;
  }

  /** Ready pods in each group, then the number of other pods if there are any. */
  split(app?: string): number[] {
    const pods = this.pods(app);
    const counts = Object.keys(this.groups).map(
      (group) => pods.filter((pod) => isReady(pod) && groupOf(pod) === group).length,
    );
    const others = pods.length - counts.reduce((sum, count) => sum + count, 0);
    return others > 0 ? [...counts, others] : counts;
  }

  async expectSplit(wanted: number[], app?: string, patienceMs?: number): Promise<void> {
    const split = await untilEqual('the split', () => this.split(app), wanted, patienceMs);
    this.t.same(split, wanted, `the split is ${wanted.join('/')}`);
  }

  /** The scheduler's messages on refused pods, once there are `count` that match. */
  async refusals(count: number, pattern = /./): Promise<string[]> {
    const read = (): string[] =>
      this.pods()
        .flatMap(({ status }) => status?.conditions ?? [])
        .flatMap(({ reason, message = '' }) =>
          reason === 'Unschedulable' && pattern.test(message) ? [message] : [],
        );
    await untilEqual(`refusals like ${pattern}`, () => read().length, count);
    return read();
  }

  async untilCosted(count: number): Promise<void> {
    const costed = (): number =>
      this.pods().filter(({ metadata }) => metadata?.annotations?.[DELETION_COST]).length;
    await untilEqual('pods with a deletion cost', costed, count);
  }

  async status(name = 'web'): Promise<PolicyStatus & { rounds?: MoveBatch[]; shortages?: Shortage[] }> {
    return (await this.api.get<{ status: PolicyStatus }>('PropagationPolicy', name)).status;
  }

  /** Waits for a condition to have a reason, and returns its message. */
  async condition(type: string, reason: string, name = 'web'): Promise<string> {
    let found: Condition | undefined;
    const read = async (): Promise<string | undefined> =>
      (found = (await this.status(name)).conditions.find((condition) => condition.type === type))?.reason;
    await untilEqual(`the reason of ${type}`, read, reason);
    return found?.message ?? '';
  }

  async reservations(): Promise<number> {
    const metrics = await (await fetch(`${this.extender.url}/metrics`)).text();
    return Number(/^kube_apportion_reservations (\d+)/m.exec(metrics)?.[1]);
  }

  events(reason: string): Promise<CoreV1Event[]> {
    return this.api.list<CoreV1Event>('Event', { fieldSelector: `reason=${reason}` });
  }

  /** Evictions that the extender asked for in earnest, but for those that the API server refused. */
  get evictions(): number {
    return this.proxy
      .writes(new RegExp(`/${this.namespace}/.*/eviction`))
      .filter(({ body, reply }) => !body.includes('dryRun') && !reply?.includes('"Failure"')).length;
  }

  /** From now on, the fewest pods of the namespace's apps that were ever available at once. */
  trackFewestAvailable(minReadySeconds = 0): () => number {
    const isAvailable = (pod: V1Pod): boolean => {
      const since = pod.status?.conditions?.find(({ type }) => type === 'Ready')?.lastTransitionTime;
      return isReady(pod) && new Date(since).getTime() + minReadySeconds * 1000 <= Date.now();
    };
    const count = (): number =>
      this.pods().filter((pod) => pod.metadata?.labels?.app && isAvailable(pod)).length;
    let fewest = count();
    this.shared.kubelet.observers.add(({ metadata }) => {
      if (metadata?.namespace === this.namespace) fewest = Math.min(fewest, count());
    });
    return () => fewest;
  }

  protected populate(): Promise<void> {
    return this.api.createAll([
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: this.namespace } },
      ...Object.entries(this.groups).flatMap(([group, rooms]) => [
        nodeGroup(group),
        ...rooms.map((room, index) => node(`${group}-${index}`, group, room)),
      ]),
    ]);
  }

  protected async empty(): Promise<void> {
    await until('the namespace to empty', async () => {
      for (const kind of [
        'PropagationPolicy',
        'CronJob',
        'Job',
        'Deployment',
        'StatefulSet',
        'ReplicaSet',
        'Pod',
      ]) {
        await this.api.delete(kind, undefined, { gracePeriodSeconds: 0, propagationPolicy: 'Background' });
      }
      return (await this.api.list('Pod')).length === 0;
    });
  }

  private async close(): Promise<void> {
    const { kubelet, plane } = this.shared;
    if (!this.t.passing()) for (const child of this.running) this.t.comment(child.stderr.slice(-2500));
    await Promise.all(this.running.map((child) => child.stop()));
    this.proxy.stop();
    kubelet.observers.clear();
    await plane.api.delete('ClusterPropagationPolicy');
    await this.empty();
    for (const kind of ['Node', 'NodeGroup']) await plane.api.delete(kind);
  }
}

export function groupOf({ spec }: V1Pod): string | undefined {
  return spec?.nodeName?.replace(/-\d+$/, '');
}
