/** The commands and their flags. Each command's code is imported when it runs, so none pays for another's. */
import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import { systemClock } from '../kube/clock.js';
import {
  addClusterOptions,
  addReadOptions,
  addSourceOptions,
  nameArgument,
  type ReadOptions,
  replicaCounts,
  schedulerNameOption,
  shareOfGroup,
  wholeNumber,
} from './options.js';
import type { PlanOptions } from './plan.js';
import type { ServeOptions } from './serve.js';
import { shutdownSignal } from './shutdown.js';
import type { StatusOptions } from './status.js';
import type { UngateOptions } from './ungate.js';
import type { UsageOptions } from './usage.js';

const { version } = createRequire(import.meta.url)('../../package.json') as { version: string };

function withExamples(command: Command, ...examples: string[]): Command {
  const names = [command.parent?.name(), command.name()].join(' ').trim();
  return command.addHelpText(
    'after',
    ['\nExamples:', ...examples.map((one) => `  ${names} ${one}`)].join('\n'),
  );
}

function misuseOfServe(options: ServeOptions): string | undefined {
  const { tlsCertFile, tlsKeyFile, tlsClientCaFile, webhookPort, webhookCertFile, webhookKeyFile } = options;
  if (new Set([tlsCertFile, tlsKeyFile, tlsClientCaFile].map(Boolean)).size > 1)
    return 'give all of --tls-cert-file, --tls-key-file and --tls-client-ca-file, or none';
  if (!webhookCertFile !== !webhookKeyFile)
    return 'give both --webhook-cert-file and --webhook-key-file, or neither';
  if (webhookPort === undefined) return webhookCertFile && '--webhook-cert-file needs --webhook-port';
  if (options.readOnly && !webhookCertFile)
    return 'with --read-only, the webhook needs --webhook-cert-file and --webhook-key-file';
  return undefined;
}

function addServe(program: Command): void {
  const command = program.command('serve').description('run the extender, the webhook and the controllers');
  withExamples(command, '--context prod', '--from examples/cluster');
  const port = wholeNumber(0, 65535);
  const levels = ['error', 'warn', 'info', 'debug'];
  addSourceOptions(command)
    .option('--host <address>', "the address of the extender's port", '127.0.0.1')
    .option('--port <number>', 'serve the extender, health and metrics on this port', port, 10053)
    .option('--metrics-port <number>', 'also serve health and metrics, and nothing else, on this port', port)
    .option('--metrics-host <address>', 'the address of the metrics port', '127.0.0.1')
    .option('--tls-cert-file <file>', 'serve HTTPS on --port with this certificate')
    .option('--tls-key-file <file>', "the certificate's key")
    .option('--tls-client-ca-file <file>', 'admit only clients with a certificate from this authority')
    .option(
      '--node-window <number>',
      'most nodes of one group to pass on; 0 for all',
      wholeNumber(0, 1e6),
      100,
    )
    .option('--max-body-mib <number>', 'the largest request body', wholeNumber(1, 256), 128)
    .addOption(schedulerNameOption())
    .addOption(
      new Option('--no-extender', 'serve no scheduler, and place pods by pins alone').conflicts(
        'schedulerName',
      ),
    )
    .option('--webhook-port <number>', 'serve the admission webhook on this port, over TLS', port)
    .option('--webhook-host <address>', 'the address of the webhook port', '127.0.0.1')
    .option('--webhook-cert-file <file>', "the webhook's certificate (default: one that is made and renewed)")
    .option('--webhook-key-file <file>', "that certificate's key")
    .option(
      '--webhook-secret <name>',
      'the Secret that keeps a certificate of our own',
      'kube-apportion-webhook',
    )
    .option(
      '--webhook-configuration <name>',
      'the mutating and the validating webhook configuration that are to trust it',
      'kube-apportion',
    )
    .option('--read-only', 'answer the scheduler, but write nothing to the cluster')
    .addOption(
      new Option('--leader-elect', 'write only while holding a Lease').conflicts(['readOnly', 'from']),
    )
    .option('--lease-name <name>', 'the name of the Lease', 'kube-apportion')
    .option(
      '--lease-namespace <name>',
      "our own namespace, for the Lease, the Secret and placeholders (default: the context's)",
    )
    .option('--lease-seconds <number>', 'how long a silent leader keeps the Lease', wholeNumber(2, 3600), 15)
    .option(
      '--probe-image <image>',
      'the image of the placeholder pods that ask for nodes',
      'registry.k8s.io/pause:3.10',
    )
    .option('--probe-priority-class <name>', 'their priority class, which should never preempt')
    .addOption(
      new Option('--log-level <level>', 'debug adds a line for each decision')
        .choices(levels)
        .default('info'),
    )
    .action(async (options: ServeOptions) => {
      const misuse = misuseOfServe(options);
      if (misuse) command.error(`error: ${misuse}`);
      await (await import('./serve.js')).serve(options);
    });
}

