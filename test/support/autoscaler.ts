/**
 * Stands in for a node autoscaler. Like the real ones, it acts only on Unschedulable pods, knows nothing but their
 * specs, and adds a node only for a pod that fits none of the present ones. Each pod takes one CPU.
 */
import type { V1Node, V1Pod } from '@kubernetes/client-node';
import { hasStatus } from '../../src/kube/errors.js';
import type { Api } from './api.js';
import { type KubeObject, merge } from './objects.js';
import { admits } from './reference-affinity.js';
import { testClock } from './until.js';

const SCAN_MS = 200;

const isRefused = ({ spec, status }: V1Pod): boolean =>
  !spec?.nodeName && (status?.conditions ?? []).some(({ reason }) => reason === 'Unschedulable');

function roomOn({ metadata, spec, status }: V1Node, pods: readonly V1Pod[]): number {
  if (spec?.unschedulable) return 0;
  const running = pods.filter(
    (pod) => pod.spec?.nodeName === metadata?.name && !/Failed|Succeeded/.test(pod.status?.phase ?? ''),
  );
  return Number(status?.allocatable?.cpu) - running.length;
}

export class Autoscaler {
  /** The names of the nodes that it has added. */
  readonly added: string[] = [];
  /** Counts failed attempts too, because one whose reply was lost may have taken its name. */
  private serial = 100;
  private readonly lifetime = new AbortController();
  private readonly running: Promise<void>;

  /**
   * It sees the pods of the namespace of `cluster.api`, which is read at each scan. Each pool is a node, whose name
   * is the prefix of its copies. Earlier pools are preferred.
   */
  constructor(
    private readonly cluster: { readonly api: Api },
    private readonly pools: readonly KubeObject[],
  ) {
    this.running = this.run();
  }

  stop(): Promise<void> {
    this.lifetime.abort();
    return this.running;
  }

  private async run(): Promise<void> {
    const { signal } = this.lifetime;
    for (const clock = testClock(); !signal.aborted; await clock.sleep(SCAN_MS, signal)) {
      await this.scan().catch((error: unknown) => {
        // An API server that is away comes back, but a pool that it finds invalid stays so.
        if (hasStatus(error, 400, 422)) throw error;
      });
    }
  }

  private async scan(): Promise<void> {
    const { api } = this.cluster;
    const [nodes, pods] = [await api.list<V1Node>('Node'), await api.list<V1Pod>('Pod')];
    const rooms = nodes.map((node) => ({ node, free: roomOn(node, pods) }));
    for (const pod of pods.filter(isRefused)) {
      let room = rooms.find(({ node, free }) => free > 0 && admits(node, pod));
      const pool = room ? undefined : this.pools.find((one) => admits(one, pod));
      if (pool) {
        const name = `${pool.metadata.name}-${this.serial++}`;
        const node = merge(pool, { metadata: { name, labels: { 'kubernetes.io/hostname': name } } });
        await api.create(node);
        this.added.push(name);
        rooms.push((room = { node, free: roomOn(node, pods) }));
      }
      if (room) room.free--;
    }
  }
}
