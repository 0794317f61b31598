/** A control plane with kube-apportion, an autoscaler and one Deployment, and what the story does to it. */
import { SEAT } from '../../src/api/annotations.js';
import { Autoscaler } from '../../test/support/autoscaler.js';
import { ControlPlane } from '../../test/support/control-plane.js';
import type { Kubelet } from '../../test/support/kubelet.js';
import { deployment, merge, node, nodeGroup, PINNING, policy, spill } from '../../test/support/objects.js';
import { removeNodes } from '../../test/support/reclaim.js';
import { until } from '../../test/support/until.js';
import { serveWithWebhook } from '../../test/support/webhook-install.js';

// Long enough to be seen. A real node takes a minute or so.
const BOOT_MS = 2000;
const PODS_PER_NODE = 4;
const SPOT_POOL = node('spot', 'spot', PODS_PER_NODE);
const ON_DEMAND_POOL = node('on-demand', 'on-demand', PODS_PER_NODE);
const POLICY = policy(
  'web',
  { spot: 7, 'on-demand': { weight: 3, minReplicas: 2 } },
  merge(PINNING, spill(300), { rebalance: { maxUnavailable: 2, retryAfterSeconds: 5 } }),
);

export class DemoCluster {
  private readonly autoscaler: Autoscaler;

  private constructor(
    private readonly plane: ControlPlane,
    private readonly kubelet: Kubelet,
  ) {
    this.autoscaler = new Autoscaler(plane, [SPOT_POOL, ON_DEMAND_POOL], {
      source: 'karpenter',
      bootMs: BOOT_MS,
    });
  }

  /** It has no nodes and no pods yet, and lasts until this process exits. */
  static async start(): Promise<DemoCluster> {
    const plane = await ControlPlane.start();
    await plane.api.createAll([nodeGroup('spot'), nodeGroup('on-demand'), POLICY, deployment('web', 0)]);
    const [kubelet] = await Promise.all([
      plane.startWorkloads(),
      plane.startScheduler({ extender: null }),
      serveWithWebhook(plane),
    ]);
    return new DemoCluster(plane, kubelet);
  }

  get kubeconfig(): string {
    return this.plane.kubeconfig;
  }

  async scale(replicas: number): Promise<void> {
    // A scale-down can outrun the deletion costs, which are rewritten just after a move.
    await until('the deletion costs', () => this.isSeated());
    await this.plane.api.patch('Deployment', 'web', { spec: { replicas } });
  }

  /** Takes away every spot node with its pods, and lets the autoscaler add none. */
  loseSpot(): Promise<void> {
    this.autoscaler.dry.add('spot');
    return removeNodes(this.plane.api, this.kubelet, 'spot');
  }

  restoreSpot(): void {
    this.autoscaler.dry.clear();
  }

  /** Whether the n pods have the first n seats. */
  private isSeated(): boolean {
    const seats = this.kubelet.podsOf('web').map(({ metadata }) => Number(metadata?.annotations?.[SEAT]));
    return seats.every((_, index) => seats.includes(index + 1));
  }
}
