/**
 * Stands in for a node autoscaler. Like the real ones, it acts only on Unschedulable pods, knows nothing but their
 * specs, and adds a node only for a pod that fits none of the present or coming ones. Of resources it counts only CPU.
 */
import type { V1Node, V1Pod } from '@kubernetes/client-node';
import { PROBE } from '../../src/api/annotations.js';
import { hasStatus } from '../../src/kube/errors.js';
import type { Api } from './api.js';
import { type Source, Voice } from './autoscaler-voice.js';
import { type KubeObject, merge } from './objects.js';
import { admits, avoids, hasPodAffinity, termsOf } from './reference-affinity.js';
import { testClock } from './until.js';

const SCAN_MS = 200;
// Karpenter leaves out what the cloud has refused for this long, and Cluster Autoscaler for longer.
const REFUSED_OFFERING_MS = 3 * 60_000;
const LOWEST_PRIORITY = -10;

export interface AutoscalerOptions {
  /** Whose Events it writes, and whose ways it follows. Without one it says nothing. */
  source?: Source;
  scanMs?: number;
  /** How long a node takes to come. */
  bootMs?: number;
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
  /** This scan has asked for it. */
  isNew?: true;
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
  !hasPodAffinity(pod) &&
  !pods.some((other) => avoids(pod, other));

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

export class Autoscaler {
  /** The names of the nodes that it has added. */
  readonly added: string[] = [];
  /** The pools that it knows to be out of nodes, by name. */
  readonly dry = new Set<string>();
  /** The pools that turn out to be so only when it asks the cloud for a node. */
  readonly failing = new Set<string>();
  readonly voice: Voice | undefined;
  private readonly clock = testClock();
  private readonly refusedUntil = new Map<KubeObject, number>();
  private readonly launches = new Set<Launch>();
  /** Counts failed attempts too, because one whose reply was lost may have taken its name. */
  private serial = 100;
  private readonly lifetime = new AbortController();
  private readonly running: Promise<void>;

  /**
   * It sees probes, and the pods of the namespace of `cluster.api`, which is read at each scan. Each pool is a node,
   * whose name is the prefix of its copies. Earlier pools are preferred.
   */
  constructor(
    private readonly cluster: { readonly api: Api },
    private readonly pools: readonly KubeObject[],
    private readonly options: AutoscalerOptions = {},
  ) {
    this.voice = options.source && new Voice(options.source, cluster, this.clock);
    this.running = this.run();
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

  private poolFor(pod: V1Pod): KubeObject | undefined {
    const { source } = this.options;
    const isOffered = (pool: KubeObject): boolean =>
      !this.dry.has(pool.metadata.name) && this.clock.now() >= (this.refusedUntil.get(pool) ?? 0);
    const tries = source && source !== 'cluster-autoscaler' ? relaxations(pod) : [pod];
    return tries.flatMap((one) =>
      this.pools.filter((pool) => isOffered(pool) && takes(roomOn(pool, []), one)),
    )[0];
  }

  private launch(pool: KubeObject): KubeObject {
    const name = `${pool.metadata.name}-${this.serial++}`;
    const node = merge(pool, { metadata: { name, labels: { 'kubernetes.io/hostname': name } } });
    this.launches.add({ pool, node, at: this.clock.now() + (this.options.bootMs ?? 0) });
    return node;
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

  private async scan(): Promise<void> {
    const nodes = await this.cluster.api.list<V1Node>('Node');
    const pods = this.options.pods?.() ?? (await this.listPods());
    const coming = [...this.launches].map(({ node }) => node);
    const rooms = [...nodes, ...coming].map((node) => roomOn(node, pods));
    const outcomes = [];
    for (const pod of pods.filter(isRefused)) {
      if ((pod.spec?.priority ?? 0) < LOWEST_PRIORITY) continue;
      let room = rooms.find((one) => takes(one, pod));
      const pool = room ? undefined : this.poolFor(pod);
      if (pool) rooms.push((room = { ...roomOn(this.launch(pool), []), isNew: true }));
      if (room) room.free -= cpuOf(pod);
      room?.pods.push(pod);
      outcomes.push({ pod, hasNode: room !== undefined, isNew: room?.isNew });
    }
    await this.finishLaunches();
    await this.voice?.tell(outcomes);
  }
}
