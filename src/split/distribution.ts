/** One revision's pods, sorted into a policy's entries. Unlike a decision, this reads every pod of it. */
import { labelOf } from '../api/selector.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { type CompiledPolicy, NO_ENTRY } from '../seats/compiled-policy.js';
import { HOSTNAME } from '../seats/pins.js';
import type { Placing } from '../seats/placing.js';
import { assignSeats, COST_BASE, swapSeats } from '../seats/seating.js';
import type { Seats } from '../seats/seats.js';
import type { ClusterState } from '../state/cluster-state.js';
import { fixedSeatOf, type Revision } from '../state/workload-index.js';
import { admittedTemplate } from './admitted-template.js';
import { type Governed, governedBy } from './governed.js';
import { entryOf } from './occupancy.js';

export class Distribution implements Governed {
  readonly kind = 'managed';
  readonly state: ClusterState;
  readonly policy: PolicyRecord;
  readonly compiled: CompiledPolicy;
  readonly revision: Revision;
  readonly placing: Placing;
  readonly seats: Seats;
  /** The bound pods of each entry. */
  readonly counts: readonly number[];
  /** The split that is nearest to the counts. */
  readonly shares: readonly number[];
  readonly bound: PodRecord[] = [];
  readonly unbound: PodRecord[] = [];
  private readonly byEntry = new Map<number, PodRecord[]>();
  /** Unbound pods that have a pin, or whose pin is on its way. */
  private readonly pinnedByEntry = new Map<number, PodRecord[]>();
  private readonly unpinned: PodRecord[] = [];

  constructor({ state, policy, compiled, revision, placing }: Governed) {
    this.state = state;
    this.policy = policy;
    this.compiled = compiled;
    this.revision = revision;
    this.placing = placing;
    this.seats = compiled.seatsFor(revision.workload);
    for (const pod of state.podIndex.byOwner.get(revision.uid)) {
      (pod.node ? this.bound : this.unbound).push(pod);
      const entry = pod.node || pod.pin || pod.unbound?.toPin ? entryOf(state, compiled, pod) : NO_ENTRY;
      if (!pod.node && entry === NO_ENTRY) {
        this.unpinned.push(pod);
        continue;
      }
      const byEntry = pod.node ? this.byEntry : this.pinnedByEntry;
      const pods = byEntry.get(entry);
      if (pods) pods.push(pod);
      else byEntry.set(entry, [pod]);
    }
    this.counts = compiled.entries.map((_, entry) => this.podsIn(entry).length);
    this.shares = this.seats.splitNearest(revision.replicas, this.counts);
  }

  /** Undefined without a policy that has rules for the revision. */
  static of(
    state: ClusterState,
    revision: Revision,
    policy = state.resolver.policyFor(revision.workload),
  ): Distribution | undefined {
    const compiled = policy && state.fit.rulesFor(policy, admittedTemplate(state, revision));
    return compiled && new Distribution(governedBy(state, policy, compiled, revision));
  }

  get pods(): PodRecord[] {
    return [...this.bound, ...this.unbound];
  }

  /** The entries that have pods, NO_ENTRY among them. */
  get occupied(): number[] {
    return [...this.byEntry.keys()];
  }

  get misplaced(): number {
    return this.occupied.reduce((sum, entry) => sum + this.misplacedIn(entry), 0);
  }

  podsIn(entry: number): readonly PodRecord[] {
    return this.byEntry.get(entry) ?? [];
  }

  /** The entry in which a StatefulSet's pod belongs; undefined for other pods, which are interchangeable. */
  fixedEntryOf(pod: PodRecord): number | undefined {
    const seat = fixedSeatOf(this.revision, pod);
    if (seat === undefined) return undefined;
    return seat > this.revision.replicas ? NO_ENTRY : this.seats.ownerOf(seat);
  }

  misplacedIn(entry: number): number {
    return Math.max(this.podsIn(entry).length - (this.shares[entry] ?? 0), 0);
  }

  /** How many unbound pods are waiting for each entry. Pods for which there is no seat are left out. */
  awaited(): number[] {
    if (this.unbound.length === 0) return [];
    const fixed = this.unpinned.flatMap((pod) => this.fixedEntryOf(pod) ?? []);
    const taken = this.counts.map((bound, entry) => bound + (this.pinnedByEntry.get(entry)?.length ?? 0));
    const { shares } = this.seats.fill(taken, this.shares, this.unpinned.length - fixed.length);
    const awaited = shares.map((seats, entry) => seats - this.podsIn(entry).length);
    for (const entry of fixed) if (entry !== NO_ENTRY) awaited[entry] = (awaited[entry] ?? 0) + 1;
    return awaited;
  }

  /**
   * Each bound or pinned pod's seat. Pods whose deletion cost is somebody else's come last in their entry. With `maySwap`,
   * so do those that share a node.
   */
  seating(
    presentSeat: (pod: PodRecord) => number | undefined,
    maySwap = true,
  ): Map<PodRecord, number | undefined> {
    const seating = new Map<PodRecord, number | undefined>();
    // Seats are not swapped while each new pod would upset their order by node again, or while old costs are rewritten.
    const isSettled =
      maySwap &&
      this.unbound.every(({ unbound }) => unbound?.refusal !== undefined) &&
      !this.bound.some(({ hasOldCost }) => hasOldCost);
    const assign = (pods: PodRecord[], nthSeat: (taken: number) => number): typeof seating => {
      const kept = assignSeats(pods, nthSeat, presentSeat, () => undefined);
      return isSettled
        ? swapSeats(
            kept,
            presentSeat,
            ({ node }) => node,
            (pod) => this.domainOf(pod),
          )
        : kept;
    };
    for (const [entry, pods] of this.bySeatedEntry(presentSeat)) {
      const ours = pods.filter(({ foreignCost }) => foreignCost === undefined);
      const others = pods.filter(({ foreignCost }) => foreignCost !== undefined);
      const nthSeat = (taken: number): number => this.seats.next(entry, taken);
      const first = assign(ours, nthSeat);
      const last = assign(others, (taken) => nthSeat(ours.length + taken));
      for (const [pod, seat] of [...first, ...last]) seating.set(pod, seat);
    }
    return seating;
  }

  /** A pod that waits under an open pin has a seat where it is expected to land, and stays in that entry. */
  private bySeatedEntry(presentSeat: (pod: PodRecord) => number | undefined): Map<number, PodRecord[]> {
    const seated = new Map([...this.byEntry].map(([entry, pods]) => [entry, [...pods]]));
    for (const [preferred, pods] of this.pinnedByEntry) {
      for (const pod of pods) {
        const isOpen = pod.unbound?.fallback ?? this.state.reservations.of(pod.uid)?.pin?.fallback;
        const seat = presentSeat(pod) ?? Infinity;
        const entry = isOpen && seat < COST_BASE ? this.seats.ownerOf(seat) : preferred;
        if (!seated.has(entry)) seated.set(entry, []);
        seated.get(entry)?.push(pod);
      }
    }
    return seated;
  }

  /** The pod's zone, or the like, if it has a hard spread over those. */
  private domainOf({ spread, node }: PodRecord): string | undefined {
    const labels = spread && spread.topologyKey !== HOSTNAME && this.state.nodes.get(node)?.labels;
    return labels ? labelOf(labels, spread.topologyKey) : undefined;
  }
}
