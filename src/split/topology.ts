/** The domains of a pod's hard topology spread, with each entry's nodes in them. Use one for a moment only. */
import { labelOf } from '../api/selector.js';
import type { NodeRecord } from '../objects/node.js';
import type { PodRecord } from '../objects/pod.js';
import {
  copiesThatFit,
  type PodRequirements,
  untoleratedTaint,
  whyExcluded,
  whyUnfit,
} from '../seats/fit.js';
import type { Cell, Spread } from '../seats/spread.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { DomainMap, NodeCell } from '../state/domains.js';
import type { Revision } from '../state/workload-index.js';
import type { Governed } from './governed.js';
import { injectedTolerations, unpinnedForm } from './pod-forms.js';

// Adding up a node's pods is slow. A cell with more nodes than this is taken to have room.
const NODES_MEASURED = 20;

export class Topology {
  /** A domain is known by its position here. */
  readonly domains: readonly string[];

  private constructor(
    private readonly state: ClusterState,
    readonly spread: Spread,
    private readonly requirements: PodRequirements,
    private readonly map: DomainMap,
  ) {
    this.domains = map.domains;
  }

  /**
   * For the whole workload: a pin narrows nothing, and every group's taints are tolerated. Undefined if the pod has no
   * such spread, or there are too many domains.
   */
  static of({ state, compiled, revision, placing }: Governed, pod: PodRecord): Topology | undefined {
    const { spread } = pod;
    if (!spread) return undefined;
    const own = (pod.pin ? unpinnedForm(state, revision, pod) : pod).requirements;
    const added = placing === 'Pinned' ? injectedTolerations(state, compiled) : [];
    const requirements = { ...own, tolerations: [...own.tolerations, ...added] };
    const { topologyKey, honorsAffinity, honorsTaints } = spread;
    const { nodeSelector, affinity, tolerations } = requirements;
    const key = [topologyKey, honorsAffinity && [nodeSelector, affinity], honorsTaints && tolerations];
    const map = state.domains.of(compiled, key, (node) => {
      const isLeftOut =
        (honorsAffinity && whyExcluded(node, requirements)) ||
        (honorsTaints && untoleratedTaint(node, requirements));
      return isLeftOut ? undefined : labelOf(node.labels, topologyKey);
    });
    return map && new Topology(state, spread, requirements, map);
  }

  /** -1 for a node that the spread does not count. */
  domainOf(name = ''): number {
    return this.map.byNode.get(name)?.domain ?? -1;
  }

  /** The cells that have one of these nodes. */
  cellsAmong(names: readonly string[]): NodeCell[] {
    const { byNode, cells } = this.map;
    const found = new Set<NodeCell>();
    for (const name of names) {
      const cell = byNode.get(name);
      if (cell && found.add(cell).size === cells.length) break;
    }
    return [...found];
  }

  /** The bound pods among these, by domain. */
  count(pods: Iterable<PodRecord>): number[] {
    const counts = this.domains.map(() => 0);
    for (const { node } of pods) {
      const domain = this.domainOf(node);
      if (domain >= 0) counts[domain] = (counts[domain] ?? 0) + 1;
    }
    return counts;
  }

  /** By domain, the pods that the scheduler counts for a new pod of the revision, as far as they are its workload's. */
  countFor(revision: Revision): number[] {
    const { podIndex, workloads } = this.state;
    if (this.spread.perRevision) return this.count(podIndex.byOwner.get(revision.uid));
    return this.count(
      workloads
        .revisionsOf(revision.workload)
        .flatMap(({ uid, owner }) => [...podIndex.byOwner.get(uid), ...podIndex.releasedFrom(owner)]),
    );
  }

  hasNodeIn(cell: Cell, accepts: (node: NodeRecord) => boolean): boolean {
    for (const node of this.nodesIn(cell)) if (accepts(node)) return true;
    return false;
  }

  /** Whether some node of the cell could take the pod if it were empty. */
  isUsable(cell: Cell): boolean {
    return this.hasNodeIn(cell, (node) => !whyUnfit(node, this.requirements, {}));
  }

  /** How many more such pods fit in the cell, counted up to `enough`. */
  roomIn(cell: Cell, enough: number): number {
    let [room, measured] = [0, 0];
    for (const node of this.nodesIn(cell)) {
      if (room >= enough) break;
      if (whyUnfit(node, this.requirements, {})) continue;
      if (++measured > NODES_MEASURED) return enough;
      room += copiesThatFit(node, this.requirements, this.state.podIndex.usedOn(node.name));
    }
    return Math.min(room, enough);
  }

  private *nodesIn({ entry, domain }: Cell): Generator<NodeRecord> {
    for (const name of this.map.cells.find((one) => one.entry === entry && one.domain === domain)?.nodes ??
      []) {
      const node = this.state.nodes.get(name);
      if (node) yield node;
    }
  }
}
