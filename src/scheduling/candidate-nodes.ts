import type { NodeRecord } from '../objects/node.js';
import type { CompiledPolicy, GroupRef } from '../placement/compiled-policy.js';
import type { ClusterState } from '../state/cluster-state.js';

/** Where an offered node stands: a slot's index, or one of these. */
export const Place = { outside: -1, unknown: -2, outOfReach: -3 } as const;

const OFFSET = 4;

/**
 * The nodes of one request, as one policy sees them. A node is looked up only when it is needed,
 * so a request with 5,000 names usually costs a few hundred look-ups.
 */
export class CandidateNodes {
  /** Each node's place plus OFFSET; 0 until it is looked up. */
  private readonly places: Uint8Array;
  private readonly found: Uint8Array;
  private searched = 0;
  /** Those of the nodes looked up so far that are not in the view, by position. */
  readonly unknown: number[] = [];

  constructor(
    private readonly state: ClusterState,
    private readonly compiled: CompiledPolicy,
    readonly names: readonly string[],
    private readonly reaches?: (node: NodeRecord) => boolean,
  ) {
    this.places = new Uint8Array(names.length);
    this.found = new Uint8Array(compiled.slots.length + OFFSET);
  }

  placeAt(position: number): number {
    return (this.places[position] || this.lookUp(position)) - OFFSET;
  }

  has(place: number): boolean {
    while (!this.found[place + OFFSET] && this.searched < this.names.length) this.placeAt(this.searched++);
    return this.found[place + OFFSET] === 1;
  }

  slotsOf(entry: number): GroupRef[] {
    return this.compiled.slotsOf(entry).filter(({ index }) => this.has(index));
  }

  /** The positions of up to `most` nodes in a place, searching from `start` and wrapping round. */
  take(place: number, most: number, start: number): number[] {
    const { length } = this.names;
    const positions: number[] = [];
    for (let step = 0; step < length && positions.length < most; step++) {
      const position = (start + step) % length;
      if (this.placeAt(position) === place) positions.push(position);
    }
    return positions;
  }

  private lookUp(position: number): number {
    const place = this.placeOf(this.names[position] ?? '');
    if (place === Place.unknown) this.unknown.push(position);
    this.found[place + OFFSET] = 1;
    return (this.places[position] = place + OFFSET);
  }

  private placeOf(name: string): number {
    const groups = this.state.membership.groupsOf(name);
    if (!groups) return Place.unknown;
    const node = this.reaches && this.state.nodes.get(name);
    if (node && !this.reaches?.(node)) return Place.outOfReach;
    return this.compiled.slotOf(groups)?.index ?? Place.outside;
  }
}
