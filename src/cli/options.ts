/** The options that several commands share, and the readers of their values. */
import { existsSync } from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';

export interface SourceOptions {
  from?: string[];
  kubeconfig?: string;
  context?: string;
}

export interface ReadOptions extends SourceOptions {
  namespace?: string;
  allNamespaces?: true;
  output: 'table' | 'json' | 'yaml';
  schedulerName?: string[];
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

const MOST_SIZES = 1000;

/** Reads `1,2,5`, `1-10`, or a mixture. */
export function replicaCounts(text: string): number[] {
  const sizes: number[] = [];
  for (const part of text.split(',')) {
    const [, from, to = from] = /^\s*(\d+)(?:(?:-|\.\.)(\d+))?\s*$/.exec(part) ?? [];
    if (!from || !to || Number(from) > Number(to))
      throw new InvalidArgumentError('Try 1,2,5,10 or a range such as 1-10.');
    for (let size = Number(from); size <= wholeNumber(0, 2 ** 31 - 1)(to); size++) {
      if (sizes.push(size) > MOST_SIZES) throw new InvalidArgumentError(`Give at most ${MOST_SIZES} counts.`);
    }
  }
  return sizes;
}

/** Reads `spot=70` or `spot=70%`. */
export function shareOfGroup(text: string): { group: string; percent: number } {
  const [, group, percent] = /^([^=]+)=(\d+(?:\.\d+)?)%?$/.exec(text) ?? [];
  if (group && Number(percent) <= 100) return { group, percent: Number(percent) };
  throw new InvalidArgumentError('Give a node group and a percentage from 0 to 100, such as spot=70.');
}

export function schedulerNameOption(): Option {
  return new Option(
    '--scheduler-name <names>',
    'schedulers that call kube-apportion, separated by commas',
  ).argParser((text, earlier: string[] | undefined) => [
    ...(earlier ?? []),
    ...text.split(',').filter(Boolean),
  ]);
}

export function addClusterOptions(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'the kubeconfig file to use')
    .option('--context <name>', 'the kubeconfig context to use');
}

export function addSourceOptions(command: Command): Command {
  const from = new Option(
    '--from <path...>',
    'read files, folders or - (standard input) instead of a cluster',
  );
  return addClusterOptions(command.addOption(from.conflicts(['kubeconfig', 'context'])));
}

export function addReadOptions(command: Command): Command {
  return addSourceOptions(command)
    .option('-n, --namespace <name>', "the namespace (default: the context's; for files, all)")
    .option('-A, --all-namespaces', 'every namespace')
    .addOption(
      new Option('-o, --output <format>', 'output format')
        .choices(['table', 'json', 'yaml'])
        .default('table'),
    );
}

/** `--from` takes several paths, so it swallows a name that follows them. This gives the name back. */
export function nameArgument(given: string | undefined, { from = [] }: SourceOptions): string | undefined {
  const last = from.at(-1) ?? '';
  const isName =
    from.length > 1 &&
    /^(\w+\/)?[\w.-]+$/.test(last) &&
    !/^-$|\.(ya?ml|json)$/.test(last) &&
    !existsSync(last);
  return given ?? (isName ? from.pop() : undefined);
}
