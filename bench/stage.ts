/** The processes of a benchmark. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { kubeconfigFor } from '../test/support/fake-api.js';
import type { KubeObject } from '../test/support/objects.js';
import { Process, ROOT, serve, type Served } from '../test/support/processes.js';

export async function startScript(name: string, ...args: number[]): Promise<Served> {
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

export class SyntheticCluster {
  private constructor(readonly server: Served) {}

  static async start(pods: number, policies: number): Promise<SyntheticCluster> {
    return new SyntheticCluster(await startScript('synthetic-server', pods, policies));
  }

  /** With its controllers running, as the leader has them. */
  startExtender(): Promise<Served> {
    return serveAsCharted(['--kubeconfig', kubeconfigFor(this.server.url)]);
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
    for (let before = -1, now; (now = await this.control('calls')) !== before; before = now)
      await sleep(2000);
  }
}
