/** Pods bound a second by the real scheduler: with us, with an extender that decides nothing, and with none. */
import { ControlPlane, type SchedulerOptions } from '../test/support/control-plane.js';
import { isReady } from '../test/support/kubelet.js';
import { deployment, type Json, node, nodeGroup, pod, policy, template } from '../test/support/objects.js';
import { until, untilEqual } from '../test/support/until.js';
import { printHeading, printRatio } from './figures.js';
import { serveAsCharted, startScript } from './stage.js';
import { EQUAL_WEIGHTS, groupOfNode, GROUPS, nodeName, times } from './synthetic-objects.js';

const ROUNDS = 3;
const REPLICAS = 500;
const PATIENCE_MS = 600_000;

async function benchCluster(
  title: string,
  nodes: number,
  runningPods: number,
  nativeTarget?: number,
): Promise<void> {
  const plane = await ControlPlane.start();
  const { api } = plane;
  await api.createAll([...GROUPS.map((group) => nodeGroup(group)), policy('ours', EQUAL_WEIGHTS)]);
  await api.createAll(times(nodes, (i) => node(nodeName(i), groupOfNode(i))));
  await api.createAll(
    times(runningPods, (i) =>
      pod(`other-${i}`, {
        metadata: { labels: { app: `other-${i % 100}` } },
        spec: { nodeName: nodeName(i % nodes) },
      }),
    ),
  );
  const kubelet = await plane.startWorkloads();
  await untilEqual(
    'running pods',
    () => [...kubelet.pods.values()].filter(isReady).length,
    runningPods,
    PATIENCE_MS,
  );
  const nothing = await startScript('baseline-server');

  /** The pods exist before the scheduler starts, and the clock runs from the first bind to the last. */
  async function podsPerSecond(
    app: string,
    { extender, config }: SchedulerOptions,
    more?: Json,
  ): Promise<number> {
    await api.create(deployment(app, REPLICAS, more));
    await untilEqual('pods', () => kubelet.podsOf(app).length, REPLICAS, PATIENCE_MS);
    const binds = new Map<unknown, number>();
    kubelet.observers.add(({ metadata, spec }) => {
      if (spec?.nodeName && metadata?.labels?.app === app && !binds.has(metadata.uid))
        binds.set(metadata.uid, performance.now());
    });
    const scheduler = await plane.startScheduler({
      extender,
      config: { ...config, clientConnection: { qps: 5000, burst: 5000 } },
    });
    await until('every bind', () => binds.size === REPLICAS, PATIENCE_MS);
    await scheduler.stop();
    kubelet.observers.clear();
    const split = GROUPS.map(
      (group) => kubelet.podsOf(app).filter(({ spec }) => spec?.nodeName?.startsWith(group)).length,
    );
    if (split.some((count) => count !== REPLICAS / GROUPS.length))
      throw new Error(`${app} ended at ${split.join('/')}`);
    await api.delete('Deployment', app);
    await untilEqual('pods', () => kubelet.podsOf(app).length, 0, PATIENCE_MS);
    const moments = [...binds.values()];
    return ((REPLICAS - 1) * 1000) / (Math.max(...moments) - Math.min(...moments));
  }

  const constraint = {
    maxSkew: 1,
    topologyKey: 'group',
    whenUnsatisfiable: 'DoNotSchedule',
    labelSelector: { matchLabels: { app: 'native' } },
  };
  const [ours, idle, native]: [number[], number[], number[]] = [[], [], []];
  for (let round = 0; round < ROUNDS; round++) {
    // It runs only for its own turn, so that its watches cost the baselines nothing.
    const extender = await serveAsCharted(['--kubeconfig', plane.kubeconfig]);
    ours.push(await podsPerSecond('ours', { extender: { urlPrefix: extender.url, ignorable: false } }));
    await extender.process.stop();
    idle.push(await podsPerSecond('idle', { extender: { urlPrefix: nothing.url, ignorable: false } }));
    const spread = template({ spec: { topologySpreadConstraints: [constraint] } });
    native.push(
      await podsPerSecond('native', { extender: null, config: { percentageOfNodesToScore: 0 } }, spread),
    );
  }
  printRatio(`${title}, against the do-nothing extender`, 'pods/s', ours, idle, { atLeast: 0.9 });
  printRatio(
    `${title}, against topology spread`,
    'pods/s',
    ours,
    native,
    nativeTarget ? { atLeast: nativeTarget } : undefined,
  );
  await Promise.all([nothing.process.stop(), plane.stop()]);
}

export async function benchScheduler(): Promise<void> {
  printHeading('Scheduling');
  await benchCluster('1,000 nodes and 10,000 running pods', 1000, 10_000, 1);
  await benchCluster('5,000 nodes', 5000, 0);
}
