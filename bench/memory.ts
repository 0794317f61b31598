/** Time to ready and resident memory at 5,000 nodes, 150,000 pods and 1,000 policies. Needs Linux's /proc. */
import { writeFileSync } from 'node:fs';
import { get, type IncomingMessage } from 'node:http';
import { readBody } from '../src/kube/client.js';
import { systemClock } from '../src/kube/clock.js';
import { pathOf } from '../src/kube/resource.js';
import { ClusterState } from '../src/state/cluster-state.js';
import type { Served } from '../test/support/processes.js';
import { milliseconds, printFigure, printHeading, printRatio } from './figures.js';
import { mebibytes, SyntheticCluster } from './stage.js';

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

async function peakDuring(extender: Served, action: () => Promise<unknown>): Promise<number> {
  // Resets the kernel's high-water mark.
  writeFileSync(`/proc/${extender.process.child.pid}/clear_refs`, '5');
  await action();
  return mebibytes(extender, 'VmHWM');
}

export async function benchMemory(): Promise<void> {
  const cluster = await SyntheticCluster.start(150_000, 1000);
  await downloadAndParse(cluster.server.url);
  const [ours, baseline, resident]: [number[], number[], number[]] = [[], [], []];
  let extender = await cluster.startExtender();
  await cluster.settle();
  for (let round = 0; round < 3; round++) {
    await extender.process.stop();
    baseline.push(await seconds(() => downloadAndParse(cluster.server.url)));
    ours.push(await seconds(async () => (extender = await cluster.startExtender())));
    await cluster.settle();
    resident.push(mebibytes(extender, 'VmRSS'));
  }
  printHeading('Start and memory');
  printRatio('Time to ready against downloading and parsing the lists', 's', ours, baseline, { atMost: 2 });
  printFigure('Resident when settled', 'MiB', resident, { atMost: 350 });

  const relists: number[] = [];
  for (let round = 0; round < 3; round++)
    relists.push(await peakDuring(extender, () => cluster.control('expire')));
  printFigure('Peak during a relist', 'MiB', relists, { atMost: 500 });

  const peaks: number[] = [];
  for (let part = 0; part < 10; part++)
    peaks.push(await peakDuring(extender, () => cluster.control('churn?events=100000&perSecond=Infinity')));
  printRatio(
    'Peak in the last 300,000 of a million events against the first 300,000',
    'MiB',
    [Math.max(...peaks.slice(-3))],
    [Math.max(...peaks.slice(0, 3))],
    { atMost: 1.1 },
  );
  await cluster.settle();
  printFigure('Resident after the million events', 'MiB', [mebibytes(extender, 'VmRSS')], { atMost: 350 });
  await Promise.all([extender.process.stop(), cluster.server.process.stop()]);
}
