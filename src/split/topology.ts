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
import type { Revision } from '../state/workload-index.js';
import type { Governed } from './governed.js';
import { injectedTolerations, unpinnedForm } from './pod-forms.js';

// Entries times domains. It bounds the work of one request, and holds twenty entries in three zones.
const MOST_CELLS = 60;
// Adding up a node's pods is slow. A cell with more nodes than this is taken to have room.
const NODES_MEASURED = 20;

export class Topology {
  /** The values of the topology key. A domain is known by its position here. */
  readonly domains: string[] = [];
  /** By domain, then by entry. */
  private readonly nodes: (NodeRecord[] | undefined)[][] = [];

  private constructor(
    private readonly state: ClusterState,
    readonly spread: Spread,
    private readonly requirements: PodRequirements,
  ) {}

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
    const topology = new Topology(state, spread, requirements);
    const { domains, nodes } = topology;
    for (const node of state.nodes.values()) {
      const value = topology.valueOn(node);
      if (value === undefined) continue;
      if (!domains.includes(value) && domains.push(value) * compiled.entries.length > MOST_CELLS)
        return undefined;
      const entry = state.groupOf(compiled, node.name)?.entry;
      if (entry !== undefined) ((nodes[domains.indexOf(value)] ??= [])[entry] ??= []).push(node);
    }
    return topology;
  }

  /** -1 for a node that the spread does not count. */
  domainOf(name: string | undefined): number {
    const node = this.state.nodes.get(name);
    const value = node && this.valueOn(node);
    return value === undefined ? -1 : this.domains.indexOf(value);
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

  nodesIn({ entry, domain }: Cell): readonly NodeRecord[] {
    return this.nodes[domain]?.[entry] ?? [];
  }

  /** Whether some node of the cell could take the pod if it were empty. */
  isUsable(cell: Cell): boolean {
    return this.nodesIn(cell).some((node) => !whyUnfit(node, this.requirements, {}));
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

  private valueOn(node: NodeRecord): string | undefined {
    const { topologyKey, honorsAffinity, honorsTaints } = this.spread;
    const isLeftOut =
      (honorsAffinity && whyExcluded(node, this.requirements)) ||
      (honorsTaints && untoleratedTaint(node, this.requirements));
    return isLeftOut ? undefined : labelOf(node.labels, topologyKey);
  }
}
