import { systemClock } from '../kube/clock.js';
import { SetupError } from '../kube/errors.js';
import { listSome } from '../kube/text.js';
import { describeMove } from '../moves/move-status.js';
import { keyOf } from '../objects/resources.js';
import { explainPod, type Explanation } from '../reports/explanation.js';
import { MissingRights } from '../sources/access.js';
import { explainAlone } from './explain-alone.js';
import { whyLeaderless } from './leadership.js';
import { listWithProgress, loadSnapshot, type Snapshot } from './load.js';
import { inScope, named } from './lookup.js';
import type { ReadOptions } from './options.js';
import { paragraphs, render } from './output.js';
import { type Colour, table, type Terminal, wrap } from './terminal.js';

const COLOURS: Partial<Record<Explanation['state'], Colour>> = {
  Placed: 'green',
  Waiting: 'yellow',
  Misplaced: 'red',
};

function drawEntries(terminal: Terminal, { entries }: Explanation): string[] {
  if (entries.length === 0) return [];
  const rows = entries.map(({ name, placed, desired }) => [name, `${placed}/${desired}`, '.']);
  // The verdict is laid out apart from the other columns, so that a long one can wrap.
  const leads = table(terminal, [['ENTRY', 'PLACED', '.'], ...rows]).map((line) => line.slice(0, -1));
  return ['VERDICT', ...entries.map(({ verdict }) => verdict)].flatMap((text, row) =>
    wrap(terminal, leads[row] ?? '', text),
  );
}

function draw(terminal: Terminal, explanation: Explanation): string[] {
  const { node, entry, policy, outranked, state, move } = explanation;
  const chain = {
    Pod: keyOf(explanation),
    Node: node ? `${node}${entry ? ` (${entry})` : ''}` : '<none>',
    Pin: explanation.gated ? '<gated>' : explanation.pin?.join(', '),
    Containers: explanation.containersOf && `as in ${explanation.containersOf}`,
    Scheduler: explanation.schedulerName,
    Revision: explanation.revision,
    Workload: explanation.workload ?? '<none>',
    Policy:
      (policy ?? (state === 'Unknown' ? '<unread>' : '<none>')) +
      (outranked.length > 0 ? `, which takes precedence over ${listSome(outranked)}` : ''),
    Replicas: explanation.replicas?.toString(),
    Refusal: explanation.schedulerMessage,
    Move: move && describeMove(move),
  };
  return paragraphs([
    Object.entries(chain).flatMap(([label, text]) =>
      text ? wrap(terminal, `${label}:`.padEnd(12), text) : [],
    ),
    drawEntries(terminal, explanation),
    explanation.shortages.flatMap(({ message }) => wrap(terminal, '! ', message, 'yellow')),
    [
      ...wrap(terminal, `${state}: `, explanation.summary, COLOURS[state] ?? 'bold'),
      ...explanation.advice.flatMap((advice) => wrap(terminal, '  - ', advice)),
    ],
  ]);
}

/** Room on a node depends on the pods of every namespace. Returns whether they could be read. */
async function loadOtherNamespaces({ state, live, namespace }: Snapshot): Promise<boolean> {
  if (!live || namespace === undefined) return true;
  try {
    await listWithProgress([state.pods], live.client);
    return true;
  } catch (error) {
    if (error instanceof SetupError) return false;
    throw error;
  }
}

export async function showExplanation(
  snapshot: Snapshot,
  name: string,
  options: ReadOptions,
  now: number,
): Promise<string> {
  const { state, namespace } = snapshot;
  const pods = named(inScope(state.pods.values(), namespace), name, 'running or pending pod', namespace);
  if (pods.length > 1) throw new SetupError(`choose one of ${listSome(pods.map(keyOf))} with --namespace`);
  const [pod] = pods;
  const knowsRoom = Boolean(pod.node) || (await loadOtherNamespaces(snapshot));
  const explanation = explainPod(state, pod, now, options.schedulerName, options.output === 'table');
  if (!knowsRoom && explanation.entries.length > 0) {
    explanation.advice.unshift(
      "Other namespaces' pods could not be read, so nodes may be fuller than they seem here.",
    );
  }
  const leaderless = explanation.state === 'Placed' ? undefined : await whyLeaderless(snapshot, now);
  if (leaderless) explanation.advice.unshift(`At present ${leaderless}`);
  return render(options.output, explanation, draw);
}

export async function explain(name: string, options: ReadOptions): Promise<void> {
  const output = await loadSnapshot(options).then(
    (snapshot) => showExplanation(snapshot, name, options, systemClock.now()),
    async (error: unknown) => {
      const explanation = error instanceof MissingRights && (await explainAlone(error.client, name, options));
      if (!explanation) throw error;
      return render(options.output, explanation, draw);
    },
  );
  process.stdout.write(output);
}
