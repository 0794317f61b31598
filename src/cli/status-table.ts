import type { Counts, EntryStatus, WorkloadStatus } from '../api/policy-status.js';
import { listSome, plural } from '../kube/text.js';
import { describeMove } from '../moves/move-status.js';
import { describeWorkload, isClusterPolicy } from '../objects/custom-resources.js';
import { nameOf } from '../objects/resources.js';
import { totalOf } from '../reports/counts.js';
import { isIdle, type PolicySummary, type StatusReport } from '../reports/status-report.js';
import { paragraphs } from './output.js';
import { drawLeftAlone, titleOf } from './policy-lines.js';
import { type Cell, paint, table, type Terminal, wrap } from './terminal.js';

const GLYPHS = { placed: '█', vacant: '░', misplaced: '+' };
const NARROWEST_BAR = 8;
const WIDEST_BAR = 40;
// With more entries, a workload's line would not fit, and has its total instead.
const MOST_COLUMNS = 3;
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

const troubleCells = ({ waiting, misplaced }: Counts): Cell[] => [
  [[String(waiting), waiting > 0 ? 'yellow' : undefined]],
  [[String(misplaced), misplaced > 0 ? 'red' : undefined]],
];

/** The entries of one workload, or of all those of a policy. */
function drawEntries(terminal: Terminal, workload: Counts & { entries: readonly EntryStatus[] }): string[] {
  const inside = totalOf(workload.entries);
  const podsOutside = workload.placed - inside.placed;
  const outside = {
    name: '(outside)',
    desired: 0,
    placed: podsOutside,
    ready: workload.ready - inside.ready,
    waiting: 0,
    misplaced: podsOutside,
  };
  const entries = podsOutside > 0 ? [...workload.entries, outside] : workload.entries;
  const rows = entries.map((entry): Cell[] => [
    entry.name,
    `${entry.placed}/${entry.desired}`,
    entry.ready,
    ...troubleCells(entry),
  ]);
  const taken = (table(terminal, [HEADINGS, ...rows])[0]?.length ?? 0) + '  '.length + '   '.length;
  // Two characters are kept back for the runs that are rounded up.
  const width = Math.min(Math.max(terminal.width - taken - 2, NARROWEST_BAR), WIDEST_BAR);
  const longest = Math.max(
    ...entries.map(({ placed, desired, misplaced }) => Math.max(placed, desired + misplaced)),
  );
  const scale = Math.min(width / longest, 1);
  return table(terminal, [
    HEADINGS,
    ...entries.map((entry, index) => [...(rows[index] ?? []), bar(entry, scale)]),
  ]);
}

function drawWorkload(terminal: Terminal, workload: WorkloadStatus): string[] {
  const { replicas, pinned, gated } = workload;
  const pins = pinned === undefined ? '' : `, pinned: ${pinned}, gated: ${gated}`;
  return [
    paint(terminal, `${nameOf(workload)}, replicas: ${replicas}${pins}`),
    ...drawEntries(terminal, workload),
  ];
}

/** A cluster policy has too many workloads to draw each one's bars. */
function drawFleet(terminal: Terminal, policy: PolicySummary): string[][] {
  const { entries, workloads } = policy;
  if (workloads.length === 0) return [];
  const isWide = entries.length > MOST_COLUMNS;
  const rows = workloads.map((workload): Cell[] => [
    describeWorkload(workload),
    ...(isWide ? [workload] : workload.entries).map(({ placed, desired }) => `${placed}/${desired}`),
    ...troubleCells(workload),
  ]);
  const headings = [
    'WORKLOAD',
    ...(isWide ? ['PLACED'] : entries.map(({ name }) => name)),
    'WAITING',
    'MISPLACED',
  ];
  return [drawEntries(terminal, policy), table(terminal, [headings, ...rows])];
}

/** A trouble or a move. The text begins with the name of its workload, if it is about one. */
interface Line {
  lead: '!' | '>';
  topic?: string;
  text: string;
}

function linesOf({ problems, rebalancing, moves, shortages, warnings }: PolicySummary): Line[] {
  // The tables already show how far along each workload is.
  const own = problems.filter(({ reason }) => reason !== 'Progressing');
  // The moves are counted afresh, and so say it better.
  const causes = moves.length === 0 || rebalancing?.reason !== 'Moving' ? (rebalancing?.causes ?? []) : [];
  const troubles = [...[...own, ...shortages].map(({ message }) => message), ...warnings];
  return [
    ...troubles.map((text): Line => ({ lead: '!', text })),
    ...causes.map((text): Line => ({ lead: '!', topic: 'rebalancing ', text })),
    ...moves.map((move): Line => ({ lead: '>', text: `${move.workload}: ${describeMove(move)}` })),
  ];
}

