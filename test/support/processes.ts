import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { until } from './until.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const BIN = join(ROOT, 'dist/cli/main.js');

const children = new Set<ChildProcess>();
const folders: string[] = [];
process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
});
process.once('SIGINT', () => process.exit(130));

/** A folder that is removed when this process ends. */
export function scratch(): string {
  const folder = mkdtempSync(join(tmpdir(), 'kube-apportion-'));
  folders.push(folder);
  return folder;
}

export async function listenOnLoopback(server: Server, port = 0, host = '127.0.0.1'): Promise<number> {
  await once(server.listen(port, host), 'listening');
  return (server.address() as AddressInfo).port;
}

// Below the range from which systems hand out ports, so that no outgoing connection takes one before it is used.
// Each of the test files that tap runs together has a range of its own, which its children inherit.
process.env.TEST_PORT_RANGE ??= String((process.ppid + 7 * Number(process.env.TAP_CHILD_ID ?? 0)) % 100);
let nextPort = 15_000 + Number(process.env.TEST_PORT_RANGE) * 150;

export async function freePort(): Promise<number> {
  for (;;) {
    const server = createServer();
    const port = await listenOnLoopback(server, nextPort++).catch(() => undefined);
    if (port) return once(server.close(), 'close').then(() => port);
  }
}

export interface RunOptions {
  env?: Record<string, string | undefined>;
  cwd?: string;
  input?: string;
}

export class Process {
  stdout = '';
  stderr = '';
  readonly child: ChildProcess;
  /** The exit code; null after a signal. */
  readonly ended: Promise<number | null>;

  constructor(command: string, args: readonly string[], { env, cwd = ROOT, input }: RunOptions = {}) {
    // No child may find the developer's own cluster, or inherit the test runner's loaders.
    const isolated = {
      KUBECONFIG: join(ROOT, 'no-such-kubeconfig'),
      KUBERNETES_SERVICE_HOST: undefined,
      NODE_OPTIONS: undefined,
    };
    const argv = Object.entries({ ...process.env, ...isolated, ...env }).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, value] as const],
    );
    // tap puts its loaders back into the environment of every spawn, so `env` removes them again.
    const options = env?.NODE_OPTIONS ? [`NODE_OPTIONS=${env.NODE_OPTIONS}`] : ['-u', 'NODE_OPTIONS'];
    this.child = spawn('env', [...options, command, ...args], { cwd, env: Object.fromEntries(argv) });
    children.add(this.child);
    this.child.stdout?.setEncoding('utf8').on('data', (text: string) => (this.stdout += text));
    this.child.stderr?.setEncoding('utf8').on('data', (text: string) => (this.stderr += text));
    this.child.stdin?.on('error', () => undefined).end(input);
    this.ended = once(this.child, 'close').then(([code]) => {
      children.delete(this.child);
      return code as number | null;
    });
  }

  stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | null> {
    this.child.kill(signal);
    return this.ended;
  }

  /** Waits for a pattern on standard error, and fails at once if the process ends without it. */
  async logged(pattern: RegExp): Promise<RegExpExecArray> {
    await until(`${pattern} in the log`, () => pattern.test(this.stderr) || !children.has(this.child));
    const match = pattern.exec(this.stderr);
    if (!match)
      throw new Error(`${this.child.spawnargs.join(' ')} ended early:\n${this.stderr.slice(-3000)}`);
    return match;
  }
}

export interface Outcome {
  code: number | null;
  stdout: string;
  stderr: string;
}

export async function run(command: string, args: readonly string[], options?: RunOptions): Promise<Outcome> {
  const child = new Process(command, args, options);
  return { code: await child.ended, stdout: child.stdout, stderr: child.stderr };
}

/** Returns standard output, or throws with all the output. */
export async function succeed(
  command: string,
  args: readonly string[],
  options?: RunOptions,
): Promise<string> {
  const { code, stdout, stderr } = await run(command, args, options);
  if (code !== 0) throw new Error(`${command} ${args.join(' ')} exited ${code}:\n${stdout}${stderr}`);
  return stdout;
}

export const cli = (args: readonly string[], options?: RunOptions): Promise<Outcome> =>
  run(BIN, args, options);

export interface Served {
  process: Process;
  url: string;
}

/** Starts `serve`, on a port of the system's choosing unless `args` names one, and waits until it is ready. */
export async function serve(args: readonly string[], options?: RunOptions, bin = BIN): Promise<Served> {
  const child = new Process(bin, ['serve', '--port=0', ...args], options);
  const [, url = ''] = await child.logged(/"url":"([^"]+)"/);
  if (!args.includes('--from')) await child.logged(/"msg":"ready"/);
  return { process: child, url };
}

export const scrape = async (url: string): Promise<string> => (await fetch(`${url}/metrics`)).text();

/** The sum of the series that begin with this. */
export function sumOfSeries(metrics: string, series: string): number {
  const found = metrics.split('\n').filter((line) => line.startsWith(`kube_apportion_${series}`));
  return found.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

export const metric = async (url: string, series: string): Promise<number> =>
  sumOfSeries(await scrape(url), series);
