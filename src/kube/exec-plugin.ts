/**
 * Runs a kubeconfig's credential plugin as client-go does. The client library's runner hides the plugin's prompts,
 * tells it nothing, and starts it once for each request.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { basename, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import { z } from 'zod';
import type { Clock } from './clock.js';

const optionalText = z.string().nullish();

export const execSchema = z.object({
  apiVersion: optionalText,
  command: z.string().min(1),
  args: z.array(z.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: optionalText })).nullish(),
  installHint: optionalText,
  interactiveMode: z.enum(['Never', 'IfAvailable', 'Always', '']).nullish(),
  provideClusterInfo: z.boolean().nullish(),
});

const statusSchema = z
  .object({
    token: optionalText,
    clientCertificateData: optionalText,
    clientKeyData: optionalText,
    expirationTimestamp: optionalText,
  })
  .refine((status) => status.token || (status.clientCertificateData && status.clientKeyData));

type ExecStatus = z.infer<typeof statusSchema>;

export interface ExecOptions {
  exec: z.infer<typeof execSchema>;
  /** The kubeconfig's, in which a relative path starts. */
  folder: string;
  /** The `spec.cluster` of an ExecCredential. */
  clusterInfo: () => object;
  env: NodeJS.ProcessEnv;
  clock: Clock;
}

async function run({ exec, folder, clusterInfo, env }: ExecOptions): Promise<ExecStatus> {
  const { apiVersion, command, interactiveMode, installHint } = exec;
  const interactive = interactiveMode !== 'Never' && isatty(0);
  if (interactiveMode === 'Always' && !interactive)
    throw new Error(`${command} has interactiveMode: Always, but standard input is not a terminal`);
  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo() : undefined };
  const child = spawn(basename(command) === command ? command : resolve(folder, command), exec.args ?? [], {
    env: {
      ...env,
      ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value ?? ''])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: 'ExecCredential', spec }),
    },
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
  });
  const [output] = await Promise.all([text(child.stdout), once(child, 'close')]).catch(
    (error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw error;
      throw new Error(
        `${command} was not found${installHint ? `. ${installHint.replace(/\s+/g, ' ')}` : ''}`,
      );
    },
  );
  if (child.exitCode !== 0)
    throw new Error(`${command} exited with ${child.signalCode ?? `code ${child.exitCode}`}`);
  try {
    return z.object({ status: statusSchema }).parse(JSON.parse(output)).status;
  } catch {
    // A JSON error quotes the output, which may hold a token.
    throw new Error(`${command} printed no ExecCredential with a token or a client certificate and key`);
  }
}

export class ExecPlugin {
  private status: ExecStatus | undefined;
  private running: Promise<ExecStatus> | undefined;

  constructor(private readonly options: ExecOptions) {}

  /** The last credential, until it expires or is forgotten. Callers that need a new one share a run. */
  async credential(): Promise<ExecStatus> {
    const expiry = this.status?.expirationTimestamp;
    if (expiry && this.options.clock.now() > Date.parse(expiry)) this.status = undefined;
    if (this.status) return this.status;
    this.running ??= run(this.options)
      .then((status) => (this.status = status))
      .finally(() => (this.running = undefined));
    return this.running;
  }

  /** Does nothing if that credential has been replaced already. */
  forget(status: ExecStatus): void {
    if (this.status === status) this.status = undefined;
  }
}
