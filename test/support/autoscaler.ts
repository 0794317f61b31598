/**
 * Stands in for a node autoscaler. Like the real ones, it acts only on Unschedulable pods, knows nothing but their
 * specs, and adds a node only for a pod that fits none of the present or coming ones. Of resources it counts only CPU,
 * and asks whether a node has the others.
 */
import type { V1Node, V1Pod } from '@kubernetes/client-node';
import { PROBE } from '../../src/api/annotations.js';
import { hasStatus } from '../../src/kube/errors.js';
import type { Api } from './api.js';
import { type Outcome, type Source, Voice } from './autoscaler-voice.js';
import { type KubeObject, merge } from './objects.js';
import {
  admits,
  avoids,
  claimsOf,
  hasPodAffinity,
  hasResources,
  isUnbound,
  termsOf,
} from './reference-affinity.js';
import { testClock } from './until.js';

const SCAN_MS = 200;
// Karpenter leaves out what the cloud has refused for this long, and Cluster Autoscaler for longer.
const REFUSED_OFFERING_MS = 3 * 60_000;
// Cluster Autoscaler passes over pods below this priority, and those younger than this.
const LOWEST_PRIORITY = -10;
const YOUNGEST_MS = 2000;
// Karpenter looks again this long after it has refused a pod for a limit.
const LIMIT_RETRY_MS = 10_000;

const LONGEST_BATCH_MS = 10_000;

/** What a CPU of a group costs. */
export const priceIn = (group: string | undefined): number => (group === 'spot' ? 0.3 : 1);

export const DISRUPTED = { key: 'karpenter.sh/disrupted', effect: 'NoSchedule' };

export interface AutoscalerOptions {
  /** Whose Events it writes, and whose ways it follows. Without one it says nothing. */
  source?: Source;
  scanMs?: number;
  /** How long a node takes to come. */
  bootMs?: number;
  /** The CPUs that a node can have, the smallest first. Without it each is as large as its pool. */
  sizes?: number[];
  /** The CPUs that each pool may have. As in Karpenter, the nodes of one scan all count as the largest. */
  limit?: number;
  /** It waits for a scan that finds no new pod, as Karpenter does for its batch to fill. */
  batches?: boolean;
  /** How often it looks for a node that it can do without, or replace by a cheaper one. Without it, nodes stay. */
  consolidateMs?: number;
  /** Where it gets the pods, if not from the API server. */
  pods?: () => V1Pod[];
}

interface Launch {
  pool: KubeObject;
  node: KubeObject;
  at: number;
}

const isRefused = ({ spec, status }: V1Pod): boolean =>
  !spec?.nodeName && (status?.conditions ?? []).some(({ reason }) => reason === 'Unschedulable');

const cpuOf = ({ spec }: V1Pod): number => Number(spec?.containers[0]?.resources?.requests?.cpu ?? 0);

/** A node that is there or coming, with the pods that are on it or meant for it. */
interface Room {
  node: V1Node;
  pods: V1Pod[];
  free: number;
  /** Set if this scan has asked for it. */
  launch?: Launch;
}

function roomOn(node: V1Node, all: readonly V1Pod[]): Room {
  const pods = all.filter(
    ({ spec, status }) =>
      spec?.nodeName === node.metadata?.name && !/Failed|Succeeded/.test(status?.phase ?? ''),
  );
  const size = node.spec?.unschedulable ? 0 : Number(node.status?.allocatable?.cpu);
  return { node, pods, free: pods.reduce((free, pod) => free - cpuOf(pod), size) };
}

const takes = ({ node, pods, free }: Room, pod: V1Pod): boolean =>
  free > 0 &&
  free >= cpuOf(pod) &&
  admits(node, pod) &&
  hasResources(node, pod) &&
  !hasPodAffinity(pod) &&
  !pods.some((other) => avoids(pod, other));

const namesHosts = (pod: V1Pod): boolean =>
  JSON.stringify([termsOf(pod), pod.spec?.nodeSelector]).includes('kubernetes.io/hostname');

function resized(node: KubeObject, cpu: number): KubeObject {
  const amounts = { cpu: String(cpu) };
  return merge(node, { status: { allocatable: amounts, capacity: amounts } });
}

