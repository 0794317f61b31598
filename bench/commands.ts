/** Each command, live and from a dump, beside a program that only fetches or reads the same objects and parses them. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { systemClock } from '../src/kube/clock.js';
import { pathOf } from '../src/kube/resource.js';
import { ClusterState } from '../src/state/cluster-state.js';
import { kubeconfigFor } from '../test/support/fake-api.js';
import type { Json } from '../test/support/objects.js';
import { BIN, scratch, succeed } from '../test/support/processes.js';
import { milliseconds, printHeading, printRatio } from './figures.js';
import { SyntheticCluster } from './stage.js';
import { NODE_COUNT, syntheticClusterPolicy } from './synthetic-objects.js';

const ROUNDS = 3;
const READ = 'JSON.parse(fs.readFileSync(process.argv[1], "utf8"))';
const FETCH = 'process.argv.slice(1).forEach(async (url) => (await fetch(url)).json())';

const seconds = async (args: string[]): Promise<number> =>
  (await milliseconds(() => succeed(process.execPath, args))) / 1000;

function written(name: string, object: Json): string {
  const file = join(scratch(), name);
  writeFileSync(file, JSON.stringify(object));
  return file;
}

async function benchCluster(nodes: number, pods: number): Promise<void> {
  const { server } = await SyntheticCluster.start(pods, 'fleet', nodes);
  const lists = new ClusterState(systemClock).stores.map(({ resource }) => ({
    resource,
    url: `${server.url}${pathOf(resource)}?limit=${nodes + pods}`,
  }));
  const objects = lists.map(async ({ resource: { apiVersion, kind }, url }) => {
    const { items } = (await (await fetch(url)).json()) as { items: Json[] };
    return items.map((item) => ({ apiVersion, kind, ...item }));
  });
  const dump = written('dump.json', {
    apiVersion: 'v1',
    kind: 'List',
    items: (await Promise.all(objects)).flat(),
  });
  const commands = [
    ['status', '-A'],
    ['usage', '-A'],
    ['nodes'],
    ['explain', 'app-0-7d4b9c6f58-1x0', '-n', 'team-0'],
    ['plan', written('policy.json', syntheticClusterPolicy())],
  ];
  const kubeconfig = `--kubeconfig=${kubeconfigFor(server.url)}`;
  const sources = [
    {
      source: 'live',
      baseline: ['-e', FETCH, ...lists.map(({ url }) => url)],
      calls: [...commands, ['ungate']].map((call) => [
        ...call,
        kubeconfig,
        ...(call[0] === 'plan' ? ['--live'] : []),
      ]),
    },
    {
      source: 'from a dump',
      baseline: ['-e', READ, dump],
      calls: commands.map((call) => [...call, '--from', dump]),
    },
  ];

  printHeading(`Commands at ${nodes} nodes and ${pods} pods`);
  for (const { source, baseline, calls } of sources) {
    const theirs: number[] = [];
    const ours = new Map(calls.map((call): [string[], number[]] => [call, []]));
    for (let round = 0; round < ROUNDS; round++) {
      theirs.push(await seconds(baseline));
      for (const [call, rounds] of ours) rounds.push(await seconds([BIN, ...call]));
    }
    for (const [[command], rounds] of ours) printRatio(`\`${command}\`, ${source}`, 's', rounds, theirs);
  }
  await server.process.stop();
}

export async function benchCommands(): Promise<void> {
  await benchCluster(12, 300);
  await benchCluster(NODE_COUNT, 15_000);
}
