/** One test's corner of a real control plane, with the product and a scheduler as processes. */
import type { Test } from 'tap';
import { ControlPlane } from './control-plane.js';
import type { Kubelet } from './kubelet.js';
import { type Json, merge } from './objects.js';
import { cli, freePort, type Process, scrape, serve, type Served } from './processes.js';
import { Proxy } from './proxy.js';
import { type ClusterOptions, TestCluster } from './test-cluster.js';

export interface E2eOptions extends ClusterOptions {
  /** Merged into the scheduler's extender stanza. */
  stanza?: Json;
}

export interface SharedPlane {
  plane: ControlPlane;
  kubelet: Kubelet;
}

/** A control plane that lasts as long as the test file. */
export async function startSharedPlane(t: Test, options?: { crds: boolean }): Promise<SharedPlane> {
  t.setTimeout(0);
  const plane = await ControlPlane.start(options);
  t.teardown(() => plane.stop());
  return { plane, kubelet: await plane.startWorkloads() };
}

export class E2eCluster extends TestCluster {
  declare proxy: Proxy;
  declare extender: Served;
  scheduler!: Process;
  port = 0;
  private readonly running: Process[] = [];

  static async open(t: Test, shared: SharedPlane, options: E2eOptions = {}): Promise<E2eCluster> {
    t.setTimeout(0);
    const cluster = new this(t, shared, options);
    const { plane } = shared;
    cluster.port = await freePort();
    cluster.proxy = await Proxy.start(plane.server, plane.caFile);
    t.teardown(() => cluster.close());
    await cluster.populate();
    if (!options.bare) await Promise.all([cluster.startExtender(), cluster.startScheduler()]);
    return cluster;
  }

  /** Has the process stopped when the test ends. */
  own(child: Process): Process {
    this.running.push(child);
    return child;
  }

  /** `flags` come last, so they can name another port or kubeconfig. */
  async startReplica(...flags: string[]): Promise<Served> {
    const { plane } = this.shared;
    const kubeconfig = plane.writeKubeconfig({ token: plane.adminToken }, this.proxy.url, this.namespace);
    const served = await serve([`--kubeconfig=${kubeconfig}`, ...(this.options.flags ?? []), ...flags]);
    this.own(served.process);
    return served;
  }

  /** Starts the replica that the scheduler calls. */
  async startExtender(...flags: string[]): Promise<void> {
    this.extender = await this.startReplica(`--port=${this.port}`, ...flags);
  }

  async startScheduler(urlPrefix = `http://127.0.0.1:${this.port}`, config?: Json): Promise<void> {
    const extender = { urlPrefix, ...this.options.stanza };
    this.scheduler = this.own(await this.shared.plane.startScheduler({ extender, config }));
  }

  /** Starts the scheduler behind a proxy of its own, through which its binds pass. */
  async startProxiedScheduler(config: Json): Promise<Proxy> {
    const { plane } = this.shared;
    const proxy = await Proxy.start(plane.server, plane.caFile);
    this.t.teardown(() => proxy.stop());
    const kubeconfig = plane.writeKubeconfig({ token: plane.adminToken }, proxy.url);
    await this.startScheduler(undefined, merge(config, { clientConnection: { kubeconfig } }));
    return proxy;
  }

  scrape(): Promise<string> {
    return scrape(this.extender.url);
  }

  async runCommand(args: string[], namespace: string): Promise<string> {
    return (await cli([...args, '--kubeconfig', this.shared.plane.kubeconfig, '-n', namespace])).stdout;
  }

  private async close(): Promise<void> {
    const { kubelet, plane } = this.shared;
    if (!this.t.passing()) for (const child of this.running) this.t.comment(child.stderr.slice(-2500));
    await Promise.all(this.running.map((child) => child.stop()));
    this.proxy.stop();
    kubelet.observers.clear();
    await plane.api.delete('ClusterPropagationPolicy');
    await this.empty();
    for (const kind of ['Node', 'NodeGroup']) await plane.api.delete(kind);
  }
}