function drawLines(terminal: Terminal, indent: string, lines: readonly Line[]): string[] {
  return lines.flatMap(({ lead, topic = '', text }) =>
    wrap(terminal, `${indent}${lead} `, topic + text, lead === '!' ? 'yellow' : undefined),
  );
}

function drawHeading(terminal: Terminal, policy: PolicySummary): string {
  if (isIdle(policy)) return `${titleOf(terminal, policy)}: No workloads`;
  const state = policy.balanced
    ? paint(terminal, 'Balanced', 'green')
    : paint(terminal, 'Not balanced', 'yellow');
  return `${titleOf(terminal, policy)}: ${state}`;
}

function drawPolicy(terminal: Terminal, policy: PolicySummary): string[] {
  const tables = isClusterPolicy(policy)
    ? drawFleet(terminal, policy)
    : policy.workloads.map((workload) => drawWorkload(terminal, workload));
  return [
    drawHeading(terminal, policy),
    ...paragraphs(tables.map((lines) => lines.map((line) => `  ${line}`))),
    ...drawLeftAlone(terminal, '  - ', policy),
    ...drawLines(terminal, '  ', linesOf(policy)),
  ];
}

const isOnlyMisplaced = ({ problems }: PolicySummary, one: WorkloadStatus): boolean =>
  problems.every(({ workload, reason }) => workload !== describeWorkload(one) || reason === 'Misplaced');

/** Each workload once, with its counts and all that is wrong with it. What concerns the whole policy comes first. */
function drawProblems(terminal: Terminal, policy: PolicySummary): string[] {
  const splitOf = ({ entries }: WorkloadStatus): string =>
    listSome(entries.map(({ name, placed, desired }) => `${name} ${placed}/${desired}`));
  const blocks = new Map<string, { heading: string; lines: Line[] }>();
  for (const one of [...policy.workloads, ...policy.leftAlone]) {
    const name = describeWorkload(one);
    blocks.set(name, { heading: 'entries' in one ? `${name}: ${splitOf(one)}` : name, lines: [] });
  }
  const general: Line[] = [];
  for (const line of linesOf(policy)) {
    const [start = '', name = ''] = /^(\S+?):? /.exec(line.text) ?? [];
    const block = blocks.get(name);
    if (block) block.lines.push({ ...line, text: line.text.slice(start.length) });
    else general.push(line);
  }
  const displaced =
    policy.shortages.length > 0 ? policy.workloads.filter((one) => isOnlyMisplaced(policy, one)) : [];
  if (displaced.length > 1) {
    const names = displaced.map(describeWorkload);
    const pods = plural(totalOf(displaced).misplaced, 'pod');
    general.push({
      lead: '!',
      text: `meanwhile ${pods} of ${names.length} workloads run elsewhere: ${listSome(names)}`,
    });
    for (const name of names) blocks.delete(name);
  }
  return [
    drawHeading(terminal, policy),
    ...drawLines(terminal, '  ', general),
    ...[...blocks.values()].flatMap(({ heading, lines }) => [
      ...wrap(terminal, '  ', heading),
      ...drawLines(terminal, '    ', lines),
    ]),
  ];
}

function drawTotal(terminal: Terminal, total: StatusReport['total']): string[] {
  const { policies, workloads, placed, desired, waiting, misplaced, entries } = total;
  const shares = entries.map(
    (entry) => `${entry.name} ${entry.placed} (${Math.round((100 * entry.placed) / (placed || 1))}%)`,
  );
  const whose = `${policies} ${policies === 1 ? 'policy' : 'policies'}, ${plural(workloads, 'workload')}`;
  return [
    ...wrap(
      terminal,
      'Total: ',
      `${whose}, ${placed}/${desired} placed, ${waiting} waiting, ${misplaced} misplaced`,
      'bold',
    ),
    ...(placed > 0 ? wrap(terminal, '       ', shares.join(', ')) : []),
  ];
}

export function drawStatus(
  terminal: Terminal,
  { policies, total }: StatusReport,
  { withTotal, onlyProblems }: { withTotal: boolean; onlyProblems: boolean },
): string[] {
  if (total.policies === 0) return ['No policies found.'];
  const legend = Object.entries(GLYPHS).map(([meaning, glyph]) => `${glyph} ${meaning}`);
  return paragraphs([
    ...policies.map((policy) => (onlyProblems ? drawProblems : drawPolicy)(terminal, policy)),
    onlyProblems ? [] : [paint(terminal, legend.join('   '), 'dim')],
    policies.length > 0 ? [] : ['No problems found.'],
    withTotal ? drawTotal(terminal, total) : [],
  ]);
}
