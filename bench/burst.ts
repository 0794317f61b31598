/** One app on a real control plane, scaled up from nothing again and again. */
import type { V1Pod } from '@kubernetes/client-node';
import type { Api } from '../test/support/api.js';
import { isReady, type Kubelet } from '../test/support/kubelet.js';
import { until, untilEqual } from '../test/support/until.js';
import { PATIENCE_MS } from './stage.js';
import { GROUPS } from './synthetic-objects.js';

export class Burst {
  constructor(
    private readonly api: Api,
    private readonly kubelet: Kubelet,
    private readonly app: string,
    /** They share the replicas equally. */
    private readonly deployments = [app],
  ) {}

  /** Resolves as the watch shows the last bind. */
  async scaleUp(replicas: number): Promise<void> {
    const bound = new Set<unknown>();
    let observer: (pod: V1Pod) => void = () => undefined;
    const lastBind = new Promise<void>((resolve) => {
      observer = ({ metadata, spec }) => {
        if (spec?.nodeName && metadata?.labels?.app === this.app && bound.add(metadata.uid).size === replicas)
          resolve();
      };
    });
    this.kubelet.observers.add(observer);
    await this.scale(replicas);
    await Promise.race([lastBind, until('every bind', () => bound.size >= replicas, PATIENCE_MS)]);
    this.kubelet.observers.delete(observer);
  }

  /** A timing of the wrong split would mean nothing. */
  async checkSplit(replicas: number): Promise<void> {
    const pods = (): V1Pod[] => this.kubelet.podsOf(this.app);
    await untilEqual('ready pods', () => pods().filter(isReady).length, replicas, PATIENCE_MS);
    const split = GROUPS.map(
      (group) => pods().filter(({ spec }) => spec?.nodeName?.startsWith(group)).length,
    );
    if (split.some((count) => count !== replicas / GROUPS.length))
      throw new Error(`${this.app} ended at ${split.join('/')}`);
  }

  async scaleToZero(): Promise<void> {
    await this.scale(0);
    await untilEqual('pods', () => this.kubelet.podsOf(this.app).length, 0, PATIENCE_MS);
  }

  private async scale(total: number): Promise<void> {
    const spec = { replicas: total / this.deployments.length };
    await Promise.all(this.deployments.map((name) => this.api.patch('Deployment', name, { spec })));
  }
}
