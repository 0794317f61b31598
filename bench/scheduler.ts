/** Pods a second from the scale call to the last bind: pinned, by the extender, and by a baseline for each. */
import { ControlPlane } from '../test/support/control-plane.js';
import { isReady, type Kubelet } from '../test/support/kubelet.js';
import {
  deployment,
  labelled,
  merge,
  node,
  nodeGroup,
  PINNING,
  pod,
  policy,
  spreading,
  template,
} from '../test/support/objects.js';
import type { Served } from '../test/support/processes.js';
import { untilEqual } from '../test/support/until.js';
import { serveWithWebhook } from '../test/support/webhook-install.js';
import { Burst } from './burst.js';
import { milliseconds, printFigure, printHeading, printRatio } from './figures.js';
import { cpuMs, PATIENCE_MS, serveAsCharted, settledPodWrites, startScript } from './stage.js';
import { EQUAL_WEIGHTS, groupOfNode, GROUPS, nodeName, times } from './synthetic-objects.js';

const ROUNDS = 5;
const REPLICAS = 400;

/** A way to place the Deployment of its name. */
interface Way {
  /** Whether its scheduler calls the server as an extender. */
  isExtender: boolean;
  /** Several, where one would not do. */
  deployments?: string[];
  start?: (plane: ControlPlane) => Promise<Served>;
}

const WAYS = {
  spread: { isExtender: false },
  selector: { isExtender: false, deployments: GROUPS.map((group) => `selector-${group}`) },
  pinned: { isExtender: false, start: serveWithWebhook },
  idle: { isExtender: true, start: () => startScript('baseline-server') },
  extender: { isExtender: true, start: (plane) => serveAsCharted(['--kubeconfig', plane.kubeconfig]) },
} satisfies Record<string, Way>;

type WayName = keyof typeof WAYS;

const PROGRAMS = ['the API server', 'the controller manager', 'the scheduler', 'the extender or webhook'];

interface Turn {
  podsPerSecond: number;
  /** For each of PROGRAMS. */
  cpuMsPerPod: number[];
  writesPerPod: number;
}

async function startCluster(nodes: number, runningPods: number): Promise<[ControlPlane, Kubelet]> {
  const plane = await ControlPlane.start();
  await plane.api.createAll([
    ...GROUPS.map((group) => nodeGroup(group)),
    policy('pinned', EQUAL_WEIGHTS, PINNING),
    policy('extender', EQUAL_WEIGHTS),
    deployment('spread', 0, template(spreading('spread', { topologyKey: 'group' }))),
    ...GROUPS.map((group) => {
      const app = { app: 'selector', group };
      const pods = merge(labelled(app), { spec: { nodeSelector: { group } } });
      return deployment(
        `selector-${group}`,
        0,
        merge(template(pods), { spec: { selector: { matchLabels: app } } }),
      );
    }),
    ...['pinned', 'idle', 'extender'].map((name) => deployment(name, 0)),
    ...times(nodes, (i) => node(nodeName(i), groupOfNode(i))),
    ...times(runningPods, (i) =>
      pod(`other-${i}`, {
        metadata: { labels: { app: `other-${i % 100}` } },
        spec: { nodeName: nodeName(i % nodes) },
      }),
    ),
  ]);
  const kubelet = await plane.startWorkloads();
  const running = (): number => [...kubelet.pods.values()].filter(isReady).length;
  await untilEqual('running pods', running, runningPods, PATIENCE_MS);
  return [plane, kubelet];
}

/** A way's server and scheduler run only for its own turn, so that their watches cost the other ways nothing. */
async function takeTurn(plane: ControlPlane, kubelet: Kubelet, name: WayName): Promise<Turn> {
  const { isExtender, deployments, start }: Way = WAYS[name];
  const server = await start?.(plane);
  const scheduler = await plane.startScheduler({
    extender: isExtender ? { urlPrefix: server?.url, ignorable: false } : null,
    config: {
      clientConnection: { qps: 5000, burst: 5000 },
      ...(!isExtender && { percentageOfNodesToScore: 0 }),
    },
  });
  const burst = new Burst(plane.api, kubelet, name, deployments);
  // A server that has run for a while has compiled its hot paths.
  await burst.scaleUp(REPLICAS);
  await burst.scaleToZero();

  const programs = [plane.apiServer, plane.controllerManager, scheduler, server?.process];
  const used = (): number[] => programs.map((program) => (program ? cpuMs(program) : 0));
  const writes = async (): Promise<number> => (server ? settledPodWrites(server) : 0);
  const [writesBefore, usedBefore] = [await writes(), used()];
  const ms = await milliseconds(() => burst.scaleUp(REPLICAS));
  const cpuMsPerPod = used().map((now, index) => (now - (usedBefore[index] ?? NaN)) / REPLICAS);
  await burst.checkSplit(REPLICAS);
  const writesPerPod = ((await writes()) - writesBefore) / REPLICAS;

  await Promise.all([scheduler.stop(), server?.process.stop()]);
  for (const kind of ['Mutating', 'Validating']) await plane.api.delete(`${kind}WebhookConfiguration`);
  await burst.scaleToZero();
  return { podsPerSecond: (REPLICAS * 1000) / ms, cpuMsPerPod, writesPerPod };
}

/** Compares the first way with each of the others, and expects at least these ratios. */
async function benchCluster(
  nodes: number,
  pods: number,
  ours: WayName,
  baselines: Partial<Record<WayName, number | null>>,
): Promise<void> {
  const [plane, kubelet] = await startCluster(nodes, pods);
  const names = [ours, ...(Object.keys(baselines) as WayName[])];
  const turns = new Map(names.map((name): [WayName, Turn[]] => [name, []]));
  for (let round = 0; round < ROUNDS; round++)
    for (const name of round % 2 ? names.toReversed() : names)
      turns.get(name)?.push(await takeTurn(plane, kubelet, name));
  await plane.stop();

  printHeading(`Scheduling at ${nodes} nodes and ${pods} running pods`);
  const figures = (name: WayName, read: (turn: Turn) => number | undefined): number[] =>
    turns.get(name)?.map((turn) => read(turn) ?? NaN) ?? [];
  const speeds = (name: WayName): number[] => figures(name, ({ podsPerSecond }) => podsPerSecond);
  for (const name of names.slice(1)) {
    const atLeast = baselines[name];
    printRatio(
      `${ours} against ${name}`,
      'pods/s',
      speeds(ours),
      speeds(name),
      atLeast ? { atLeast } : undefined,
    );
  }
  printFigure(
    'Writes for each pod',
    '',
    figures(ours, ({ writesPerPod }) => writesPerPod),
    { atMost: 1 },
  );
  for (const name of names) {
    for (const [index, program] of PROGRAMS.entries()) {
      const cpu = figures(name, ({ cpuMsPerPod }) => cpuMsPerPod[index]);
      if (cpu.some(Boolean)) printFigure(`${name}: CPU for a pod in ${program}`, 'ms', cpu);
    }
  }
}

export async function benchScheduler(): Promise<void> {
  await benchCluster(1000, 10_000, 'pinned', { spread: 0.9 });
  await benchCluster(5000, 0, 'pinned', { spread: 0.75, selector: null });
}

export async function benchExtender(): Promise<void> {
  await benchCluster(1000, 10_000, 'extender', { idle: 0.85 });
  await benchCluster(5000, 0, 'extender', { idle: 0.85 });
}
