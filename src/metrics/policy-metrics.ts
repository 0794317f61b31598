/** Each policy's pods, counted afresh for a scrape, and the gauges that show them. */
import { MOVE_PHASES, type MovePhase } from '../api/move.js';
import type { Counts, EntryStatus } from '../api/policy-status.js';
import type { Clock } from '../kube/clock.js';
import { reportMoves } from '../moves/move-status.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import { sum } from '../reports/counts.js';
import { PolicyReport } from '../reports/policy-report.js';
import type { UsageCounter } from '../reports/usage-counter.js';
import type { ClusterState } from '../state/cluster-state.js';
import { addTo } from '../state/counter.js';
import type { Table } from './table.js';

export interface PolicyCounts extends Counts {
  policy: string;
  gated: number;
  pinned: number;
  entries: (EntryStatus & { policy: string; belowMinimum: number })[];
  /** The open moves in each phase. Empty without `rebalance`. */
  phases: { policy: string; phase: MovePhase; pods: number }[];
}

/** Also adds the policy's workloads to `usage`. */
export async function countPolicy(
  state: ClusterState,
  clock: Clock,
  policy: PolicyRecord,
  usage: UsageCounter,
): Promise<PolicyCounts> {
  const report = new PolicyReport(state, policy);
  const lacking = new Map<string, number>();
  let [gated, pinned] = [0, 0];
  await report.countInTurns(clock, (workload) => {
    usage.addWorkload(policy, workload);
    for (const { name, placed, minimum } of workload.belowMinimum) addTo(lacking, name, minimum - placed);
    gated += workload.status.gated ?? 0;
    pinned += workload.status.pinned ?? 0;
  });
  const key = keyOf(policy);
  const entries = report.entries.map((one) => ({
    policy: key,
    belowMinimum: lacking.get(one.name) ?? 0,
    ...one,
  }));
  const moves = policy.rebalance && reportMoves(state, policy, clock.now());
  const phases = moves
    ? MOVE_PHASES.map((phase) => ({
        policy: key,
        phase,
        pods: sum(moves, (one) => Number(one.phase === phase)),
      }))
    : [];
  return { policy: key, gated, pinned, entries, phases, ...report.total };
}

export const ENTRY_TABLE: Table<PolicyCounts['entries'][number]> = {
  labelsOf: ({ policy, name }) => ({ policy, entry: name }),
  metrics: [
    ['pods_desired', "An entry's share.", (row) => row.desired],
    ['pods_placed', "Pods on an entry's nodes.", (row) => row.placed],
    ['pods_below_minimum', "Pods that an entry lacks of its workloads' minimums.", (row) => row.belowMinimum],
  ],
};

export const POLICY_TABLE: Table<PolicyCounts> = {
  labelsOf: ({ policy }) => ({ policy }),
  metrics: [
    ['pods_waiting', 'Pods without a node.', (row) => row.waiting],
    ['pods_misplaced', 'Pods without a seat within replicas.', (row) => row.misplaced],
    ['pods_gated', 'Pods that have our scheduling gate.', (row) => row.gated],
    ['pods_pinned', 'Pods that are pinned to node groups.', (row) => row.pinned],
  ],
};

export const PHASE_TABLE: Table<PolicyCounts['phases'][number]> = {
  labelsOf: ({ policy, phase }) => ({ policy, phase }),
  metrics: [['pods_moving', 'Pods that are being moved.', (row) => row.pods]],
};
