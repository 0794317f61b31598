/** Many one-pod workloads go back to spot nodes that have room: by moves, and by a rollout of each. */
import { ControlPlane } from '../test/support/control-plane.js';
import { isReady } from '../test/support/kubelet.js';
import {
  clusterPolicy,
  deployment,
  merge,
  node,
  nodeGroup,
  PINNING,
  spill,
  template,
} from '../test/support/objects.js';
import { inParallel, untilEqual } from '../test/support/until.js';
import { serveWithWebhook } from '../test/support/webhook-install.js';
import { milliseconds, printFigure, printHeading, printRatio } from './figures.js';
import { cpuMs, PATIENCE_MS } from './stage.js';
import { times } from './synthetic-objects.js';

const PODS_PER_NODE = 20;
const SPEC = merge(PINNING, spill(300), { rebalance: { maxConcurrent: 50 } });

async function benchWorkloads(workloads: number): Promise<void> {
  const plane = await ControlPlane.start();
  const { api } = plane;
  const kubelet = await plane.startWorkloads();
  await plane.startScheduler({ extender: null, config: { clientConnection: { qps: 500, burst: 1000 } } });
  const names = times(workloads, (i) => `app-${i}`);
  const addNodes = (group: string): Promise<unknown> =>
    api.createAll([
      nodeGroup(group),
      ...times(workloads / PODS_PER_NODE + 1, (i) => node(`${group}-${i}`, group, PODS_PER_NODE)),
    ]);
  const allAreIn = (group: string): Promise<unknown> => {
    const count = (): number[] => {
      const pods = [...kubelet.pods.values()];
      return [
        pods.length,
        pods.filter((pod) => isReady(pod) && pod.spec?.nodeName?.startsWith(group)).length,
      ];
    };
    return untilEqual(`pods, and those in ${group}`, count, [workloads, workloads], 2 * PATIENCE_MS);
  };
  const secondsTo = async (group: string, start: () => Promise<unknown>): Promise<number> =>
    (await milliseconds(() => start().then(() => allAreIn(group)))) / 1000;

  await addNodes('on-demand');
  await api.createAll(names.map((name) => deployment(name, 1)));
  await allAreIn('on-demand');
  await addNodes('spot');

  const served = await serveWithWebhook(plane);
  const usedBefore = cpuMs(served.process);
  const policy = clusterPolicy('all', { spot: 1, 'on-demand': 0 }, SPEC);
  const ours = await secondsTo('spot', () => api.createAll([policy]));
  const used = cpuMs(served.process) - usedBefore;
  await served.process.stop();
  for (const kind of ['Mutating', 'Validating']) await api.delete(`${kind}WebhookConfiguration`);

  const back = template({ spec: { nodeSelector: { group: 'on-demand' } } });
  const rollouts = await secondsTo('on-demand', () =>
    inParallel(names, (name) => api.patch('Deployment', name, back)),
  );
  await plane.stop();
  printRatio(`${workloads} workloads, against a rollout of each`, 's', [ours], [rollouts]);
  printFigure(`Our CPU time for each of ${workloads} moves`, 'ms', [used / workloads]);
}

export async function benchReturn(): Promise<void> {
  printHeading('A return to spot');
  for (const workloads of [200, 2000]) await benchWorkloads(workloads);
}
