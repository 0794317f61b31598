/** What the webhook costs a pod's creation, beside a bare TLS route that gets the same body. */
import { readFileSync } from 'node:fs';
import { globalAgent } from 'node:https';
import { evictionReviewOf, type Json, type KubeObject, merge, reviewOf } from '../test/support/objects.js';
import { writeCertificate } from '../test/support/webhook-install.js';
import { printHeading, printRatio } from './figures.js';
import { startScript, SyntheticCluster } from './stage.js';
import { NODE_COUNT, PODS_PER_WORKLOAD, syntheticPod } from './synthetic-objects.js';
import { at, interleaveCalls } from './timed-requests.js';

const POLICIES = 1000;
const REQUESTS = 2000;

/** For a new pod of the first workload that has no policy. */
function review(): Buffer {
  const object = merge(JSON.parse(syntheticPod(POLICIES * PODS_PER_WORKLOAD, 0, 1, 0, NODE_COUNT)) as Json, {
    metadata: { name: undefined, uid: undefined, resourceVersion: undefined },
    spec: { nodeName: undefined },
    status: undefined,
  });
  const { namespace } = object.metadata as Json;
  return Buffer.from(JSON.stringify(reviewOf(object, { namespace })));
}

/** For a running pod, in a namespace that has policies. */
function eviction(): Buffer {
  const { metadata } = JSON.parse(
    syntheticPod(POLICIES * PODS_PER_WORKLOAD, 0, 1, 0, NODE_COUNT),
  ) as KubeObject;
  return Buffer.from(JSON.stringify(evictionReviewOf(metadata.namespace ?? '', metadata.name)));
}

export async function benchWebhook(): Promise<void> {
  const certificate = await writeCertificate();
  globalAgent.options.ca = readFileSync(certificate[0]);
  const baseline = await startScript('baseline-server', ...certificate);
  const cluster = await SyntheticCluster.start(150_000, POLICIES);
  const replica = await cluster.startReplica(certificate);
  const [, url] = await replica.process.logged(/"webhookUrl":"([^"]+)"/);
  await cluster.settle();

  const calls = [
    { url: `${url}/mutate`, bodies: [review()] },
    { url: `${baseline.url}/mutate`, bodies: [review()] },
    { url: `${url}/evict`, bodies: [eviction()] },
  ];
  const [ours, bare, evictions] = await interleaveCalls(calls, REQUESTS);
  const outcomes = (await (await fetch(`${replica.url}/metrics`)).text()).match(
    /(?<=_count\{verb="(?:mutate|evict)",outcome=")\w+/g,
  );
  if (outcomes?.join() !== 'free,free') throw new Error(`the webhook's answers were ${outcomes?.join()}`);
  printHeading('Webhook');
  const measure = '`/mutate` for a pod with no policy against a bare TLS route';
  printRatio(`${measure}, median`, 'ms', at(0.5, ours), at(0.5, bare), { atMost: 1.3 });
  printRatio(`${measure}, p99`, 'ms', at(0.99, ours), at(0.99, bare));
  printRatio('`/evict` for such a pod against `/mutate`, median', 'ms', at(0.5, evictions), at(0.5, ours), {
    atMost: 1,
  });
  await Promise.all([replica, cluster.server, baseline].map(({ process }) => process.stop()));
}
