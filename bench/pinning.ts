/** How long a pod is gated in a quiet cluster, and what pins cost in writes where pods share nodes. */
import type { V1Pod } from '@kubernetes/client-node';
import { ControlPlane } from '../test/support/control-plane.js';
import type { Kubelet } from '../test/support/kubelet.js';
import {
  deployment,
  labelled,
  node,
  nodeGroup,
  PINNING,
  policy,
  spreading,
  template,
} from '../test/support/objects.js';
import { serveWithWebhook } from '../test/support/webhook-install.js';
import { Burst } from './burst.js';
import { milliseconds, printFigure, printHeading, printRatio } from './figures.js';
import { settledPodWrites } from './stage.js';
import {
  EQUAL_WEIGHTS,
  groupOfNode,
  GROUPS,
  NODE_COUNT,
  nodeName,
  times,
  zoneOfNode,
} from './synthetic-objects.js';
import { at, type Samples } from './timed-requests.js';

const ROUNDS = 5;
const SINGLE_PODS = 100;
const NODES = 100;
const REPLICAS = 400;

/** Scales each app to one pod and back, in turn. A pin is timed between two events of a pod watch. */
async function timeSinglePods(
  kubelet: Kubelet,
  apps: Burst[],
  count: number,
): Promise<{ toPin: Samples; toBind: Samples }[]> {
  const all = apps.map(() => ({
    toPin: times(ROUNDS, (): number[] => []),
    toBind: times(ROUNDS, (): number[] => []),
  }));
  const gatedSince = new Map<unknown, number>();
  let pins: number[] | undefined;
  const timeGate = ({ metadata, spec }: V1Pod): void => {
    const since = gatedSince.get(metadata?.uid);
    if (spec?.schedulingGates) gatedSince.set(metadata?.uid, since ?? performance.now());
    else if (since && gatedSince.delete(metadata?.uid)) pins?.push(performance.now() - since);
  };
  kubelet.observers.add(timeGate);
  for (let round = 0; round < ROUNDS; round++) {
    for (let i = 0; i < count; i++) {
      for (const [index, app] of apps.entries()) {
        pins = all[index]?.toPin[round];
        all[index]?.toBind[round]?.push(await milliseconds(() => app.scaleUp(1)));
        await app.scaleToZero();
      }
    }
  }
  kubelet.observers.delete(timeGate);
  if (all[0]?.toPin.flat().length !== ROUNDS * count) throw new Error('a pod was bound without a pin');
  return all;
}

export async function benchPinning(): Promise<void> {
  const plane = await ControlPlane.start();
  const { api } = plane;
  await api.createAll([
    ...GROUPS.map((group) => nodeGroup(group)),
    ...times(NODES, (i) => node(nodeName(i), groupOfNode(i))),
    policy('pinned', EQUAL_WEIGHTS, PINNING),
    deployment('pinned', 0),
    policy('zoned', EQUAL_WEIGHTS, PINNING),
    deployment('zoned', 0, template(spreading('zoned'))),
    deployment('free', 0),
  ]);
  const kubelet = await plane.startWorkloads();
  const replica = await serveWithWebhook(plane);
  const config = { percentageOfNodesToScore: 0, clientConnection: { qps: 5000, burst: 5000 } };
  await plane.startScheduler({ extender: null, config });
  const [pinned, free] = [new Burst(api, kubelet, 'pinned'), new Burst(api, kubelet, 'free')];

  const [ofPinned, ofFree] = await timeSinglePods(kubelet, [pinned, free], SINGLE_PODS);
  const { toPin, toBind } = ofPinned ?? {};
  printHeading('Pinning');
  printFigure("From a pod's creation to its pin, median", 'ms', at(0.5, toPin));
  printFigure("From a pod's creation to its pin, p99", 'ms', at(0.99, toPin), { atMost: 100 });
  printRatio(
    'From the scale call to the bind against no policy, median',
    'ms',
    at(0.5, toBind),
    at(0.5, ofFree?.toBind),
  );

  const writes: number[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    const before = await settledPodWrites(replica);
    await pinned.scaleUp(REPLICAS);
    await pinned.checkSplit(REPLICAS);
    writes.push(((await settledPodWrites(replica)) - before) / REPLICAS);
    await pinned.scaleToZero();
  }
  printFigure(`Writes for each pinned pod, at ${REPLICAS / NODES} pods a node`, '', writes, { atMost: 1 });

  await api.delete('Node');
  await api.createAll(
    times(NODE_COUNT, (i) => node(nodeName(i), groupOfNode(i), 100, labelled({ zone: zoneOfNode(i) }))),
  );
  const [ofZoned, ofPlain] = await timeSinglePods(
    kubelet,
    [new Burst(api, kubelet, 'zoned'), pinned],
    SINGLE_PODS / 4,
  );
  printRatio(
    'A pin under a zone spread against a plain one, at 5,000 nodes',
    'ms',
    at(0.5, ofZoned?.toPin),
    at(0.5, ofPlain?.toPin),
    { atMost: 1.5 },
  );
  await Promise.all([replica.process.stop(), plane.stop()]);
}
