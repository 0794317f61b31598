/** A Helm release on a real API server. No container runs, so its pods' commands are run as local processes. */
import type { V1Container, V1Deployment, V1Pod, V1Service } from '@kubernetes/client-node';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { RESOURCES } from '../../src/objects/resources.js';
import type { Api } from './api.js';
import { Balancer } from './balancer.js';
import { helmProgram } from './binaries.js';
import type { ControlPlane } from './control-plane.js';
import type { E2eCluster } from './e2e-cluster.js';
import { type Json, type KubeObject, merge } from './objects.js';
import { BIN, freePort, Process, succeed } from './processes.js';
import { until } from './until.js';

const NAME = 'kube-apportion';
export const IMAGE = '--set=image.repository=example.test/kube-apportion';
export const CHART = ['charts/kube-apportion', IMAGE];

type HelmHome = Pick<ControlPlane, 'kubeconfig' | 'folder'>;

export async function helm(plane: HelmHome, major: 3 | 4, ...args: string[]): Promise<string> {
  const env = { KUBECONFIG: plane.kubeconfig, HELM_CACHE_HOME: plane.folder, HELM_CONFIG_HOME: plane.folder };
  return succeed(await helmProgram(major), args, { env });
}

export async function render(plane: HelmHome, major: 3 | 4, ...args: string[]): Promise<KubeObject[]> {
  const text = await helm(plane, major, 'template', 'x', ...CHART, '--kube-version=1.34.3', ...args);
  return parseAllDocuments(text)
    .map((one) => one.toJS() as KubeObject)
    .filter(Boolean);
}

export interface LocalPod {
  /** Health and metrics. */
  url: string;
  webhookPort: number;
  extender: Process;
  scheduler?: Process;
}

export class Release {
  readonly api: Api;
  readonly configuration: string;
  /** Stands for the image: the program that pods run from now on. */
  bin = BIN;

  private constructor(
    private readonly plane: ControlPlane,
    private readonly major: 3 | 4,
    readonly namespace: string,
  ) {
    this.api = plane.api.in(namespace);
    this.configuration = `${NAME}.${namespace}`;
  }

  /** Makes its namespace, at the restricted Pod Security level. */
  static async prepare(plane: ControlPlane, major: 3 | 4, namespace: string): Promise<Release> {
    await plane.kubectl('create', 'namespace', namespace);
    await plane.kubectl('label', 'namespace', namespace, 'pod-security.kubernetes.io/enforce=restricted');
    return new Release(plane, major, namespace);
  }

  /** Returns the notes. */
  async helm(verb: 'install' | 'upgrade', ...args: string[]): Promise<string> {
    const notes = await helm(this.plane, this.major, verb, NAME, '-n', this.namespace, ...args);
    // The released chart has only these.
    await this.plane.untilCrdsServe([RESOURCES.groups, RESOURCES.policies]);
    return notes;
  }

  async may(...question: string[]): Promise<boolean> {
    const as = `--as=system:serviceaccount:${this.namespace}:${NAME}`;
    return (await this.plane.tryKubectl(['auth', 'can-i', ...question, as])).code === 0;
  }

  async containers(): Promise<V1Container[]> {
    return (await this.api.get<V1Deployment>('Deployment', NAME)).spec?.template.spec?.containers ?? [];
  }

  /** Listens where the API server calls the webhook's Service. */
  async startService(): Promise<Balancer> {
    const { spec } = await this.api.get<V1Service>('Service', `${NAME}-webhook`);
    return Balancer.start(spec?.ports?.[0].port, spec?.clusterIP);
  }

  /** Runs one pod of the Deployment, changing only addresses, credentials, and the folders in `mounts`. */
  async startPod(cluster: E2eCluster, mounts: Record<string, string> = {}): Promise<LocalPod> {
    const [extender, scheduler] = await this.containers();
    const kubeconfig = await this.kubeconfigOf(NAME);
    const [port, metricsPort, webhookPort] = [await freePort(), await freePort(), await freePort()];
    const changes = {
      '$(POD_IP)': '127.0.0.1',
      10053: port,
      10054: metricsPort,
      10250: webhookPort,
      ...mounts,
    };
    const local = (text: string): string =>
      Object.entries(changes).reduce((changed, [from, to]) => changed.replaceAll(from, String(to)), text);
    const url = `http://127.0.0.1:${metricsPort}`;
    const process = cluster.own(this.run(extender, kubeconfig, local));
    await until('readiness', async () => (await fetch(url + extender.readinessProbe?.httpGet?.path)).ok);
    const pod = { url, webhookPort, extender: process };
    return scheduler
      ? { ...pod, scheduler: await this.startScheduler(cluster, scheduler, kubeconfig, local) }
      : pod;
  }

  /** Plays the kubelet for the hook's pod, and returns what that printed. */
  async uninstall(): Promise<string> {
    const runHook = async (): Promise<string> => {
      const { metadata, spec } = await until('the hook', async () =>
        (await this.api.list<V1Pod>('Pod', { labelSelector: 'job-name' })).at(0),
      );
      const [container] = spec?.containers ?? [];
      const hook = this.run(container, await this.kubeconfigOf(spec?.serviceAccountName ?? ''));
      if ((await hook.ended) !== 0) throw new Error(hook.stderr);
      await this.api.patch('Pod', metadata?.name ?? '', { status: { phase: 'Succeeded' } }, '/status');
      return hook.stdout;
    };
    const [printed] = await Promise.all([
      runHook(),
      helm(this.plane, this.major, 'uninstall', NAME, '-n', this.namespace),
    ]);
    return printed;
  }

  private run(
    { command = [], args = [], env = [] }: V1Container,
    KUBECONFIG: string,
    local = String,
  ): Process {
    const variables = Object.fromEntries(env.map(({ name, value }) => [name, value]));
    return new Process(this.bin, [...command.slice(1), ...args.map(local)], {
      env: { ...variables, KUBECONFIG },
    });
  }

  private async kubeconfigOf(serviceAccount: string): Promise<string> {
    const token = await this.plane.kubectl('-n', this.namespace, 'create', 'token', serviceAccount);
    return this.plane.writeKubeconfig({ token: token.trim() });
  }

  private async startScheduler(
    cluster: E2eCluster,
    { command = [], args = [], readinessProbe }: V1Container,
    kubeconfig: string,
    local: (text: string) => string,
  ): Promise<Process> {
    const port = await freePort();
    const { data } = await this.api.get<{ data: Record<string, string> }>('ConfigMap', NAME);
    const config = merge(parse(local(data['config.yaml'])) as Json, { clientConnection: { kubeconfig } });
    const file = this.plane.write(`pair-${port}.yaml`, stringify(config));
    const scheduler = cluster.own(
      await this.plane.launch(command[0] as 'kube-scheduler', [
        ...args.map((arg) => arg.replace('/etc/kube-apportion/config.yaml', file)),
        '--bind-address=127.0.0.1',
        `--secure-port=${port}`,
        `--authentication-kubeconfig=${kubeconfig}`,
        `--authorization-kubeconfig=${kubeconfig}`,
      ]),
    );
    await scheduler.logged(/attempting to acquire leader lease/i);
    await succeed('curl', ['-fsk', `https://127.0.0.1:${port}${readinessProbe?.httpGet?.path}`]);
    return scheduler;
  }
}
