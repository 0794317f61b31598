/** The order in which workloads get to move, so that no tenant's number or failures starve another. */
import type { Workload } from '../seats/selection.js';
import { addTo } from '../state/counter.js';

export interface Contender {
  workload: Workload;
  isDraining: boolean;
  /** How many pods its entries lack of their minimums. */
  shortfall: number;
}

export class TurnOrder {
  /** When each workload, by its UID, and each namespace last started a move. */
  private last = new Map<string, number>();
  private serial = 0;
  /** The turns that each namespace has had, in the order that is being given out. */
  private taken = new Map<string, number>();

  noteStart({ uid, namespace }: Workload): void {
    for (const key of [uid, namespace]) this.last.set(key, ++this.serial);
    addTo(this.taken, namespace, 1);
  }

  /**
   * Drains come first, since somebody waits for them. Then namespaces take turns: each start costs one, and so does each
   * mention in `busy`. Within a turn, the furthest below a minimum comes first, and then whoever has waited longest.
   */
  *of<T extends Contender>(contenders: readonly T[], busy: readonly string[]): Generator<T> {
    const taken = (this.taken = new Map<string, number>());
    for (const namespace of busy) addTo(taken, namespace, 1);
    const compare = (a: Contender, b: Contender): number =>
      Number(b.isDraining) - Number(a.isDraining) ||
      (taken.get(a.workload.namespace) ?? 0) - (taken.get(b.workload.namespace) ?? 0) ||
      b.shortfall - a.shortfall ||
      this.lastOf(a.workload.namespace) - this.lastOf(b.workload.namespace) ||
      this.lastOf(a.workload.uid) - this.lastOf(b.workload.uid);
    // Only a start changes the order.
    for (let left = contenders; left.length > 0;) {
      const { serial } = this;
      const sorted = left.toSorted(compare);
      let given = 0;
      for (const contender of sorted) {
        given++;
        yield contender;
        if (this.serial !== serial) break;
      }
      left = sorted.slice(given);
    }
  }

  /** Forgets all but these, which still have something to move. */
  keep(workloads: readonly Workload[]): void {
    const keys = new Set(workloads.flatMap(({ uid, namespace }) => [uid, namespace]));
    this.last = new Map([...this.last].filter(([key]) => keys.has(key)));
  }

  private lastOf(key: string): number {
    return this.last.get(key) ?? 0;
  }
}
