/** One step of the soak: some actions, and then the wait for the cluster to settle. */
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../until.js';
import { type ActionName, ACTIONS } from './actions.js';
import { Dice } from './dice.js';
import { troublesOf, troublesOfPods } from './settled.js';
import type { Soak } from './soak.js';

// After an outage of the API server, Kubernetes' own controllers may wait a minute before they try it again.
const PATIENCE_MS = 240_000;
// Longer than any of our controllers lets a change settle before it writes.
const QUIET_MS = 1500;
// So that an action meets the effects of the one before at different stages. Nothing relies on these.
const GAPS_MS = [0, 0, 50, 200, 600, 1200];

export async function act(soak: Soak, actions: readonly ActionName[], seed: string): Promise<void> {
  for (const name of actions) {
    const dice = new Dice(`${seed}/${++soak.actions}`);
    if (soak.actions > 1) await sleep(dice.pick(GAPS_MS));
    await ACTIONS[name](soak, dice);
  }
}

/** What the replicas write within a time, but for the Lease. */
export async function writesWithin({ cluster: { proxy } }: Soak, ms: number): Promise<string[]> {
  proxy.exchanges.length = 0;
  await sleep(ms);
  return proxy.writes(/^(?!\S*\/leases)/).map(({ method, url, body }) => `${method} ${url} ${body}`);
}

function untilNone(soak: Soak, what: string, read: () => Promise<string[]>): Promise<unknown> {
  const isDone = async (): Promise<boolean> => {
    await soak.removeOrphans();
    await soak.liftOtherGates();
    const troubles = await read();
    if (troubles.length > 0) throw new Error(troubles.join('\n'));
    return true;
  };
  return until(what, isDone, PATIENCE_MS);
}

/** A StatefulSet's pods that are not in their ordinal's entry. Nothing moves them once the counts are right. */
function straysOf(soak: Soak, workload: Workload) {
  const seatOf = ({ metadata }) => workload.seats[Number(metadata.name.split('-').at(-1))];
  return soak.pods
    .active(workload.name)
    .filter((pod) => soak.nodes.groupOf(pod.spec.nodeName) !== seatOf(pod));
}

/** Nothing moves a Job's misplaced pods, so they finish, and strays are deleted. Their successors must then fill the split. */
async function removeUnmovedPods(soak: Soak): Promise<void> {
  const jobs = soak.workloads.filter(({ isJob }) => isJob);
  await untilNone(soak, 'the workloads to run', async () => [
    ...jobs.flatMap((job) => troublesOfPods(soak, job)),
    ...(await troublesOfAll(
      soak,
      soak.workloads.filter(({ isJob }) => !isJob),
    )),
  ]);
  for (const one of soak.workloads.filter((one) => one.hasOrdinals && soak.allowanceOf(one).isDisplaced))
    await soak.remove(straysOf(soak, one));
  for (const job of jobs.filter((one) => soak.allowanceOf(one).isDisplaced)) {
    const kept = job.entries.flatMap(({ group }, entry) =>
      soak.podsIn(job, group).slice(0, job.split[entry]),
    );
    await soak.remove(soak.pods.active(job.name).filter((pod) => !kept.includes(pod)));
  }
}

async function troublesOfAll(soak: Soak, workloads = soak.workloads): Promise<string[]> {
  return (await Promise.all(workloads.map((workload) => troublesOf(soak, workload)))).flat();
}

/** Ends every fault. Throws unless each workload then comes to its split, and the replicas stop writing. */
export async function settle(soak: Soak): Promise<void> {
  soak.resumeKubelet?.();
  soak.resumeKubelet = undefined;
  soak.nodes.startAutoscaler();
  await soak.replicas.leader();
  await removeUnmovedPods(soak);
  await untilNone(soak, 'the cluster to settle', async () => {
    const strays = soak.workloads.flatMap((one) => (one.hasOrdinals ? straysOf(soak, one) : []));
    const troubles = [
      ...(await troublesOfAll(soak)),
      ...strays.map(({ metadata }) => `${metadata.name} is not in its entry`),
    ];
    return troubles.length > 0
      ? troubles
      : [...(await writesWithin(soak, QUIET_MS)), ...(await troublesOfAll(soak))];
  });
}