/**
 * The pod as Karpenter tries it, in order. It requires the first term and the heaviest preference. Then it drops
 * terms until one is left, and only then preferences.
 */
function relaxations(pod: V1Pod): V1Pod[] {
  const terms = termsOf(pod) ?? [{ matchExpressions: [] }];
  const preferred = pod.spec?.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [];
  const [heaviest, ...lighter] = [...preferred.toSorted((a, b) => b.weight - a.weight), undefined];
  const tries = [
    ...terms.map((term) => ({ term, wish: heaviest })),
    ...lighter.map((wish) => ({ term: terms.at(-1), wish })),
  ];
  return tries.map(({ term, wish }) => {
    const matchExpressions = [
      ...(term?.matchExpressions ?? []),
      ...(wish?.preference.matchExpressions ?? []),
    ];
    const required = matchExpressions.length > 0 ? { nodeSelectorTerms: [{ matchExpressions }] } : undefined;
    const affinity = {
      ...pod.spec?.affinity,
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: required },
    };
    return { ...pod, spec: { containers: [], ...pod.spec, affinity } };
  });
}

/** What a test can do to a real autoscaler too. */
export interface Scaler {
  source: Source | undefined;
  /** The pools that it knows to be out of nodes, by name. */
  dry: Set<string>;
  /** Resolves when it runs, with the pools and `dry` as they are now. */
  apply(): Promise<void>;
  stop(): Promise<void>;
}

export class Autoscaler implements Scaler {
  /** The names of the nodes that it has added. */
  readonly added: string[] = [];
  readonly dry = new Set<string>();
  /** The pools that turn out to be so only when it asks the cloud for a node. */
  readonly failing = new Set<string>();
  readonly voice: Voice | undefined;
  private readonly clock = testClock();
  private readonly refusedUntil = new Map<KubeObject, number>();
  /** By the pod's UID. */
  private readonly limitedUntil = new Map<string | undefined, number>();
  private readonly launches = new Set<Launch>();
  /** Counts failed attempts too, because one whose reply was lost may have taken its name. */
  private serial = 100;
  private batch = { pods: new Set<string | undefined>(), since: 0 };
  private consolidatedAt = 0;
  private readonly lifetime = new AbortController();
  private readonly running: Promise<void>;

  /**
   * It sees probes, and the pods of the namespace of `cluster.api`, which is read at each scan. Each pool is a node,
   * whose name is the prefix of its copies. Karpenter prefers earlier pools. Cluster Autoscaler goes by neither price
   * nor a pod's order, so it gets the worst case, and prefers later ones.
   */
  constructor(
    private readonly cluster: { readonly api: Api },
    private readonly pools: readonly KubeObject[],
    private readonly options: AutoscalerOptions = {},
  ) {
    this.voice = options.source && new Voice(options.source, cluster, this.clock);
    this.running = this.run();
  }

  get source(): Source | undefined {
    return this.options.source;
  }

  apply(): Promise<void> {
    return Promise.resolve();
  }

  stop(): Promise<void> {
    this.lifetime.abort();
    return this.running;
  }

  private async run(): Promise<void> {
    const { signal } = this.lifetime;
    for (; !signal.aborted; await this.clock.sleep(this.options.scanMs ?? SCAN_MS, signal)) {
      await this.scan().catch((error: unknown) => {
        // An API server that is away comes back, but a pool that it finds invalid stays so.
        if (hasStatus(error, 400, 422)) throw error;
      });
    }
  }

  private async listPods(): Promise<V1Pod[]> {
    const { api } = this.cluster;
    const probes = await api.in('').list<V1Pod>('Pod', { labelSelector: PROBE });
    const own = await api.list<V1Pod>('Pod');
    return [...own, ...probes.filter(({ metadata }) => metadata?.namespace !== api.namespace)];
  }

  private get isKarpenter(): boolean {
    return this.source !== undefined && this.source !== 'cluster-autoscaler';
  }

  private largest(pool: KubeObject): KubeObject {
    const size = this.options.sizes?.at(-1);
    return size ? resized(pool, size) : pool;
  }

