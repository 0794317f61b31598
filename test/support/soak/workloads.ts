/** The soak's workloads: what each has been asked to be, and the split that follows from that. */
import {
  clusterPolicy,
  deployment,
  job,
  type Json,
  type KubeObject,
  merge,
  PINNING,
  policy,
  pooling,
  selecting,
  spill,
  template,
  workload,
} from '../objects.js';
import { walkSeats } from '../reference-seats.js';
import type { Dice } from './dice.js';
import { SPOT } from './nodes.js';

/** The scheduler that calls the extender. */
export const SCHEDULER = 'ours';
const BY_HAND = template({ spec: { schedulerName: SCHEDULER } });
const STEERING = { inject: 'SchedulerName' };
const MOVES_AT_ONCE = 4;

export interface Entry {
  group: string;
  weight: number;
  min: number;
  max: number;
}

interface Design {
  kind: 'Deployment' | 'StatefulSet' | 'Job';
  /** The first has a maximum. */
  groups: string[];
  /** Merged into the policy's spec. */
  spec?: Json;
  /** Merged into the workload. */
  more?: Json;
  /** It has a cluster policy, which a policy of its namespace overrides at times. */
  inFleet?: true;
}

const DESIGNS: Record<string, Design> = {
  evicted: {
    kind: 'Deployment',
    groups: ['a', 'b', 'c'],
    spec: { rebalance: { strategy: 'Evict' } },
    more: BY_HAND,
  },
  steered: { kind: 'Deployment', groups: ['b', 'c', 'a'], spec: STEERING },
  spilling: { kind: 'Deployment', groups: ['c', 'a', SPOT], spec: merge(PINNING, spill(2)) },
  fleet: { kind: 'Deployment', groups: ['a', SPOT, 'b'], spec: PINNING, inFleet: true },
  'pinned-job': { kind: 'Job', groups: [SPOT, 'b', 'c'], spec: PINNING },
  ordinals: {
    kind: 'StatefulSet',
    groups: ['b', SPOT, 'a'],
    spec: merge(PINNING, { rebalance: { strategy: 'Evict' } }),
  },
  pool: { kind: 'Job', groups: ['a', 'c', SPOT], spec: merge(PINNING, pooling({ app: 'pool' })) },
  'steered-job': { kind: 'Job', groups: ['c', 'a', 'b'], spec: STEERING },
};

export class Workload {
  replicas = 0;
  entries: Entry[] = [];
  policyKind: 'PropagationPolicy' | 'ClusterPropagationPolicy';

  constructor(
    readonly name: string,
    readonly design: Design,
    dice: Dice,
  ) {
    this.policyKind = design.inFleet ? 'ClusterPropagationPolicy' : 'PropagationPolicy';
    this.reweigh(dice);
  }

  static all(dice: Dice): Workload[] {
    return Object.entries(DESIGNS).map(([name, design]) => new Workload(name, design, dice));
  }

  get isJob(): boolean {
    return this.design.kind === 'Job';
  }

  get hasOrdinals(): boolean {
    return this.design.kind === 'StatefulSet';
  }

  get spills(): boolean {
    return this.design.spec?.placement?.whenFull === 'Spill';
  }

  /** How many of its available pods a move may cost for a while. */
  get mayLack(): number {
    return this.design.spec?.rebalance?.strategy === 'Evict' ? MOVES_AT_ONCE : 0;
  }

  /** The group of each seat. */
  get seats(): string[] {
    return walkSeats(this.entries, 0, this.replicas).map((entry) => this.entries[entry].group);
  }

  /** The pods that each entry should have. */
  get split(): number[] {
    const { seats } = this;
    return this.entries.map(({ group }) => seats.filter((owner) => owner === group).length);
  }

  /** No two weights are divisible by 2 equally often, so no seat is a tie and only one split is right. */
  reweigh(dice: Dice): void {
    const weights = dice.shuffle([dice.pick([0, 1, 3, 7]), dice.pick([2, 6]), 4]);
    this.entries = this.design.groups.map((group, index) => ({
      group,
      weight: weights[index],
      min: index === 1 ? dice.pick([0, 0, 2]) : 0,
      max: index === 0 ? dice.between(2, 4) : Infinity,
    }));
  }

  policy(kind = this.policyKind): KubeObject {
    const weights = Object.fromEntries(
      this.entries.map(({ group, weight, min, max }) => [
        group,
        { weight, minReplicas: min, maxReplicas: max < Infinity ? max : undefined },
      ]),
    );
    const spec = merge(
      selecting(this.design.kind, this.name, this.isJob ? 'batch/v1' : 'apps/v1'),
      { rebalance: { maxUnavailable: MOVES_AT_ONCE, retryAfterSeconds: 1 } },
      this.design.spec ?? {},
    );
    return (kind === 'PropagationPolicy' ? policy : clusterPolicy)(this.name, weights, spec);
  }

  manifest(): KubeObject {
    const { name, replicas, design } = this;
    if (this.isJob) return job(name, replicas, { spec: { completions: 1e6, backoffLimit: 1e6 } });
    if (this.hasOrdinals)
      return workload(design.kind, name, replicas, { spec: { podManagementPolicy: 'Parallel' } });
    const strategy = { rollingUpdate: { maxSurge: MOVES_AT_ONCE, maxUnavailable: 0 } };
    return deployment(name, replicas, merge({ spec: { strategy } }, design.more ?? {}));
  }
}
