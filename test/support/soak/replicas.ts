/** Two replicas with an election. Either may lead or answer the webhook, and the scheduler calls the first. */
import type { PinningCluster } from '../pinning-cluster.js';
import { metric, type Served } from '../processes.js';
import { until } from '../until.js';

export const EXTENDER = 0;

export class Replicas {
  private readonly served: (Served & { webhookPort: number })[] = [];
  /** Resolves when both run. */
  started: Promise<void>;

  constructor(private readonly cluster: PinningCluster) {
    this.started = this.start(1).then(() => this.start(EXTENDER));
  }

  async leader(): Promise<number> {
    await this.started;
    const leads = () => Promise.all(this.served.map(({ url }) => metric(url, 'leader')));
    const { index } = await until('one leader', async () => {
      const all = await leads();
      return all[0] !== all[1] && { index: all.indexOf(1) };
    });
    return index;
  }

  /** Sends SIGKILL, and starts another in its place without waiting for that. */
  async kill(index: number): Promise<void> {
    await this.started;
    await this.served[index].process.stop();
    this.started = this.start(index);
  }

  /** As a rolling upgrade does: the replica stops while the other answers, and then its successor starts. */
  async replace(index: number): Promise<void> {
    await this.started;
    const { balancer } = this.cluster;
    balancer.endpoints = balancer.endpoints.filter((port) => port !== this.served[index].webhookPort);
    await this.served[index].process.stop('SIGTERM');
    this.started = this.start(index, 'startStandby');
  }

  private async start(index: number, how: 'startReplica' | 'startStandby' = 'startReplica'): Promise<void> {
    const { cluster } = this;
    const served = (this.served[index] = await cluster[how](
      `--port=${index === EXTENDER ? cluster.port : 0}`,
    ));
    await until('the replica to be ready', async () => (await fetch(`${served.url}/readyz`)).ok);
  }
}
