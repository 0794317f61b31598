import type { NodeRecord } from '../objects/node.js';
import type { CompiledPolicy, GroupRef } from '../seats/compiled-policy.js';
import type { ClusterState } from '../state/cluster-state.js';

/** Where a node stands in a policy: in one of its groups, in none, not in the cluster, or barred by a volume or a topology spread. */
export type Location = GroupRef | 'outside' | 'unknown' | 'unreachable' | 'barred';

// A group's nodes tend to be listed together, so a search first tries one name in this many.
const SKIM_STEP = 64;

/**
 * The nodes of one request, as one policy sees them. A node is looked up only when it is needed,
 * so a request with 5,000 names usually costs a few hundred look-ups.
 */
export class CandidateNodes {
  /** The positions of the nodes, of those looked up so far, that are not in the cluster. */
  readonly unknown: number[] = [];
  private readonly locations: (Location | undefined)[];
  private readonly found = new Set<Location>();
  private skimmed = 0;
  private searched = 0;

  constructor(
    private readonly state: ClusterState,
    private readonly compiled: CompiledPolicy,
    readonly names: readonly string[],
    private readonly reaches?: (node: NodeRecord) => boolean,
    private readonly isBarred?: (name: string, entry: number) => boolean,
  ) {
    this.locations = new Array<undefined>(names.length);
  }

  at(position: number): Location {
    let location = this.locations[position];
    if (location) return location;
    this.found.add((location = this.locations[position] = this.locate(this.names[position] ?? '')));
    if (location === 'unknown') this.unknown.push(position);
    return location;
  }

  /** The same nodes, with some of those in the policy's groups barred. */
  barring(isBarred: (name: string, entry: number) => boolean): CandidateNodes {
    return new CandidateNodes(this.state, this.compiled, this.names, this.reaches, isBarred);
  }

  has(location: Location): boolean {
    const { length } = this.names;
    while (!this.found.has(location) && this.skimmed * SKIM_STEP < length)
      this.at(this.skimmed++ * SKIM_STEP);
    while (!this.found.has(location) && this.searched < length) this.at(this.searched++);
    return this.found.has(location);
  }

  /** Those of an entry's groups that have a candidate. */
  groupsOf(entry: number): GroupRef[] {
    return this.compiled.groupsOf(entry).filter((group) => this.has(group));
  }

  /** The positions of up to `most` nodes in a location, searching from `start` and wrapping round. */
  take(location: Location, most = Infinity, start = 0): number[] {
    const { length } = this.names;
    const positions: number[] = [];
    for (let step = 0; step < length && positions.length < most; step++) {
      const position = (start + step) % length;
      if (this.at(position) === location) positions.push(position);
    }
    return positions;
  }

  namesAt(location: Location): string[] {
    return this.names.filter((_, position) => this.at(position) === location);
  }

  private locate(name: string): Location {
    const groups = this.state.membership.groupsOf(name);
    if (!groups) return 'unknown';
    const node = this.reaches && this.state.nodes.get(name);
    if (node && !this.reaches?.(node)) return 'unreachable';
    const group = this.compiled.firstOf(groups);
    return group && this.isBarred?.(name, group.entry) ? 'barred' : (group ?? 'outside');
  }
}