function addPlan(program: Command): void {
  const command = program.command('plan').description('show what a policy would do');
  withExamples(
    command,
    'policy.yaml --replicas 1-10',
    'policy.yaml --live --check',
    'policy.yaml --from dump.yaml',
  );
  addReadOptions(command)
    .argument('[file...]', 'the policies to try: files, folders or -')
    .option('--replicas <counts>', 'replica counts to show, such as 1,2,5,10 or 1-10', replicaCounts)
    .addOption(new Option('--live', "compare with the kubeconfig's cluster").conflicts('from'))
    .option('--check', 'exit 1 if a policy would not do what it says')
    .action(async (files: string[], options: PlanOptions) => {
      const live = Boolean(options.live ?? options.kubeconfig ?? options.context);
      if (files.length === 0 && !options.from && !live)
        command.error('error: name a policy file, as in: plan policy.yaml');
      await (await import('./plan.js')).plan(files, options, live);
    });
}

function addStatus(program: Command): void {
  const command = program.command('status').description('show placed against desired pods');
  withExamples(command, '-A --problems', 'web -n shop --watch', '-n shop --check');
  addReadOptions(command)
    .argument('[policy]', 'one policy (default: all)')
    .addOption(schedulerNameOption())
    .addOption(new Option('-w, --watch', 'redraw as the cluster changes').conflicts(['from', 'check']))
    .option('--problems', 'show only the policies and workloads that have a problem')
    .option(
      '--check',
      "exit 1 if a pod waits or is misplaced, a policy is invalid, or a group's pods are never ready",
    )
    .action(async (policy: string | undefined, options: StatusOptions) => {
      await (await import('./status.js')).status(nameArgument(policy, options), options);
    });
}

function addUsage(program: Command): void {
  const command = program
    .command('usage')
    .description('show what is requested in each node group, and its estimated cost');
  withExamples(command, '-A', '-A --by namespace', '-A --target spot=70');
  addReadOptions(command)
    .addOption(new Option('--by <what>', 'also show each part by itself').choices(['namespace', 'policy']))
    .option('--target <group=percent>', 'find the weights that give a group this share of CPU', shareOfGroup)
    .action(async (options: UsageOptions) => (await import('./usage.js')).usage(options));
}

function addExplain(program: Command): void {
  const command = program.command('explain').description('say why a pod is where it is');
  withExamples(command, 'web-7d4b9-x2k4p -n shop');
  addReadOptions(command)
    .usage('[options] <pod>')
    .argument('[pod]', "the pod's name")
    .addOption(schedulerNameOption())
    .action(async (given: string | undefined, options: ReadOptions) => {
      const pod =
        nameArgument(given, options) ?? command.error('error: name a pod, as in: explain web-7d4b9-x2k4p');
      await (await import('./explain.js')).explain(pod, options);
    });
}

function addNodes(program: Command): void {
  const command = program.command('nodes').description("show a group's nodes and how full they are");
  withExamples(command, 'spot', '-o json');
  addReadOptions(command)
    .argument('[group]', 'one node group (default: every node)')
    .action(async (group: string | undefined, options: ReadOptions) => {
      await (await import('./nodes.js')).nodes(nameArgument(group, options), options);
    });
}

function addUngate(program: Command): void {
  const command = program
    .command('ungate')
    .description('lift our gate, replace pods that wait for one group, and undo open moves');
  withExamples(command, '--context prod', '-n shop');
  addClusterOptions(command)
    .option('-n, --namespace <name>', 'one namespace (default: all)')
    .action(async (options: UngateOptions) => (await import('./ungate.js')).ungate(options));
}

/** What a placeholder runs. Its node need only hold it, so it does nothing until it is told to stop. */
function addPause(program: Command): void {
  program.command('pause', { hidden: true }).action(() => systemClock.sleep(2 ** 31 - 1, shutdownSignal()));
}

export function buildProgram(name: string): Command {
  const program = new Command(name)
    .description('Split one workload over node groups by weight, and keep the split.')
    .version(version)
    .showHelpAfterError('Add --help to see the options and some examples.')
    .exitOverride();
  for (const add of [addServe, addPlan, addStatus, addUsage, addExplain, addNodes, addUngate, addPause])
    add(program);
  return withExamples(program, 'plan policy.yaml', 'status -A', 'serve --from examples/cluster');
}
