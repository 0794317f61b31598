/** Writes pods' seats and deletion costs, and remembers each write until the watch shows it. */
import { DELETION_COST, SEAT } from '../api/annotations.js';
import { annotatePod, type Context } from '../leader/context.js';
import type { PodRecord } from '../objects/pod.js';
import { COST_BASE, costOf, OLD_COST_BASE } from '../seats/seating.js';

/** The annotations that mark a pod with a seat, or that take the mark away. */
export function seatAnnotations(seat: number | undefined, base?: number): Record<string, string | null> {
  return {
    [DELETION_COST]: seat === undefined ? null : costOf(seat, base),
    [SEAT]: seat?.toString() ?? null,
  };
}

type Mark = Pick<PodRecord, 'seat' | 'hasOldCost'>;

interface SentMark extends Mark {
  /** The pod's version with this write in it; Infinity while the write is on its way. */
  version: bigint | number;
}

/**
 * Every old cost is above every new one. So a ReplicaSet's costs fall with its seats for as long as the old ones are
 * those of its first seats: they are rewritten from the last, one at a time, and a seat before an old one gets an old one.
 */
export class SeatWriter {
  /** Without these the next plan would hand out the same seat again. */
  private readonly sent = new Map<string, SentMark>();

  constructor(private readonly context: Context) {
    context.state.pods.changes.add(({ uid }, _, after) => {
      if (!after || after.version >= (this.sent.get(uid)?.version ?? Infinity)) this.sent.delete(uid);
    }, context.signal);
    // After a restore of etcd, the watch never shows some writes.
    context.state.syncChanges.add(() => {
      for (const [uid, { version }] of this.sent) if (version !== Infinity) this.sent.delete(uid);
    }, context.signal);
  }

  seatOf(pod: PodRecord): number | undefined {
    return (this.sent.get(pod.uid) ?? this.context.state.reservations.of(pod.uid)?.pin ?? pod).seat;
  }

  async write(pod: PodRecord, seat: number | undefined): Promise<void> {
    const { context, sent } = this;
    const { pods } = context.state;
    const needsOld = seat !== undefined && seat < (this.lastOldCost(pod.owner?.uid ?? '', pod)?.seat ?? 0);
    const mark: SentMark = { seat, hasOldCost: needsOld || this.markOf(pod).hasOldCost, version: Infinity };
    sent.set(pod.uid, mark);
    try {
      const stored = await annotatePod(
        context,
        pod,
        seatAnnotations(seat, needsOld ? OLD_COST_BASE : COST_BASE),
      );
      mark.hasOldCost = needsOld;
      mark.version = stored ? pods.read(stored).version : 0;
      if (mark.version <= (pods.get(pod.uid)?.version ?? Infinity)) sent.delete(pod.uid);
    } catch (error) {
      sent.delete(pod.uid);
      throw error;
    }
  }

  /** Rewrites one old cost, unless an earlier write is still on its way. Returns false when none is left. */
  async rewriteOldCost(replicaSet: string): Promise<boolean> {
    const last = this.lastOldCost(replicaSet);
    if (!last) return false;
    const pods = [...this.context.state.podIndex.byOwner.get(replicaSet)];
    if (pods.every(({ uid }) => this.sent.get(uid)?.version !== Infinity))
      await this.write(last.pod, last.seat);
    return true;
  }

  private markOf(pod: PodRecord): Mark {
    return this.sent.get(pod.uid) ?? pod;
  }

  private lastOldCost(replicaSet: string, except?: PodRecord): { pod: PodRecord; seat: number } | undefined {
    const { byOwner, withOldCost } = this.context.state.podIndex;
    let last: { pod: PodRecord; seat: number } | undefined;
    for (const pod of withOldCost.get(replicaSet).size > 0 ? byOwner.get(replicaSet) : []) {
      const { seat = 0, hasOldCost } = this.markOf(pod);
      if (hasOldCost && pod !== except && seat > (last?.seat ?? 0)) last = { pod, seat };
    }
    return last;
  }
}
