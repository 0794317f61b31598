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

  noteStart({ uid, namespace }: Workload): void {
    for (const key of [uid, namespace]) this.last.set(key, ++this.serial);
  }

  /**
   * Drains come first, since somebody waits for them. Then namespaces take turns, and each of their `busy` entries costs
   * one. Within a turn, the furthest below a minimum comes first, and then whoever has waited longest.
   */
  of<T extends Contender>(contenders: readonly T[], busy: readonly string[]): T[] {
    const lastOf = (key: string): number => this.last.get(key) ?? 0;
    const byNeed = contenders.toSorted(
      (a, b) =>
        Number(b.isDraining) - Number(a.isDraining) ||
        b.shortfall - a.shortfall ||
        lastOf(a.workload.namespace) - lastOf(b.workload.namespace) ||
        lastOf(a.workload.uid) - lastOf(b.workload.uid),
    );
    const taken = new Map<string, number>();
    for (const namespace of busy) addTo(taken, namespace, 1);
    const ranked = byNeed.map((one) => {
      const { namespace } = one.workload;
      const turn = taken.get(namespace) ?? 0;
      addTo(taken, namespace, 1);
      return { one, turn };
    });
    return ranked
      .sort((a, b) => Number(b.one.isDraining) - Number(a.one.isDraining) || a.turn - b.turn)
      .map(({ one }) => one);
  }

  /** Forgets all but these, which still have something to move. */
  keep(workloads: readonly Workload[]): void {
    const keys = new Set(workloads.flatMap(({ uid, namespace }) => [uid, namespace]));
    this.last = new Map([...this.last].filter(([key]) => keys.has(key)));
  }
}
