/** Each policy's pods, counted afresh for a scrape, and the gauges that show them. */
import { MOVE_PHASES, type MovePhase } from '../api/move.js';
import type { Clock } from '../kube/clock.js';
import { reportMoves } from '../moves/move-status.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import { sum } from '../reports/counts.js';
import { PolicyReport } from '../reports/policy-report.js';
import type { UsageCounter } from '../reports/usage-counter.js';
import type { ClusterState } from '../state/cluster-state.js';
import { addTo } from '../state/counter.js';
import type { SlicedGauge } from './sliced-gauge.js';

type EntryFigure = 'desired' | 'placed' | 'below_minimum';
type PolicyFigure = 'waiting' | 'misplaced' | 'gated' | 'pinned';

export interface PolicyCounts extends Record<PolicyFigure, number> {
  policy: string;
  entries: ({ entry: string } & Record<EntryFigure, number>)[];
  /** The phase of each open move. Undefined without `rebalance`. */
  moves: MovePhase[] | undefined;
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
  const { entries, total } = report;
  return {
    policy: keyOf(policy),
    entries: entries.map(({ name, desired, placed }) => ({
      entry: name,
      desired,
      placed,
      below_minimum: lacking.get(name) ?? 0,
    })),
    ...total,
    gated,
    pinned,
    moves: policy.rebalance && reportMoves(state, policy, clock.now()).map(({ phase }) => phase),
  };
}

const byEntry = (figure: EntryFigure, help: string): SlicedGauge<PolicyCounts> => ({
  name: `pods_${figure}`,
  help,
  labelNames: ['policy', 'entry'],
  seriesOf: ({ policy, entries }) => entries.map((one) => [{ policy, entry: one.entry }, one[figure]]),
});

const byPolicy = (figure: PolicyFigure, help: string): SlicedGauge<PolicyCounts> => ({
  name: `pods_${figure}`,
  help,
  labelNames: ['policy'],
  seriesOf: (counts) => [[{ policy: counts.policy }, counts[figure]]],
});

export const POLICY_GAUGES: SlicedGauge<PolicyCounts>[] = [
  byEntry('desired', "An entry's share."),
  byEntry('placed', "Pods on an entry's nodes."),
  byEntry('below_minimum', "Pods that an entry lacks of its workloads' minimums."),
  byPolicy('waiting', 'Pods without a node.'),
  byPolicy('misplaced', 'Pods without a seat within replicas.'),
  byPolicy('gated', 'Pods that have our scheduling gate.'),
  byPolicy('pinned', 'Pods that are pinned to node groups.'),
  {
    name: 'pods_moving',
    help: 'Pods that are being moved.',
    labelNames: ['policy', 'phase'],
    seriesOf: ({ policy, moves }) =>
      moves
        ? MOVE_PHASES.map((phase) => [{ policy, phase }, sum(moves, (one) => Number(one === phase))])
        : [],
  },
];
