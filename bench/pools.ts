/** What a pin costs kube-apportion in a pool of 10,000 pods, against a Deployment of that size. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Pod } from '@kubernetes/client-node';
import { NODE_GROUPS } from '../src/api/annotations.js';
import { CompiledPolicy } from '../src/seats/compiled-policy.js';
import { seatAnnotations } from '../src/seats/seating.js';
import { ControlPlane } from '../test/support/control-plane.js';
import {
  deployment,
  labelled,
  node,
  nodeGroup,
  ownedBy,
  PINNING,
  pod,
  policy,
  pooling,
  workload,
} from '../test/support/objects.js';
import { metric } from '../test/support/processes.js';
import { untilEqual } from '../test/support/until.js';
import { serveWithWebhook } from '../test/support/webhook-install.js';
import { printHeading, printRatio } from './figures.js';
import { cpuMs, PATIENCE_MS, settledPodWrites } from './stage.js';
import { EQUAL_WEIGHTS, groupOfNode, GROUPS, nodeName, times } from './synthetic-objects.js';

const ROUNDS = 5;
const PODS = 10_000;
const BURST = 200;
const NODES_IN_A_GROUP = 25;
const SETTLE_MS = 2000;

/** No controller and no scheduler runs. The pods are made here, and stay unbound once they are pinned. */
export async function benchPools(): Promise<void> {
  const plane = await ControlPlane.start();
  const { api } = plane;
  const replicas = PODS + (ROUNDS + 1) * BURST;
  const owner = await api.create(deployment('web', replicas));
  const replicaSet = await api.create(workload('ReplicaSet', 'web-1', replicas, ownedBy(owner)));
  const marks = { web: ownedBy(replicaSet), pool: labelled({ app: 'pool' }) };
  const names = ['web', 'pool'] as const;
  const staticWeightList = GROUPS.map((group) => ({ nodeGroupNames: [group], weight: 1 }));
  const seats = new CompiledPolicy({ staticWeightList }).seatsFor({ namespace: 'default', name: 'web' });
  const running = (name: keyof typeof marks) => (index: number) => {
    const entry = seats.ownerOf(index + 1);
    const annotations = { [NODE_GROUPS]: GROUPS[entry], ...(name === 'web' && seatAnnotations(index + 1)) };
    const host = nodeName((Math.floor(index / GROUPS.length) % NODES_IN_A_GROUP) * GROUPS.length + entry);
    return pod(`${name}-${index}`, marks[name], { metadata: { annotations }, spec: { nodeName: host } });
  };
  await api.createAll([
    ...GROUPS.map((group) => nodeGroup(group)),
    ...times(NODES_IN_A_GROUP * GROUPS.length, (i) => node(nodeName(i), groupOfNode(i), 1000)),
    policy('web', EQUAL_WEIGHTS, PINNING),
    policy('pool', EQUAL_WEIGHTS, { ...PINNING, ...pooling({ app: 'pool' }) }),
    ...names.flatMap((name) => times(PODS, running(name))),
  ]);
  const replica = await serveWithWebhook(plane);
  await settledPodWrites(replica);

  // A scrape counts every pod, so the pins are awaited at the API server.
  const cpu = { web: [] as number[], pool: [] as number[] };
  for (let round = 0; round <= ROUNDS; round++) {
    for (const name of round % 2 ? names.toReversed() : names) {
      const before = cpuMs(replica.process);
      const burst = labelled({ burst: `${name}-${round}` });
      await api.createAll(times(BURST, (i) => pod(`${name}-${round}-${i}`, marks[name], burst)));
      const pinned = async (): Promise<number> =>
        (
          await api.list<V1Pod>('Pod', { labelSelector: `burst=${name}-${round}`, resourceVersion: '0' })
        ).filter(({ spec }) => spec?.nodeSelector).length;
      await untilEqual('the pins', pinned, BURST, PATIENCE_MS);
      // The status and the deletion costs follow.
      await sleep(SETTLE_MS);
      cpu[name].push((cpuMs(replica.process) - before) / BURST);
    }
  }
  for (const name of names) {
    const pinned = await metric(replica.url, `pods_pinned{policy="default/${name}"`);
    if (pinned !== replicas) throw new Error(`${name} has ${pinned} pinned pods`);
  }
  printHeading('Pools');
  printRatio(
    'CPU for a pin in a pool of 10,000 against a Deployment',
    'ms',
    cpu.pool.slice(1),
    cpu.web.slice(1),
    { atMost: 1 },
  );
  await Promise.all([replica.process.stop(), plane.stop()]);
}
