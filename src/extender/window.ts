import { LRUCache } from 'lru-cache';
import type { CandidateNodes, Location } from './candidate-nodes.js';

// More than a cluster has node groups.
const MOST_CURSORS = 10_000;

/**
 * Bounds how many of a group's nodes are passed on, because scoring them is most of the scheduler's work.
 * Each group's window starts where its last one ended, so that all of its nodes get their turn.
 */
export class NodeWindow {
  private readonly cursors = new LRUCache<string, number>({ max: MOST_CURSORS });

  /** A size of 0 passes every node. */
  constructor(private readonly size: number) {}

  /** The positions of the candidates to pass for one location. */
  take(candidates: CandidateNodes, location: Location): number[] {
    const group = typeof location === 'string' ? '' : location.name;
    const positions = candidates.take(location, this.size || Infinity, this.cursors.get(group) ?? 0);
    if (positions.length === this.size) this.cursors.set(group, (positions.at(-1) ?? 0) + 1);
    return positions;
  }
}
