/** Time to ready and resident memory at 5,000 nodes and 150,000 pods under one cluster policy. Needs Linux's /proc. */
import { writeFileSync } from 'node:fs';
import { get, type IncomingMessage } from 'node:http';
import { readBody } from '../src/kube/client.js';
import { systemClock } from '../src/kube/clock.js';
import { pathOf } from '../src/kube/resource.js';
import { ClusterState } from '../src/state/cluster-state.js';
import type { Served } from '../test/support/processes.js';
import { milliseconds, printFigure, printHeading, printRatio } from './figures.js';
import { mebibytes, SyntheticCluster } from './stage.js';

const PODS = 150_000;
const EVENTS = 100_000;

async function downloadAndParse(server: string): Promise<void> {
  await Promise.all(
    new ClusterState(systemClock).stores.map(async ({ resource }) => {
      for (let next = '0'; next;) {
        const response = await new Promise<IncomingMessage>((resolve) =>
          get(`${server}${pathOf(resource)}?limit=500&continue=${next}`, resolve),
        );
        next = (JSON.parse((await readBody(response)).toString()) as { metadata: { continue: string } })
          .metadata.continue;
      }
    }),
  );
}

const seconds = async (action: () => Promise<unknown>): Promise<number> =>
  (await milliseconds(action)) / 1000;

async function peakDuring(replica: Served, action: () => Promise<unknown>): Promise<number> {
  // Resets the kernel's high-water mark.
  writeFileSync(`/proc/${replica.process.child.pid}/clear_refs`, '5');
  await action();
  return mebibytes(replica, 'VmHWM');
}

/** Scrapes the metrics, as Prometheus would. A figure would mean nothing if the policy had not taken the pods. */
async function scrape({ url }: Served): Promise<void> {
  const text = await (await fetch(`${url}/metrics`)).text();
  const count = (name: string): number =>
    [...text.matchAll(new RegExp(`^kube_apportion_pods_${name}\\{.* (\\d+)$`, 'gm'))].reduce(
      (sum, [, pods]) => sum + Number(pods),
      0,
    );
  if (count('placed') !== PODS || count('pinned') !== PODS / 2)
    throw new Error(`the policy has ${count('placed')} pods, ${count('pinned')} of them pinned`);
}

export async function benchMemory(): Promise<void> {
  const cluster = await SyntheticCluster.start(PODS, 'fleet');
  await downloadAndParse(cluster.server.url);
  const [ours, baseline, resident, scrapes]: [number[], number[], number[], number[]] = [[], [], [], []];
  let replica = await cluster.startReplica();
  await cluster.settle();
  for (let round = 0; round < 3; round++) {
    await replica.process.stop();
    baseline.push(await seconds(() => downloadAndParse(cluster.server.url)));
    ours.push(await seconds(async () => (replica = await cluster.startReplica())));
    await cluster.settle();
    scrapes.push(await seconds(() => scrape(replica)));
    resident.push(mebibytes(replica, 'VmRSS'));
  }
  printHeading('Start and memory');
  printRatio('Time to ready against downloading and parsing the lists', 's', ours, baseline, { atMost: 2 });
  printFigure('A scrape of the metrics', 's', scrapes);
  printFigure('Resident when settled and scraped', 'MiB', resident, { atMost: 350 });

  const relists: number[] = [];
  for (let round = 0; round < 3; round++)
    relists.push(await peakDuring(replica, () => cluster.control('expire')));
  printFigure('Peak during a relist', 'MiB', relists, { atMost: 500 });

  const peaks: number[] = [];
  for (let part = 0; part < 10; part++)
    peaks.push(await peakDuring(replica, () => cluster.control('churn?events=100000&perSecond=Infinity')));
  printRatio(
    'Peak in the last 300,000 of a million events against the first 300,000',
    'MiB',
    [Math.max(...peaks.slice(-3))],
    [Math.max(...peaks.slice(0, 3))],
    { atMost: 1.1 },
  );
  await cluster.settle();
  printFigure('Resident after the million events', 'MiB', [mebibytes(replica, 'VmRSS')], { atMost: 350 });
  await Promise.all([replica.process.stop(), cluster.server.process.stop()]);
}

/** The same cluster with 100,000 Events about other pods, against a replica that may not read them. */
export async function benchEvents(): Promise<void> {
  const cluster = await SyntheticCluster.start(PODS, 'fleet');
  const resident = async (events: number | 'forbidden'): Promise<number> => {
    await cluster.control(`events?count=${events}`);
    const replica = await cluster.startReplica();
    await cluster.settle();
    await scrape(replica);
    const result = mebibytes(replica, 'VmRSS');
    await replica.process.stop();
    return result;
  };
  // The first replica writes every status.
  await resident(0);
  const [ours, baseline]: [number[], number[]] = [[], []];
  for (let round = 0; round < 5; round++) {
    baseline.push(await resident('forbidden'));
    ours.push(await resident(EVENTS));
  }
  printHeading("Watching autoscalers' Events");
  printRatio('Resident when settled and scraped', 'MiB', ours, baseline, { atMost: 1.05 });
  await cluster.server.process.stop();
}
