/** A real etcd, API server, controller manager and scheduler on loopback. */
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { Agent } from 'node:https';
import { join } from 'node:path';
import { parse } from 'yaml';
import { ApiClient } from '../../src/kube/client.js';
import { systemClock } from '../../src/kube/clock.js';
import { pathOf } from '../../src/kube/resource.js';
import { RESOURCES } from '../../src/objects/resources.js';
import { Api } from './api.js';
import { planeProgram, type PlaneProgram } from './binaries.js';
import { Kubelet } from './kubelet.js';
import { type Json, merge } from './objects.js';
import { freePort, type Outcome, Process, ROOT, run, scratch } from './processes.js';
import { until } from './until.js';

const flags = (values: Record<string, string | number | boolean>): string[] =>
  Object.entries(values).map(([name, value]) => `--${name}=${value}`);

export interface SchedulerOptions {
  /** Merged into the shipped scheduler-config.yaml. */
  config?: Json;
  /** Merged into its extender; null for a scheduler without one. */
  extender: Json | null;
}

export class ControlPlane {
  readonly clock = systemClock;
  readonly folder = scratch();
  readonly caFile = join(this.folder, 'apiserver.crt');
  readonly adminToken = randomUUID();
  /** Further tokens with every right. A change takes effect when the API server next starts. */
  tokens: string[] = [];
  server = '';
  kubeconfig = '';
  api!: Api;
  apiServer!: Process;
  controllerManager!: Process;
  private readonly processes: Process[] = [];
  private readonly lifetime = new AbortController();
  private etcd: Process | undefined;
  private etcdData = join(this.folder, 'etcd');
  private etcdUrl = '';
  private peerUrl = '';

  /** Without `crds` the cluster is as a new user has it. */
  static async start({ crds = true } = {}): Promise<ControlPlane> {
    const plane = new ControlPlane();
    const [client, peer, secure] = [await freePort(), await freePort(), await freePort()];
    plane.peerUrl = `http://127.0.0.1:${peer}`;
    plane.etcdUrl = `http://127.0.0.1:${client}`;
    plane.server = `https://127.0.0.1:${secure}`;
    plane.kubeconfig = plane.writeKubeconfig({ token: plane.adminToken });
    const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    plane.write('accounts.key', privateKey.export({ type: 'pkcs1', format: 'pem' }).toString());
    await plane.startEtcd();
    await plane.startApiServer();
    if (crds) {
      await plane.kubectl('apply', '-f', 'charts/kube-apportion/crds');
      await plane.untilCrdsServe();
    }
    return plane;
  }

  async untilCrdsServe(
    resources = [RESOURCES.groups, RESOURCES.policies, RESOURCES.clusterPolicies],
  ): Promise<void> {
    for (const resource of resources) {
      const request = { path: pathOf(resource), query: { resourceVersion: '0' } };
      await until(`the ${resource.kind} CRD`, () => this.api.client.json(request));
    }
  }

  async startApiServer(): Promise<void> {
    const key = join(this.folder, 'accounts.key');
    const tokens = [this.adminToken, ...this.tokens].map((token) => `${token},admin,admin,system:masters\n`);
    this.apiServer = await this.launch(
      'kube-apiserver',
      flags({
        'etcd-servers': this.etcdUrl,
        'bind-address': '127.0.0.1',
        'advertise-address': '127.0.0.1',
        'secure-port': new URL(this.server).port,
        'endpoint-reconciler-type': 'none',
        'cert-dir': this.folder,
        'token-auth-file': this.write('tokens.csv', tokens.join('')),
        'authorization-mode': 'RBAC',
        // On loopback, so that a test can stand in for a Service that the API server calls.
        'service-cluster-ip-range': '127.96.0.0/24',
        'service-account-issuer': this.server,
        'service-account-key-file': key,
        'service-account-signing-key-file': key,
        // Nothing here makes service accounts, or takes the not-ready taint off a new node.
        'disable-admission-plugins': 'ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection',
        // As on OpenShift: only those who may delete a pod may change its owners.
        'enable-admission-plugins': 'OwnerReferencesPermissionEnforcement',
      }),
    );
    this.api = new Api(this.adminClient());
    await until('the API server', async () => (await this.api.client.open({ path: '/readyz' })).resume());
  }

  async stopApiServer(): Promise<void> {
    await this.apiServer.stop();
  }

  /** Returns a folder with a copy of etcd's data. */
  snapshotEtcd(): string {
    const snapshot = join(this.folder, `etcd-${randomUUID()}`);
    // Its files must not change during the copy.
    this.etcd?.child.kill('SIGSTOP');
    cpSync(this.etcdData, snapshot, { recursive: true });
    this.etcd?.child.kill('SIGCONT');
    return snapshot;
  }

