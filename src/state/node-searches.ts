/**
 * Answers to "has this entry a node that is like so?". Each remembers the node that it found, so a node's change
 * costs one test for each answer, and a new search only where that very node was the answer.
 */
import { LRUCache } from 'lru-cache';
import type { NodeRecord } from '../objects/node.js';
import { type CompiledPolicy, type GroupRef, NO_ENTRY } from '../seats/compiled-policy.js';

export interface EntryNodes {
  nodesOf(compiled: CompiledPolicy, entry: number): Iterable<NodeRecord>;
  groupOf(compiled: CompiledPolicy, node: string): GroupRef | undefined;
}

interface Search {
  compiled: CompiledPolicy;
  entry: number;
  accepts: (node: NodeRecord) => boolean;
  found: string | undefined;
}

// Counted in the keys' characters. Each entry of a cluster policy has two searches for each distinct selector, affinity and
// tolerations in the cluster, and this holds about 30,000.
const BUDGET = 16_000_000;
const COST_OF_SEARCH = 300;

export class NodeSearches {
  private readonly searches: LRUCache<string, Search>;

  /** `onForget` is called when an answer that was given is no longer kept up to date. */
  constructor(
    private readonly cluster: EntryNodes,
    onForget: () => void,
  ) {
    this.searches = new LRUCache({
      maxSize: BUDGET,
      sizeCalculation: (_, key) => key.length + COST_OF_SEARCH,
      dispose: onForget,
    });
  }

  /** Searches with the same key must accept the same nodes. */
  some(compiled: CompiledPolicy, entry: number, key: string, accepts: Search['accepts']): boolean {
    const whole = JSON.stringify([compiled.groupsUpTo(entry), key]);
    let search = this.searches.get(whole);
    if (!search) {
      this.searches.set(whole, (search = { compiled, entry, accepts, found: undefined }));
      search.found = this.find(search);
    }
    return search.found !== undefined;
  }

  /** `node` is undefined if it has gone. Returns whether any answer has changed. */
  update(name: string, node: NodeRecord | undefined): boolean {
    let changed = false;
    for (const search of this.searches.values()) {
      const { compiled, entry, accepts, found } = search;
      const isInEntry = (): boolean => (this.cluster.groupOf(compiled, name)?.entry ?? NO_ENTRY) === entry;
      if (found === name) search.found = this.find(search);
      else if (!found && node && isInEntry() && accepts(node)) search.found = name;
      changed ||= !found !== !search.found;
    }
    return changed;
  }

  clear(): void {
    this.searches.clear();
  }

  private find({ compiled, entry, accepts }: Search): string | undefined {
    for (const node of this.cluster.nodesOf(compiled, entry)) if (accepts(node)) return node.name;
    return undefined;
  }
}
