/** How soon a waiting pod is bound once it may be, and how soon `plan` answers. */
import type { V1Pod } from '@kubernetes/client-node';
import { ControlPlane } from '../test/support/control-plane.js';
import { deployment, node, nodeGroup, policy, spill } from '../test/support/objects.js';
import { BIN, succeed } from '../test/support/processes.js';
import { until } from '../test/support/until.js';
import { milliseconds, printFigure, printHeading, printRatio } from './figures.js';
import { serveAsCharted } from './stage.js';

const ROUNDS = 5;
const SPILL_SECONDS = 3;

export async function benchReaction(): Promise<void> {
  const [plans, starts]: [number[], number[]] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    plans.push(await milliseconds(() => succeed(BIN, ['plan', 'examples/cluster/policy.yaml'])));
    starts.push(await milliseconds(() => succeed(process.execPath, ['--eval', '0'])));
  }
  printHeading('Reaction');
  printRatio('`plan` on a file against an empty Node.js program', 'ms', plans, starts);

  const plane = await ControlPlane.start();
  const { api } = plane;
  const kubelet = await plane.startWorkloads();
  await api.createAll([node('a-0', 'a'), nodeGroup('a')]);
  const extender = await serveAsCharted(['--kubeconfig', plane.kubeconfig]);
  await plane.startScheduler({ extender: { urlPrefix: extender.url } });
  const podOf = (app: string): V1Pod | undefined => kubelet.podsOf(app)[0];
  const bind = (app: string): Promise<unknown> => until('the bind', () => podOf(app)?.spec?.nodeName);
  const wait = async (app: string, spec = {}): Promise<V1Pod> => {
    await api.create(policy(app, { missing: 1, a: 0 }, spec));
    await until('the status', async () => (await api.get('PropagationPolicy', app)).status);
    await api.create(deployment(app, 1));
    return until('the refusal', () => (podOf(app)?.status?.conditions ? podOf(app) : undefined));
  };

  const [edits, deadlines]: [number[], number[]] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    const [edited, spilling] = [`edited-${round}`, `spilling-${round}`];
    await wait(edited);
    edits.push(
      await milliseconds(() =>
        api.patch('PropagationPolicy', edited, policy(edited, { a: 1 })).then(() => bind(edited)),
      ),
    );
    const { metadata } = await wait(spilling, spill(SPILL_SECONDS));
    await bind(spilling);
    deadlines.push(Date.now() - new Date(metadata?.creationTimestamp ?? 0).getTime() - SPILL_SECONDS * 1000);
  }
  printFigure("From a policy's edit to a waiting pod's bind", 'ms', edits, { atMost: 2000 });
  printFigure('From the spill deadline to the bind', 'ms', deadlines, { atMost: 2000 });
  await Promise.all([extender.process.stop(), plane.stop()]);
}
