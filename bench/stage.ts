/** The processes of a benchmark. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { kubeconfigFor } from '../test/support/fake-api.js';
import type { KubeObject } from '../test/support/objects.js';
import { metric, Process, ROOT, serve, type Served } from '../test/support/processes.js';
import { writeCertificate } from '../test/support/webhook-install.js';
import { NODE_COUNT, type Policies } from './synthetic-objects.js';

export const PATIENCE_MS = 600_000;
const MS_PER_TICK = 10;
const QUIET_MS = 2000;

export async function startScript(name: string, ...args: (number | string)[]): Promise<Served> {
  const child = new Process(process.execPath, ['--import=tsx', `bench/${name}.ts`, ...args.map(String)]);
  const [, url = ''] = await child.logged(/listening on (\S+)\n/);
  return { process: child, url };
}

/** `serve` with the heap limit that the chart gives it. */
export function serveAsCharted(args: string[]): Promise<Served> {
  const values = parse(readFileSync(join(ROOT, 'charts/kube-apportion/values.yaml'), 'utf8')) as {
    extender: { heapMiB: number };
  };
  return serve(args, { env: { NODE_OPTIONS: `--max-old-space-size=${values.extender.heapMiB}` } });
}

export function mebibytes({ process }: Served, field: 'VmRSS' | 'VmHWM'): number {
  return (
    Number(
      new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${process.child.pid}/status`, 'utf8'))?.[1],
    ) / 1024
  );
}

/** The CPU time that a process has used so far. */
export function cpuMs({ child }: Process): number {
  const [user, system] = readFileSync(`/proc/${child.pid}/stat`, 'utf8').split(' ').slice(13);
  return (Number(user) + Number(system)) * MS_PER_TICK;
}

/** Reads a counter until it has stopped growing. */
async function settled(read: () => Promise<number>): Promise<number> {
  for (let before = -1; ; await sleep(QUIET_MS)) {
    const now = await read();
    if (now === before) return now;
    before = now;
  }
}

/** The patches of pods that a replica has sent, refused ones too, once it has stopped sending them. */
export function settledPodWrites({ url }: Served): Promise<number> {
  return settled(() => metric(url, 'writes_total{resource="pods",'));
}

export class SyntheticCluster {
  private constructor(readonly server: Served) {}

  static async start(pods: number, policies: Policies, nodes = NODE_COUNT): Promise<SyntheticCluster> {
    return new SyntheticCluster(await startScript('synthetic-server', pods, policies, nodes));
  }

  /** With its webhook, and with its controllers running as the leader has them. */
  async startReplica(certificate?: [cert: string, key: string]): Promise<Served> {
    const [cert, key] = certificate ?? (await writeCertificate());
    return serveAsCharted([
      `--kubeconfig=${kubeconfigFor(this.server.url)}`,
      '--lease-namespace=kube-apportion',
      '--webhook-port=0',
      `--webhook-cert-file=${cert}`,
      `--webhook-key-file=${key}`,
    ]);
  }

  /** Returns the number of API calls so far, once the command is done. */
  async control(command: string): Promise<number> {
    return Number(await (await fetch(`${this.server.url}/control/${command}`)).text());
  }

  async apply(objects: KubeObject[]): Promise<void> {
    await fetch(`${this.server.url}/control/apply`, { method: 'POST', body: JSON.stringify(objects) });
  }

  /** A policy's status as JSON; empty until one is written. */
  async statusOf(policy: string): Promise<string> {
    return (await fetch(`${this.server.url}/control/status?policy=${policy}`)).text();
  }

  /** Waits until the controllers have written every status. */
  async settle(): Promise<void> {
    await settled(() => this.control('calls'));
  }
}
