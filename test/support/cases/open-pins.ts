/** Run on both control planes, and under a real autoscaler where a variable names one. */
import type { Test } from 'tap';
import { app, Drought, MINUTE, NO_NODES, README_POLICY, README_WEIGHTS, selected } from '../drought.js';
import { isReady } from '../kubelet.js';
import {
  clusterPolicy,
  deployment,
  isIn,
  localVolume,
  merge,
  mounting,
  node,
  pod,
  requiring,
  template,
  workload,
} from '../objects.js';
import { fallbackOf, groupOf } from '../test-cluster.js';
import { testClock, until, untilEqual } from '../until.js';

const PATIENCE_MS = 4 * MINUTE;
const QUICK = { scanMs: 500, bootMs: 1000 };
const STAYING = { rebalance: null };

/** The real API server takes a priority only from a class. */
export async function priority(cluster, value: number) {
  const name = `${cluster.namespace}-at${value}`;
  await cluster.api.create({
    apiVersion: 'scheduling.k8s.io/v1',
    kind: 'PriorityClass',
    metadata: { name },
    value,
  });
  return { spec: { priorityClassName: name, priority: value } };
}

/** Waits until the product has seen it. */
export async function addNode(cluster, name: string, group: string, room: number): Promise<void> {
  await cluster.api.create(node(name, group, room));
  await until(name, async () =>
    (await cluster.api.get('NodeGroup', group)).status.containedNodes.includes(name),
  );
}