  private poolFor(pod: V1Pod): KubeObject | undefined {
    const isOffered = (pool: KubeObject): boolean =>
      !this.dry.has(pool.metadata.name) && this.clock.now() >= (this.refusedUntil.get(pool) ?? 0);
    const pools = this.source === 'cluster-autoscaler' ? this.pools.toReversed() : this.pools;
    return (this.isKarpenter ? relaxations(pod) : [pod]).flatMap((one) =>
      pools.filter((pool) => isOffered(pool) && takes(roomOn(this.largest(pool), []), one)),
    )[0];
  }

  private launch(pool: KubeObject): Room {
    const name = `${pool.metadata.name}-${this.serial++}`;
    const node = merge(this.largest(pool), {
      metadata: { name, labels: { 'kubernetes.io/hostname': name } },
    });
    const launch = { pool, node, at: this.clock.now() + (this.options.bootMs ?? 0) };
    this.launches.add(launch);
    return { ...roomOn(node, []), launch };
  }

  private async finishLaunches(): Promise<void> {
    for (const launch of this.launches) {
      const { pool, node, at } = launch;
      const fails = this.failing.has(pool.metadata.name);
      if (!fails && this.clock.now() < at) continue;
      this.launches.delete(launch);
      if (fails) this.refusedUntil.set(pool, this.clock.now() + REFUSED_OFFERING_MS);
      else this.added.push((await this.cluster.api.create(node)).metadata.name);
    }
  }

  /** The pods that it finds a node for. Karpenter also plans for those on a node that has its notice. */
  private wanting(nodes: readonly V1Node[], pods: readonly V1Pod[]): V1Pod[] {
    const now = this.clock.now();
    const leaving = nodes.filter(({ spec }) => spec?.taints?.some(({ key }) => key === DISRUPTED.key));
    const isLeaving = ({ spec }: V1Pod): boolean =>
      leaving.some((one) => one.metadata?.name === spec?.nodeName);
    if (this.isKarpenter)
      return pods.filter(
        (pod) => (isRefused(pod) || isLeaving(pod)) && now >= (this.limitedUntil.get(pod.metadata?.uid) ?? 0),
      );
    const ageOf = ({ metadata }: V1Pod): number => now - new Date(metadata?.creationTimestamp ?? 0).getTime();
    const isSeen = (pod: V1Pod): boolean =>
      (pod.spec?.priority ?? 0) >= LOWEST_PRIORITY && (!this.source || ageOf(pod) >= YOUNGEST_MS);
    return pods.filter((pod) => isRefused(pod) && isSeen(pod));
  }

  private place(pod: V1Pod, rooms: Room[]): Outcome {
    if (this.isKarpenter && namesHosts(pod)) return { pod, hasNode: false };
    let room = rooms.find((one) => takes(one, pod));
    const pool = room ? undefined : this.poolFor(pod);
    if (pool) {
      const ofPool = rooms.filter(({ node }) => node.metadata?.name?.startsWith(pool.metadata.name));
      const cpus = ofPool.reduce((sum, { node }) => sum + Number(node.status?.allocatable?.cpu), 0);
      if (cpus >= (this.options.limit ?? Infinity)) {
        this.limitedUntil.set(pod.metadata?.uid, this.clock.now() + LIMIT_RETRY_MS);
        return { pod, hasNode: false, message: 'all available instance types exceed limits for nodepool' };
      }
      rooms.push((room = this.launch(pool)));
    }
    if (room) room.free -= cpuOf(pod);
    room?.pods.push(pod);
    return { pod, hasNode: room !== undefined, isNew: room?.launch !== undefined };
  }

