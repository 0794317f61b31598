/** How long workloads are short of pods while spot is dry, with the README's policy and with none, and their return. */
import type { V1Pod } from '@kubernetes/client-node';
import { plural } from '../src/kube/text.js';
import { Autoscaler } from '../test/support/autoscaler.js';
import { ControlPlane } from '../test/support/control-plane.js';
import { isReady, type Kubelet } from '../test/support/kubelet.js';
import {
  clusterPolicy,
  deployment,
  type Json,
  merge,
  node,
  nodeGroup,
  PINNING,
  policy,
  spill,
} from '../test/support/objects.js';
import { removeNodes } from '../test/support/reclaim.js';
import { inParallel, until } from '../test/support/until.js';
import { serveWithWebhook } from '../test/support/webhook-install.js';
import { milliseconds, printDifference, printFigure, printHeading } from './figures.js';
import { PATIENCE_MS } from './stage.js';

const ROUNDS = 3;
const REPLICAS = 10;
const WEIGHTS = { spot: 7, 'on-demand': { weight: 3, minReplicas: 2 } };
// The README's, but for the time between probes, which only delays the return.
const SPEC = merge(PINNING, spill(300), { rebalance: { maxUnavailable: 1, retryAfterSeconds: 20 } });
const STEPS = ['a reclaim', 'a rollout', 'a scale-up'];
// Karpenter's batch window, and the time in which its test provider gives a node.
const AUTOSCALER = { source: 'karpenter', scanMs: 1000, bootMs: 3000 } as const;

interface Fleet {
  workloads: number;
  podsPerNode: number;
  atMost: number;
}

const FLEETS: Fleet[] = [
  { workloads: 1, podsPerNode: 4, atMost: 10 },
  { workloads: 100, podsPerNode: 64, atMost: 5 },
];

/** One cluster, which starts without nodes. */
class Run {
  private readonly names: string[];
  private readonly autoscaler: Autoscaler;

  constructor(
    private readonly plane: ControlPlane,
    private readonly kubelet: Kubelet,
    { workloads, podsPerNode }: Fleet,
  ) {
    this.names = Array.from({ length: workloads }, (_, index) => `app-${index}`);
    const pools = ['spot', 'on-demand'].map((group) => node(group, group, podsPerNode));
    this.autoscaler = new Autoscaler(plane, pools, { ...AUTOSCALER, pods: () => [...kubelet.pods.values()] });
  }

  /** The seconds of each step, until the last workload is whole. */
  async drought(): Promise<number[]> {
    const { api } = this.plane;
    await api.createAll(this.names.map((name) => deployment(name, REPLICAS)));
    await this.untilWhole(REPLICAS);
    this.autoscaler.dry.add('spot');
    const steps = [
      () => removeNodes(api, this.kubelet, 'spot').then(() => this.untilWhole(REPLICAS)),
      () => this.edit({ template: { metadata: { labels: { version: '2' } } } }, REPLICAS, '2'),
      () => this.edit({ replicas: 2 * REPLICAS }, 2 * REPLICAS, '2'),
    ];
    const seconds = [];
    for (const step of steps) seconds.push((await milliseconds(step)) / 1000);
    return seconds;
  }

  /** Returns its seconds, and the most pods that a workload lacked meanwhile. */
  async comeBack(): Promise<[seconds: number, lost: number]> {
    await this.edit({ replicas: REPLICAS }, REPLICAS, '2');
    let fewest = REPLICAS;
    this.kubelet.observers.add((pod) => {
      const app = pod.metadata?.labels?.app;
      if (app && !isReady(pod)) fewest = Math.min(fewest, this.kubelet.podsOf(app).filter(isReady).length);
    });
    this.autoscaler.dry.clear();
    const isOnSpot = ({ spec }: V1Pod): boolean | undefined => spec?.nodeName?.startsWith('spot');
    const isBack = (): boolean =>
      this.isWhole(REPLICAS) &&
      this.names.every((name) => this.kubelet.podsOf(name).filter(isOnSpot).length === 7);
    return [(await milliseconds(() => until('7/3', isBack, PATIENCE_MS))) / 1000, REPLICAS - fewest];
  }

  stop(): Promise<void> {
    return this.autoscaler.stop();
  }

  private async edit(spec: Json, replicas: number, version: string): Promise<void> {
    await inParallel(this.names, (name) => this.plane.api.patch('Deployment', name, { spec }));
    await this.untilWhole(replicas, version);
  }

  private isWhole(replicas: number, version?: string): boolean {
    const pods = [...this.kubelet.pods.values()].filter(({ metadata }) => metadata?.labels?.app);
    return (
      pods.length === replicas * this.names.length &&
      pods.every((pod) => isReady(pod) && (!version || pod.metadata?.labels?.version === version))
    );
  }

  private untilWhole(replicas: number, version?: string): Promise<unknown> {
    return until('every pod to be ready', () => this.isWhole(replicas, version), PATIENCE_MS);
  }
}

/** The baseline's cluster has no kube-apportion at all. */
async function inCluster<T>(fleet: Fleet, isOurs: boolean, measure: (run: Run) => Promise<T>): Promise<T> {
  const plane = await ControlPlane.start();
  const kubelet = await plane.startWorkloads();
  await plane.startScheduler({ extender: null, config: { clientConnection: { qps: 500, burst: 1000 } } });
  const ours = fleet.workloads > 1 ? clusterPolicy('all', WEIGHTS, SPEC) : policy('app-0', WEIGHTS, SPEC);
  if (isOurs) await plane.api.createAll([nodeGroup('spot'), nodeGroup('on-demand'), ours]);
  const served = isOurs ? await serveWithWebhook(plane) : undefined;
  const run = new Run(plane, kubelet, fleet);
  const result = await measure(run);
  await Promise.all([run.stop(), served?.process.stop()]);
  await plane.stop();
  return result;
}

export async function benchDrought(): Promise<void> {
  for (const fleet of FLEETS) {
    const [ours, baseline]: [number[][], number[][]] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      baseline.push(await inCluster(fleet, false, (run) => run.drought()));
      ours.push(
        await inCluster(fleet, true, async (run) => [...(await run.drought()), ...(await run.comeBack())]),
      );
    }
    const column = (rows: number[][], index: number): number[] => rows.map((row) => row[index] ?? NaN);
    printHeading(
      `A drought, with ${plural(fleet.workloads, 'workload')} of ${REPLICAS} pods each`,
      'Difference',
    );
    for (const [index, step] of STEPS.entries())
      printDifference(`Whole after ${step}`, 's', column(ours, index), column(baseline, index), fleet);
    printFigure('Back at 7/3', 's', column(ours, STEPS.length));
    printFigure(
      'The most pods that a workload lacked on its way back',
      '',
      [Math.max(...column(ours, STEPS.length + 1))],
      { atMost: 0 },
    );
  }
}
