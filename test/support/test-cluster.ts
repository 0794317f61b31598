/** What a test does to its namespace and expects of it, whether the control plane is real or simulated. */
import type { CoreV1Event, V1Deployment, V1Pod } from '@kubernetes/client-node';
import type { Test } from 'tap';
import { DELETION_COST, FALLBACK, GATE, NODE_GROUPS } from '../../src/api/annotations.js';
import type { Condition, PolicyStatus } from '../../src/api/policy-status.js';
import type { Api } from './api.js';
import { isReady, type Kubelet } from './kubelet.js';
import { type Json, node, nodeGroup, policy, type Weights } from './objects.js';
import { sumOfSeries } from './processes.js';
import type { Traffic } from './proxy.js';
import { until, untilEqual, untilSteady } from './until.js';

export interface ClusterOptions {
  /** For each group, the room on each of its nodes. The nodes are called `<group>-<index>`. */
  groups?: Record<string, number[]>;
  flags?: string[];
  /** Leaves starting the product, and a real scheduler, to the test. */
  bare?: boolean;
}

/** Whether a request to the API server is the patch that pins a pod. */
export const isPin = ({ body }: { body: string }) => body.includes('"kube-apportion/node-groups":"');

/** A real autoscaler's nodes are called `kwok-<group>-<random>`. */
export const groupOf = ({ spec }: V1Pod): string | undefined =>
  spec?.nodeName?.replace(/^kwok-(.+?)-\w{5}(-.*)?$|-\d+$/, '$1');
export const fallbackOf = ({ metadata }: V1Pod): string | undefined => metadata?.annotations?.[FALLBACK];
export const pinOf = ({ metadata }: V1Pod): string | undefined => metadata?.annotations?.[NODE_GROUPS];
export const siteOf = ({ spec }: V1Pod): string | undefined =>
  spec?.containers[0]?.env?.find(({ name }) => name === 'SITE')?.value;
export const isGated = ({ spec }: V1Pod): boolean =>
  spec?.schedulingGates?.some(({ name }) => name === GATE) ?? false;

let opened = 0;

export abstract class TestCluster {
  readonly namespace = `shop-${++opened}`;
  /** The API server calls the webhook, and the scheduler calls no extender. */
  readonly pins: boolean = false;
  /** Between the product and the API server. */
  proxy!: Traffic;
  /** The replica that the scheduler calls. */
  extender;
  protected groups: Record<string, number[]>;

  constructor(
    protected readonly t: Test,
    readonly shared: { plane: { api: Api; clock }; kubelet: Kubelet },
    protected readonly options: ClusterOptions,
  ) {
    this.groups = options.groups ?? { spot: [100, 100], 'on-demand': [100, 100] };
  }

  abstract startExtender(...flags: string[]): Promise<void>;

  /** The metrics of `extender`. */
  abstract scrape(): Promise<string>;

  /** Returns what it prints. */
  abstract runCommand(args: string[], namespace: string): Promise<string>;

  get api(): Api {
    return this.shared.plane.api.in(this.namespace);
  }

  async restartExtender(): Promise<void> {
    await this.extender.process.stop();
    await this.startExtender();
  }

  /** A command's output, on one line. */
  async command(...args: string[]): Promise<string> {
    return (await this.runCommand(args, this.namespace)).replace(/\s+/g, ' ');
  }

  /** The sum of the series that begin with this. */
  async metric(series: string): Promise<number> {
    return sumOfSeries(await this.scrape(), series);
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

  /** As `untilSteady`, with a look at each pod event too. */
  untilPodsSteady<T>(what: string, read: () => T, wanted: T, patienceMs?: number): Promise<T> {
    return untilSteady(what, read, wanted, this.shared.kubelet.observers, patienceMs);
  }

  /** A split that the pods merely pass through does not count. */
  async expectSplit(wanted: number[], app?: string, patienceMs?: number): Promise<void> {
    const split = await this.untilPodsSteady('the split', () => this.split(app), wanted, patienceMs);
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

  async status(name = 'web'): Promise<PolicyStatus> {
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

  reservations(): Promise<number> {
    return this.metric('reservations ');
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

  /** From now on, the fewest pods of one app, or of all in the namespace, that were ever available at once. */
  trackFewestAvailable(minReadySeconds = 0, app?: string): () => number {
    const isAvailable = (pod: V1Pod): boolean => {
      const since = pod.status?.conditions?.find(({ type }) => type === 'Ready')?.lastTransitionTime;
      return (
        isReady(pod) && new Date(since).getTime() + minReadySeconds * 1000 <= this.shared.plane.clock.now()
      );
    };
    const count = (): number =>
      this.pods(app).filter((pod) => pod.metadata?.labels?.app && isAvailable(pod)).length;
    let fewest = count();
    this.shared.kubelet.observers.add(({ metadata }) => {
      if (metadata?.namespace === this.namespace) fewest = Math.min(fewest, count());
    });
    return () => fewest;
  }

  /** Patches of pods, which are our only writes to them but for evictions. */
  get podWrites(): number {
    return this.proxy.writes(/\/pods\/[^/ ]+ /).length;
  }

  /** From now on, every pod of the namespace as it was last seen, also those that have gone. */
  trackPods(): Map<string, V1Pod> {
    const seen = new Map<string, V1Pod>();
    this.shared.kubelet.observers.add((one) => {
      if (one.metadata?.namespace === this.namespace) seen.set(one.metadata.uid ?? '', one);
    });
    return seen;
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
}
