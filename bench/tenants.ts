/** What one namespace can cost the others: a very large policy, and very many policies. Needs Linux's /proc. */
import { setTimeout as sleep } from 'node:timers/promises';
import { kubeconfigFor } from '../test/support/fake-api.js';
import {
  deployment,
  type KubeObject,
  merge,
  ownedBy,
  pod,
  policy,
  READY,
  REBALANCE,
  selecting,
  workload,
} from '../test/support/objects.js';
import { BIN, type Served, succeed } from '../test/support/processes.js';
import { until } from '../test/support/until.js';
import { milliseconds, printFigure, printHeading, printRatio } from './figures.js';
import { names } from './filter-requests.js';
import { cpuMs, mebibytes, PATIENCE_MS, startScript, SyntheticCluster } from './stage.js';
import { EQUAL_WEIGHTS, GROUPS, nodeName, times } from './synthetic-objects.js';
import { during } from './timed-requests.js';

const ROUNDS = 3;
const label = (count: number): string => count.toLocaleString('en');

function stored(object: KubeObject, namespace: string): KubeObject {
  const { kind, metadata } = object;
  return merge(object, { metadata: { namespace, uid: `${kind}-${metadata.name}`, resourceVersion: '1' } });
}

/** A Deployment, its ReplicaSet and one running pod. */
function tenantWorkload(index: number, replicas: number, namespace: string): KubeObject[] {
  const name = `tenant-${index}`;
  const owner = stored(deployment(name, replicas, { metadata: { labels: { app: name } } }), namespace);
  const replicaSet = stored(workload('ReplicaSet', `${name}-1`, replicas, ownedBy(owner)), namespace);
  const running = {
    spec: { nodeName: nodeName(index % 5000) },
    status: { phase: 'Running', conditions: [READY] },
  };
  return [owner, replicaSet, stored(pod(`${name}-1-a`, ownedBy(replicaSet), running), namespace)];
}

const scrape = async ({ url }: Served): Promise<string> => (await fetch(`${url}/metrics`)).text();

async function benchLargePolicy(
  baseline: Served,
  workloads: number,
  size: string,
  replicasOf: (index: number) => number,
): Promise<void> {
  const weights = Object.fromEntries(times(100, (i) => [GROUPS[i] ?? `group-${i}`, 1 + (i % 7)]));
  const large = stored(policy('large', weights, merge(selecting('Deployment'), REBALANCE)), 'tenant');
  const [ours, idle, peaks]: [number[], number[], number[]] = [[], [], []];
  for (let round = 0; round < ROUNDS; round++) {
    const cluster = await SyntheticCluster.start(15_000, 10);
    await cluster.apply(times(workloads, (i) => tenantWorkload(i, replicasOf(i), 'tenant')).flat());
    const replica = await cluster.startReplica();
    await cluster.settle();
    await during(`${replica.url}/filter`, names, sleep(1000));
    const disturbance = (async (): Promise<void> => {
      await cluster.apply([large]);
      await until(
        'its status',
        async () => (await cluster.statusOf('large')).includes('Rebalancing'),
        PATIENCE_MS,
      );
      await scrape(replica);
    })();
    const [own = [], other = []] = await Promise.all(
      [replica, baseline].map(({ url }) => during(`${url}/filter`, names, disturbance)),
    );
    ours.push(Math.max(...own));
    idle.push(Math.max(...other));
    peaks.push(mebibytes(replica, 'VmHWM'));
    await Promise.all([replica.process.stop(), cluster.server.process.stop()]);
  }
  const scene = `${label(workloads)} workloads of ${size} replicas`;
  printRatio(`Slowest \`/filter\` beside ${scene}, against doing nothing`, 'ms', ours, idle);
  printFigure('The same, by itself', 'ms', ours, { atMost: 50 });
  printFigure(`Peak memory with ${scene}`, 'MiB', peaks);
}

/** The seconds of `status -A`, the server's CPU seconds until it has written 200 statuses, and the seconds of a scrape then. */
async function costOfPolicies(
  policies: number,
  namespaces: number,
): Promise<[status: number, server: number, scrape: number]> {
  const cluster = await SyntheticCluster.start(0, 0);
  const objects = times(policies, (i) => {
    const [name, namespace] = [`tenant-${i}`, `tenant-${i % namespaces}`];
    const byLabels = {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      labelSelector: { matchLabels: { app: name } },
    };
    const own = policy(name, EQUAL_WEIGHTS, i % 2 ? {} : { resourceSelectors: [byLabels] });
    return [stored(own, namespace), ...tenantWorkload(i, 4, namespace)];
  });
  await cluster.apply(objects.flat());
  const kubeconfig = kubeconfigFor(cluster.server.url);
  const status = await milliseconds(() => succeed(BIN, ['status', '-A', '--kubeconfig', kubeconfig]));
  const replica = await cluster.startReplica();
  await until('the statuses', () => cluster.statusOf('tenant-199'), PATIENCE_MS);
  const server = cpuMs(replica.process) / 1000;
  const scraped = await milliseconds(() => scrape(replica));
  await Promise.all([replica.process.stop(), cluster.server.process.stop()]);
  return [status / 1000, server, scraped / 1000];
}

async function benchManyPolicies(policies: number): Promise<void> {
  const [inOne, inMany]: [number[][], number[][]] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    inOne.push(await costOfPolicies(policies, 1));
    inMany.push(await costOfPolicies(policies, 200));
  }
  ['`status -A`', "The server's CPU time"].forEach((measure, at) => {
    const column = (rounds: number[][]): number[] => rounds.map((round) => round[at] ?? NaN);
    const title = `${measure} with ${label(policies)} policies in one namespace against 200`;
    printRatio(title, 's', column(inOne), column(inMany), { atMost: 1.2 });
  });
  const scrapes = inOne.map(([, , seconds = NaN]) => seconds);
  printFigure(`A scrape of ${label(policies)} policies in one namespace`, 's', scrapes, { atMost: 2 });
}

export async function benchTenants(): Promise<void> {
  const baseline = await startScript('baseline-server');
  printHeading('Tenants');
  for (const workloads of [1000, 10_000]) {
    await benchLargePolicy(baseline, workloads, '1 to 50', (i) => 1 + (i % 50));
    await benchLargePolicy(baseline, workloads, 'a million', (i) => 1_000_000 + i);
  }
  await baseline.process.stop();
  for (const policies of [2000, 10_000]) await benchManyPolicies(policies);
}
