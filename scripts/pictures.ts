/** Draws the pictures in docs/ from what the commands print, in a terminal of 80 columns, for made-up clusters. */
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readManifests } from '../src/sources/manifests.js';
import {
  balanced,
  deploymentOf,
  EXCEPTION,
  EXCEPTION_POLICY,
  FOLLOWERS,
  LEDGER,
} from '../test/support/fleet.js';
import {
  deployment,
  type KubeObject,
  merge,
  node,
  nodeGroup,
  OPTED_OUT,
  pod,
  policy,
  READY,
  spill,
} from '../test/support/objects.js';
import { BIN, ROOT, scratch, succeed } from '../test/support/processes.js';

const COLUMNS = 80;
const [CELL_WIDTH, LINE_HEIGHT, MARGIN] = [8.4, 20, 16];
const STYLES: Record<string, string> = {
  1: 'font-weight="bold"',
  2: 'fill="#8b949e"',
  31: 'fill="#ff7b72"',
  32: 'fill="#56d364"',
  33: 'fill="#e3b341"',
};

function pods(app: string, counts: Record<string, number>): KubeObject[] {
  const refused = { type: 'PodScheduled', status: 'False', reason: 'Unschedulable' };
  return Object.entries(counts).flatMap(([nodeName, length]) =>
    Array.from({ length }, (_, index) =>
      pod(`${app}-${nodeName}-${index}`, {
        metadata: { labels: { app } },
        spec: { nodeName },
        status: { conditions: [nodeName ? READY : refused] },
      }),
    ),
  );
}

const cluster = [
  ...['spot', 'on-demand', 'north', 'east'].flatMap((name) => [nodeGroup(name), node(name, name)]),
  nodeGroup('south'),
  ...[policy('api'), deployment('api', 20), ...pods('api', { spot: 14, 'on-demand': 6 })],
  ...[policy('web', undefined, spill()), deployment('web', 20), ...pods('web', { spot: 9, 'on-demand': 11 })],
  ...[
    policy('gateway', { north: 2, east: 3, south: 5 }),
    deployment('gateway', 10),
    ...pods('gateway', { north: 2, east: 3, '': 5 }),
  ],
];
const fleet = [
  ...(await readManifests([join(ROOT, 'examples/autoscaled/karpenter.yaml')])).manifests.map(
    ({ object }, dearer) =>
      merge(object as KubeObject, { spec: { cost: { cpuHour: dearer ? '0.04' : '0.012' } } }),
  ),
  ...balanced([...FOLLOWERS, EXCEPTION, LEDGER]),
  merge(deploymentOf(LEDGER), { metadata: { annotations: OPTED_OUT } }),
  EXCEPTION_POLICY,
];

/** Each word is placed by its column, so that the picture is aligned in any font. */
function drawLine(line: string, row: number): string {
  let column = 0;
  const words = `0m${line}`.split('\x1b[').flatMap((run) => {
    const [, code = '', text = ''] = /^(\d+)m(.*)/.exec(run) ?? [];
    const start = column;
    column += text.length;
    return [...text.matchAll(/\S+/g)].map(({ 0: word, index }) => {
      const escaped = word.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
      return `<tspan x="${(MARGIN + (start + index) * CELL_WIDTH).toFixed(1)}" ${STYLES[code] ?? ''}>${escaped}</tspan>`;
    });
  });
  return `<text y="${MARGIN + 14 + row * LINE_HEIGHT}">${words.join('')}</text>`;
}

async function drawPicture(
  verb: string,
  objects: readonly KubeObject[],
  ...examples: string[]
): Promise<void> {
  const folder = scratch();
  writeFileSync(join(folder, 'cluster.json'), JSON.stringify(objects));
  for (const file of examples) cpSync(join(ROOT, 'examples', file), join(folder, file));
  const command = [verb, '--from', 'cluster.json', ...examples].join(' ');
  // script(1), from util-linux, gives the command a terminal, so that it uses colour.
  const output = await succeed('script', ['-qec', `stty cols ${COLUMNS}; "$BIN" ${command}`, '/dev/null'], {
    cwd: folder,
    env: { BIN, TERM: 'xterm', NO_COLOR: undefined },
  });
  const lines = [`$ kube-apportion ${command}`, ...output.trimEnd().split('\r\n')];
  const size = `width="${COLUMNS * CELL_WIDTH + 2 * MARGIN}" height="${lines.length * LINE_HEIGHT + 2 * MARGIN}"`;
  writeFileSync(
    join(ROOT, `docs/${verb}.svg`),
    [
      `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="Menlo, DejaVu Sans Mono, monospace" font-size="14" fill="#e6edf3">`,
      `<rect ${size} rx="8" fill="#0d1117"/>`,
      ...lines.map(drawLine),
      '</svg>\n',
    ].join('\n'),
  );
}

await drawPicture('status', cluster);
await drawPicture('usage', fleet, 'fleet.yaml');