  /** Leaves the API server stopped, as it must be for a restore. */
  async restoreEtcd(snapshot: string): Promise<void> {
    await this.stopApiServer();
    await this.etcd?.stop();
    this.etcdData = snapshot;
    await this.startEtcd();
  }

  /** Starts the controllers that make pods, and the stand-in kubelet. */
  async startWorkloads(): Promise<Kubelet> {
    this.controllerManager = await this.launch(
      'kube-controller-manager',
      flags({
        kubeconfig: this.kubeconfig,
        'secure-port': 0,
        'leader-elect': false,
        controllers:
          'deployment,replicaset,statefulset,job,cronjob,clusterrole-aggregation,disruption,garbagecollector,podgc,persistentvolume-binder',
        'kube-api-qps': 500,
        'kube-api-burst': 1000,
      }),
    );
    setMaxListeners(0, this.lifetime.signal);
    return new Kubelet(this.api, this.lifetime.signal, this.clock);
  }

  /** Until the function that it returns is called. */
  pauseControllers(): () => void {
    const { child } = this.controllerManager;
    child.kill('SIGSTOP');
    return () => child.kill('SIGCONT');
  }

  /** Resolves when the scheduler has read the cluster. */
  async startScheduler({ config = {}, extender }: SchedulerOptions): Promise<Process> {
    const shipped = parse(readFileSync(join(ROOT, 'scheduler-config.yaml'), 'utf8')) as Json & {
      extenders: Json[];
    };
    const local = {
      clientConnection: { kubeconfig: this.kubeconfig },
      leaderElection: { leaderElect: false },
      extenders: extender ? shipped.extenders.map((stanza) => merge(stanza, extender)) : [],
    };
    const file = this.write(`scheduler-${randomUUID()}.json`, JSON.stringify(merge(shipped, local, config)));
    const scheduler = await this.launch(
      'kube-scheduler',
      flags({ config: file, 'secure-port': 0, vmodule: 'server=3' }),
    );
    await scheduler.logged(/Handlers synced/);
    return scheduler;
  }

  /** `server` may be a proxy in front of the API server. */
  writeKubeconfig(user: Json, server = this.server, namespace?: string): string {
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'test', cluster: { server, 'certificate-authority': this.caFile } }],
      users: [{ name: 'test', user }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace } }],
      'current-context': 'test',
    };
    return this.write(`kubeconfig-${randomUUID()}`, JSON.stringify(config));
  }

  write(name: string, content: string): string {
    const path = join(this.folder, name);
    writeFileSync(path, content, { mode: 0o600 });
    return path;
  }

  async tryKubectl(args: readonly string[], input?: string): Promise<Outcome> {
    const own = flags({ kubeconfig: this.kubeconfig, 'cache-dir': join(this.folder, 'kubectl') });
    return run(await planeProgram('kubectl'), [...own, ...args], { input });
  }

  async kubectl(...args: string[]): Promise<string> {
    const { code, stdout, stderr } = await this.tryKubectl(args);
    if (code !== 0) throw new Error(`kubectl ${args.join(' ')}: ${stderr}`);
    return stdout;
  }

  async launch(program: PlaneProgram, args: readonly string[]): Promise<Process> {
    const child = new Process(await planeProgram(program), args);
    this.processes.push(child);
    return child;
  }

  async stop(): Promise<void> {
    this.lifetime.abort();
    await Promise.all(this.processes.map((child) => child.stop()));
  }

  /** Not from the kubeconfig, because the library that reads one takes seconds to import under tap's loaders. */
  private adminClient(): ApiClient {
    const headers = { authorization: `Bearer ${this.adminToken}` };
    // The API server writes its certificate as it starts, so that is read for each request.
    const credentials = async () => ({ headers, ca: await readFile(this.caFile), agent: new Agent() });
    return new ApiClient({ server: this.server, namespace: 'default', credentials });
  }

  private async startEtcd(): Promise<void> {
    this.etcd = await this.launch(
      'etcd',
      flags({
        'data-dir': this.etcdData,
        'listen-client-urls': this.etcdUrl,
        'advertise-client-urls': this.etcdUrl,
        'listen-peer-urls': this.peerUrl,
        'initial-advertise-peer-urls': this.peerUrl,
        'initial-cluster': `default=${this.peerUrl}`,
        'unsafe-no-fsync': true,
        'log-level': 'error',
      }),
    );
  }
}