  private async scan(): Promise<void> {
    const { api } = this.cluster;
    const nodes = await api.list<V1Node>('Node');
    const pods = this.options.pods?.() ?? (await this.listPods());
    const wanting = this.wanting(nodes, pods).filter(({ status }) => !status?.nominatedNodeName);
    if (this.isBatching(wanting)) return this.finishLaunches();
    const claims = wanting.flatMap(claimsOf).length > 0 ? await api.list('PersistentVolumeClaim') : [];
    const unbound = claims.filter(isUnbound).map(({ metadata }) => metadata.name);
    const coming = [...this.launches].map(({ node }) => node);
    const rooms = [...nodes, ...coming].map((node) => roomOn(node, pods));
    const outcomes = wanting.map((pod) =>
      claimsOf(pod).some((name) => unbound.includes(name))
        ? { pod, hasNode: false, message: 'failed to validate pvc' }
        : this.place(pod, rooms),
    );
    for (const { launch, pods } of rooms) {
      const used = pods.reduce((sum, pod) => sum + cpuOf(pod), 0);
      const size = this.options.sizes?.find((cpus) => cpus >= used);
      if (launch && size) launch.node = resized(launch.node, size);
    }
    await this.finishLaunches();
    await this.voice?.tell(outcomes);
    const isQuiet = this.launches.size + coming.length === 0 && !outcomes.some(({ isNew }) => isNew);
    if (this.options.consolidateMs && isQuiet)
      await this.consolidate(nodes, pods, this.options.consolidateMs);
  }

  private isBatching(wanting: readonly V1Pod[]): boolean {
    const now = this.clock.now();
    const hasNew = wanting.some(({ metadata }) => !this.batch.pods.has(metadata?.uid));
    const since = hasNew ? this.batch.since || now : 0;
    this.batch = { pods: new Set(wanting.map(({ metadata }) => metadata?.uid)), since };
    return Boolean(this.options.batches) && hasNew && now < since + LONGEST_BATCH_MS;
  }

  /** Marks every node that is empty or whose pods can all have a cheaper pool, and one other. The next scans find room for its pods, and then drain it. */
  private async consolidate(
    nodes: readonly V1Node[],
    pods: readonly V1Pod[],
    everyMs: number,
  ): Promise<void> {
    const { api } = this.cluster;
    const now = this.clock.now();
    const marked = nodes.filter(({ spec }) => spec?.taints?.some(({ key }) => key === DISRUPTED.key));
    for (const node of marked) {
      const refusals = await Promise.all(
        roomOn(node, pods).pods.map(({ metadata }) =>
          api.in(metadata?.namespace ?? '').evict(metadata?.name ?? ''),
        ),
      );
      if (!refusals.some(Boolean)) await api.delete('Node', node.metadata?.name ?? '');
    }
    if (marked.length > 0) this.consolidatedAt = now;
    if (now < this.consolidatedAt + everyMs) return;
    this.consolidatedAt = now;
    const old = nodes
      .filter(({ metadata }) => now > new Date(metadata?.creationTimestamp ?? 0).getTime() + everyMs)
      .map((node) => roomOn(node, pods))
      .sort((a, b) => a.pods.length - b.pods.length);
    const isCheaperElsewhere = (node: V1Node, pod: V1Pod): boolean =>
      priceIn(this.poolFor(pod)?.metadata.name) < priceIn(node.metadata?.labels?.group);
    const spare = old.filter(({ node, pods }) => pods.every((pod) => isCheaperElsewhere(node, pod)));
    const others = nodes.filter((node) => spare.every((room) => room.node !== node));
    const wasteful = old.find((room) => !spare.includes(room) && this.isWasteful(room, others, pods));
    for (const { node } of [...spare, ...(wasteful ? [wasteful] : [])])
      await api.patch('Node', node.metadata?.name ?? '', { spec: { taints: [DISRUPTED] } });
  }

  /** Like Karpenter by default, it replaces no spot node with another. */
  private isWasteful({ node, pods: own }: Room, nodes: readonly V1Node[], pods: readonly V1Pod[]): boolean {
    const rooms = nodes.filter((one) => one !== node).map((one) => roomOn(one, pods));
    const left = own.filter((pod) => {
      const room = rooms.find((one) => takes(one, pod));
      if (room) room.free -= cpuOf(pod);
      return !room;
    });
    const group = node.metadata?.labels?.group;
    const [pool, ...more] = new Set(left.map((pod) => this.poolFor(pod)));
    const size = this.options.sizes?.find((cpus) => cpus >= left.reduce((sum, pod) => sum + cpuOf(pod), 0));
    const isCheaper =
      pool &&
      size &&
      size * priceIn(pool.metadata.name) < Number(node.status?.allocatable?.cpu) * priceIn(group);
    return left.length === 0 || (group !== 'spot' && more.length === 0 && Boolean(isCheaper));
  }
}
