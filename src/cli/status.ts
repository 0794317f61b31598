import { watchInto } from '../sources/watches.js';
import { TABLE_NAMES } from '../objects/resources.js';
import { pause } from '../kube/backoff.js';
import { type PolicySummary, summarisePolicy } from '../reports/status-report.js';
import { inScope, loadScene, named, type Scene } from './load.js';
import type { ReadOptions } from './options.js';
import { render } from './output.js';
import { shutdownSignal } from './shutdown.js';
import { drawStatus } from './status-table.js';

export interface StatusOptions extends ReadOptions {
  watch?: true;
  check?: true;
}

const REDRAW_MS = 250;
const CLEAR_SCREEN = '\x1b[H\x1b[2J';

async function watch(
  { view, live, namespace }: Scene,
  format: StatusOptions['output'],
  draw: () => string,
): Promise<void> {
  if (!live) return;
  const { pino } = await import('pino');
  const signal = shutdownSignal();
  let changed = true;
  for (const source of [view.stateChanges, ...live.tables.map((table) => view[table].changes)])
    source.add(() => (changed = true));
  watchInto(view, { ...live, namespace, signal, log: pino({ level: 'warn', base: null }, process.stderr) });
  const separator = { table: process.stdout.isTTY ? CLEAR_SCREEN : '\n', yaml: '---\n', json: '' }[format];
  for (let shown = ''; !signal.aborted; await pause(REDRAW_MS, signal)) {
    if (!changed) continue;
    changed = false;
    const stale =
      view.state === 'behind' && format === 'table' ? 'Out of touch with the cluster; retrying.\n' : '';
    const picture = draw() + stale;
    if (picture !== shown) process.stdout.write(separator + (shown = picture));
  }
}

export async function status(name: string | undefined, options: StatusOptions): Promise<void> {
  const scene = await loadScene(
    options,
    TABLE_NAMES.filter((table) => table !== 'claims' && table !== 'volumes'),
  );
  const { view, namespace } = scene;
  const wanted = name && named(inScope(view.policies.values(), namespace), name, 'policy', namespace)[0].name;
  const summarise = (): PolicySummary[] =>
    inScope(view.policies.values(), namespace)
      .filter((policy) => !wanted || policy.name === wanted)
      .map((policy) => summarisePolicy(view, policy, options.schedulerName));
  if (options.watch)
    return watch(scene, options.output, () => render(options.output, { policies: summarise() }, drawStatus));

  const policies = summarise();
  const isTroubled = ({ waiting, misplaced, problems }: PolicySummary): boolean =>
    waiting + misplaced > 0 || problems.some(({ condition }) => condition === 'Valid');
  if (options.check && policies.some(isTroubled)) process.exitCode = 1;
  process.stdout.write(render(options.output, { policies }, drawStatus));
}
