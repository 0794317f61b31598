import type { Counts, WorkloadStatus } from '../api/policy-status.js';
import { systemClock } from '../kube/clock.js';
import { withRelativeTimes } from '../kube/text.js';
import { keyOf, nameOf } from '../objects/resources.js';
import { describeMove, MOVING } from '../reports/move-report.js';
import type { PolicySummary } from '../reports/status-report.js';
import { totalOf } from '../reports/workload-report.js';
import { paragraphs } from './output.js';
import { type Cell, paint, table, type Terminal, wrap } from './terminal.js';

const GLYPHS = { placed: '█', vacant: '░', misplaced: '+' };
const NARROWEST_BAR = 8;
const WIDEST_BAR = 40;
const HEADINGS = ['ENTRY', 'PLACED', 'READY', 'WAITING', 'MISPLACED'];

/** One character a pod while that fits. When it does not, even one pod in trouble still shows. */
function bar({ placed, desired, misplaced }: Counts, scale: number): Cell {
  const run = (glyph: string, pods: number): string =>
    glyph.repeat(pods > 0 ? Math.max(Math.floor(pods * scale), 1) : 0);
  return [
    [run(GLYPHS.placed, placed - misplaced), 'green'],
    [run(GLYPHS.vacant, desired - (placed - misplaced)), 'yellow'],
    [run(GLYPHS.misplaced, misplaced), 'red'],
  ];
}

function drawWorkload(terminal: Terminal, workload: WorkloadStatus): string[] {
  const inside = totalOf(workload.entries);
  const strays = workload.placed - inside.placed;
  const outside = {
    name: '(outside)',
    desired: 0,
    placed: strays,
    ready: workload.ready - inside.ready,
    waiting: 0,
    misplaced: strays,
  };
  const entries = strays > 0 ? [...workload.entries, outside] : workload.entries;
  const rows = entries.map(({ name, placed, desired, ready, waiting, misplaced }): Cell[] => [
    name,
    `${placed}/${desired}`,
    ready,
    [[String(waiting), waiting > 0 ? 'yellow' : undefined]],
    [[String(misplaced), misplaced > 0 ? 'red' : undefined]],
  ]);
  const taken = (table(terminal, [HEADINGS, ...rows])[0]?.length ?? 0) + '  '.length + '   '.length;
  // Two characters are kept back for the runs that are rounded up.
  const width = Math.min(Math.max(terminal.width - taken - 2, NARROWEST_BAR), WIDEST_BAR);
  const longest = Math.max(
    ...entries.map(({ placed, desired, misplaced }) => Math.max(placed, desired + misplaced)),
  );
  const scale = Math.min(width / longest, 1);
  const lines = table(terminal, [
    HEADINGS,
    ...entries.map((entry, index) => [...(rows[index] ?? []), bar(entry, scale)]),
  ]);
  const { replicas, pinned, gated } = workload;
  const pins = pinned === undefined ? '' : `, pinned: ${pinned}, gated: ${gated}`;
  return [paint(terminal, `${nameOf(workload)}, replicas: ${replicas}${pins}`), ...lines].map(
    (line) => `  ${line}`,
  );
}

function drawPolicy(terminal: Terminal, policy: PolicySummary): string[] {
  const state = policy.balanced
    ? paint(terminal, 'Balanced', 'green')
    : paint(terminal, 'Not balanced', 'yellow');
  // The tables already show how far along each workload is.
  const problems = policy.problems
    .filter(({ reason }) => reason !== 'Progressing')
    .map(({ message }) => message);
  const { rebalancing, moves } = policy;
  // The moves are counted afresh, and so say it better.
  if (rebalancing && policy.misplaced > 0 && (moves.length === 0 || rebalancing.reason !== MOVING))
    problems.push(`rebalancing ${rebalancing.message}`);
  const told = (message: string): string => withRelativeTimes(message, systemClock.now());
  return [
    `${paint(terminal, `Policy ${keyOf(policy)}`, 'bold')}: ${state}`,
    ...paragraphs(policy.workloads.map((workload) => drawWorkload(terminal, workload))),
    ...problems.flatMap((message) => wrap(terminal, '  ! ', told(message), 'yellow')),
    ...moves.flatMap((move) => wrap(terminal, '  > ', told(`${move.workload}: ${describeMove(move)}`))),
  ];
}

export function drawStatus(
  terminal: Terminal,
  { policies }: { policies: readonly PolicySummary[] },
): string[] {
  if (policies.length === 0) return ['No policies found.'];
  const legend = Object.entries(GLYPHS).map(([meaning, glyph]) => `${glyph} ${meaning}`);
  return paragraphs([
    ...policies.map((policy) => drawPolicy(terminal, policy)),
    [paint(terminal, legend.join('   '), 'dim')],
  ]);
}
