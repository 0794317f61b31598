/** Which nodes are in which topology domain and entry. Sorting them reads every node, so it is kept until one changes. */
import { LRUCache } from 'lru-cache';
import { haveSameLabelsAndTaints, type NodeRecord } from '../objects/node.js';
import type { CompiledPolicy } from '../seats/compiled-policy.js';
import type { Membership } from './membership.js';
import type { EntryNodes } from './node-searches.js';
import type { Store } from './store.js';

// Entries times domains. It bounds the work of one request, and holds twenty entries in three zones.
const MOST_CELLS = 60;
// Over all that are kept: twenty ways to sort 5,000 nodes, in about 5 MiB. A key's characters count too.
const MOST_NODES = 100_000;
const CHARACTERS_IN_A_NODE = 50;

/** The nodes of one domain that count in one entry, or in none. */
export interface NodeCell {
  domain: number;
  entry: number | undefined;
  nodes: string[];
}

export interface DomainMap {
  /** The values of the topology key. A domain is known by its position here. */
  domains: readonly string[];
  cells: readonly NodeCell[];
  byNode: ReadonlyMap<string, NodeCell>;
}

interface Cluster extends EntryNodes {
  nodes: Store<NodeRecord>;
  membership: Membership;
}

type ValueOn = (node: NodeRecord) => string | undefined;

export class Domains {
  private readonly known = new LRUCache<string, { map: DomainMap | undefined }>({
    maxSize: MOST_NODES,
    sizeCalculation: ({ map }, key) => (map?.byNode.size ?? 0) + Math.ceil(key.length / CHARACTERS_IN_A_NODE),
  });

  constructor(private readonly cluster: Cluster) {
    cluster.nodes.changes.add((_, before, after) => {
      if (!haveSameLabelsAndTaints(before, after)) this.known.clear();
    });
    cluster.membership.changes.add(() => this.known.clear());
  }

  /** `valueOn` may read a node's name, labels and taints, and must be the same for the same key. Undefined if there are too many domains. */
  of(compiled: CompiledPolicy, key: unknown, valueOn: ValueOn): DomainMap | undefined {
    const whole = JSON.stringify([compiled.entries.map(({ groups }) => groups), key]);
    let found = this.known.get(whole);
    if (!found) this.known.set(whole, (found = { map: this.sort(compiled, valueOn) }));
    return found.map;
  }

  private sort(compiled: CompiledPolicy, valueOn: ValueOn): DomainMap | undefined {
    const [domains, cells, byNode] = [[] as string[], [] as NodeCell[], new Map<string, NodeCell>()];
    for (const node of this.cluster.nodes.values()) {
      const value = valueOn(node);
      if (value === undefined) continue;
      if (!domains.includes(value) && domains.push(value) * compiled.entries.length > MOST_CELLS)
        return undefined;
      const [domain, entry] = [domains.indexOf(value), this.cluster.groupOf(compiled, node.name)?.entry];
      let cell = cells.find((one) => one.domain === domain && one.entry === entry);
      if (!cell) cells.push((cell = { domain, entry, nodes: [] }));
      cell.nodes.push(node.name);
      byNode.set(node.name, cell);
    }
    return { domains, cells, byNode };
  }
}