/** `services` is the size of a fleet. */
export function openPinCases(t: Test, open, services: number): void {
  t.test('a burst and a rollout into empty groups end at the split, with no pod replaced', async (t) => {
    const cluster = await open(t, NO_NODES);
    const drought = await Drought.over(t, cluster, { ...QUICK, spec: STAYING });
    const ownTerms = template(requiring({ matchExpressions: [{ key: 'gpu', operator: 'DoesNotExist' }] }));
    await drought.run(app('web', 10), app('choosy', 10, ownTerms));
    await cluster.expectSplit([14, 6]);
    for (const name of ['web', 'choosy']) await cluster.roll('v2', name);
    for (const name of ['web', 'choosy']) await cluster.untilRolledOut(name);
    await cluster.expectSplit([14, 6]);
    t.same([cluster.evictions, cluster.pods().filter(fallbackOf)], [0, []]);
  });

  t.test('lost pods take free room, or that of placeholders, and return later', async (t) => {
    const cluster = await open(t, NO_NODES);
    const drought = await Drought.over(t, cluster, { ...QUICK, size: 7 });
    await drought.run(app('web', 10));
    await addNode(cluster, 'on-demand-0', 'on-demand', 3);
    const low = merge(await priority(cluster, -1), { spec: { nodeName: 'on-demand-0' } });
    await cluster.api.createAll([0, 1, 2].map((at) => pod(`placeholder-${at}`, low)));
    await cluster.api.patch('PropagationPolicy', 'web', { spec: { rebalance: { paused: true } } });
    await cluster.condition('Rebalancing', 'Paused');
    await drought.removeNodes();
    await cluster.expectSplit([0, 10], 'web');
    t.equal(cluster.evictions, 0);
    await cluster.api.patch('PropagationPolicy', 'web', { spec: { rebalance: { paused: null } } });
    await cluster.expectSplit([7, 3], 'web', PATIENCE_MS);
  });

  t.test(
    `those of ${services} services do so with no pod replaced, and no word from an autoscaler`,
    async (t) => {
      const cluster = await open(t, { groups: { spot: [7 * services], 'on-demand': [10 * services] } });
      const drought = await Drought.over(t, cluster, { ...QUICK, spec: STAYING });
      const apps = Array.from({ length: services }, (_, at) => app(`app-${at}`, 10));
      await drought.run(...apps);
      const whole = Object.fromEntries(apps.map(({ metadata }) => [metadata.name, 10]));
      const seconds = await drought.timeUntilReady(whole, () => drought.removeNodes());
      t.same([cluster.split(), cluster.evictions], [[0, 10 * services], 0], `after ${seconds} s`);
      const refusals = await Promise.all(
        ['FailedScheduling', 'NotTriggerScaleUp'].map((one) => cluster.events(one)),
      );
      t.same(
        refusals.flat().filter(({ source }) => source.component === drought.autoscaler.source),
        [],
      );
    },
  );

  t.test('a pod with terms of its own falls back, and keeps to them', async (t) => {
    const cluster = await open(t, NO_NODES);
    // Like GKE's, these groups cannot be merged into one term.
    const matchExpressions = [{ key: 'group', operator: 'NotIn', values: ['spot'] }];
    await cluster.api.patch('NodeGroup', 'on-demand', { spec: { matchLabels: null, matchExpressions } });
    const drought = await Drought.over(t, cluster, { ...QUICK, spec: STAYING });
    await drought.setDry('spot');
    await cluster.api.create(node('arm-0', 'arm', 100, { metadata: { labels: { arch: 'arm64' } } }));
    const notArm = { matchExpressions: [{ key: 'arch', operator: 'NotIn', values: ['arm64'] }] };
    await drought.run(
      app('web', 4, template(requiring(notArm, { matchExpressions: [isIn('arch', 'none')] }))),
    );
    await cluster.expectSplit([0, 4]);
    t.equal(cluster.evictions, 2);
  });

  t.test(
    'under a cluster policy, a pod gets the device of a pool outside the groups that has no node',
    async (t) => {
      const cluster = await open(t, NO_NODES);
      const device = { 'example.test/device': '1' };
      const pools = [node('devices', 'devices', 4, { status: { allocatable: device, capacity: device } })];
      const drought = Drought.withoutPolicy(t, cluster, { ...QUICK, pools });
      await drought.autoscaler.apply();
      await cluster.api.create(clusterPolicy('fleet', README_WEIGHTS, README_POLICY));
      await until(
        'its status',
        async () => (await cluster.api.get('ClusterPropagationPolicy', 'fleet')).status,
      );
      const containers = [
        { name: 'main', image: 'app', resources: { requests: { cpu: '1', ...device }, limits: device } },
      ];
      await drought.run(deployment('train', 1, template({ spec: { containers } })));
      t.same([cluster.pods().map(groupOf), cluster.evictions], [['devices'], 1]);
    },
  );

  t.test('no pod is replaced for a claim that is slow to bind', async (t) => {
    const cluster = await open(t, { groups: { spot: [4], 'on-demand': [] } });
    const drought = await Drought.over(t, cluster, QUICK);
    const [volume, claim] = localVolume('data', 'any', cluster.namespace);
    await cluster.api.create(merge(claim, { spec: { volumeName: undefined } }));
    await cluster.api.create(selected(workload('StatefulSet', 'db', 1, template(mounting('data')))));
    const reason = drought.autoscaler.source === 'karpenter' ? 'FailedScheduling' : 'NotTriggerScaleUp';
    const isRefusal = ({ source }) => source.component === drought.autoscaler.source;
    await until('a refusal', async () => (await cluster.events(reason)).some(isRefusal));
    await cluster.untilPodsSteady('evictions', () => cluster.evictions, 0);
    const anywhere = { spec: { nodeAffinity: undefined, local: undefined, hostPath: { path: '/data' } } };
    await cluster.api.create(merge(volume, anywhere));
    await cluster.api.patch('PersistentVolumeClaim', 'data', { spec: claim.spec });
    await cluster.expectSplit([0, 1], 'db', PATIENCE_MS);
    t.equal(cluster.evictions, 0);
  });

  t.test('a filler that the autoscaler passes over keeps no other workload off spot', async (t) => {
    const cluster = await open(t, { groups: { spot: [], 'on-demand': [100] } });
    const options = { ...QUICK, source: 'cluster-autoscaler', spec: STAYING };
    const drought = await Drought.over(t, cluster, options);
    await cluster.setPolicy(
      'filler',
      undefined,
      merge(README_POLICY, STAYING, { placement: { spillAfterSeconds: 3 } }),
    );
    await drought.run(deployment('filler', 4, template(await priority(cluster, -100))));
    const began = testClock().monotonic();
    await drought.run(app('web', 10));
    t.same(cluster.split('web'), [7, 3], `after ${(testClock().monotonic() - began) / 1000} s`);
    await untilEqual('the fillers', () => cluster.pods('filler').filter(isReady).length, 4);
  });
}
