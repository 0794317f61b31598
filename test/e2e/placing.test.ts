import { writeFileSync } from 'node:fs';
import t from 'tap';
import { E2eCluster, startSharedPlane } from '../support/e2e-cluster.js';
import { deployment, merge, node, nodeGroup, pod, policy, template } from '../support/objects.js';
import { Proxy } from '../support/proxy.js';
import { groupOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

const shared = await startSharedPlane(t);
const { plane } = shared;
await plane.kubectl('create', 'priorityclass', 'high', '--value=1000');
const HIGH = template({ spec: { priorityClassName: 'high' } });

const post = async (cluster, verb, body) =>
  (await fetch(`${cluster.extender.url}/${verb}`, { method: 'POST', body: JSON.stringify(body) })).json();
const fillers = (nodeName, count) =>
  Array.from({ length: count }, (_, i) =>
    pod(`filler-${nodeName}-${i}`, { metadata: { labels: { app: 'filler' } }, spec: { nodeName } }),
  );

t.test('a burst of 300 at 1:2:7 over groups of unequal size is exact', async (t) => {
  const cluster = await E2eCluster.open(t, shared, {
    groups: { a: Array(12).fill(50), b: [50, 50, 50, 50], c: [150, 150] },
  });
  await cluster.setPolicy('web', { a: 1, b: 2, c: 7 });
  await cluster.api.create(deployment('web', 300));
  await cluster.expectSplit([30, 60, 210]);
  t.same(await cluster.events('FailedScheduling'), []);
});

t.test('a scale-up is exact while watch events arrive 2 s late', async (t) => {
  const cluster = await E2eCluster.open(t, shared);
  await cluster.api.create(deployment('web', 0));
  await cluster.setPolicy('web');
  await cluster.condition('Balanced', 'Balanced');
  cluster.proxy.watchDelayMs = 2000;
  await cluster.scale(100);
  await cluster.expectSplit([70, 30]);
});

t.test('rollouts finish at the split, and so does a rollback', async (t) => {
  const cluster = await E2eCluster.open(t, shared);
  await cluster.setPolicy('web');
  await cluster.api.create(deployment('web', 3));
  let version = 0;
  for (const [replicas, split] of [
    [3, [2, 1]],
    [10, [7, 3]],
  ]) {
    await cluster.scale(replicas);
    for (const [maxSurge, maxUnavailable] of [
      [1, 0],
      ['25%', '25%'],
      ['100%', 0],
    ]) {
      await cluster.api.patch('Deployment', 'web', {
        spec: { strategy: { rollingUpdate: { maxSurge, maxUnavailable } } },
      });
      await cluster.roll(`v${++version}`);
      await cluster.untilRolledOut();
      await cluster.expectSplit(split);
    }
  }
  await cluster.untilCosted(10);
  // minReadySeconds holds the rollout halfway until it is taken back.
  const halfway = { minReadySeconds: 500, strategy: { rollingUpdate: { maxSurge: 3, maxUnavailable: 3 } } };
  await cluster.api.patch(
    'Deployment',
    'web',
    merge({ spec: halfway }, template({ metadata: { labels: { version: 'bad' } } })),
  );
  await until('new pods', () =>
    cluster.pods().some((pod) => pod.metadata.labels.version === 'bad' && pod.spec.nodeName),
  );
  await cluster.api.patch(
    'Deployment',
    'web',
    merge({ spec: { minReadySeconds: 0 } }, template({ metadata: { labels: { version: `v${version}` } } })),
  );
  await cluster.untilRolledOut();
  await cluster.expectSplit([7, 3]);
});

t.test('pods of a full group wait, and their message names it', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { groups: { a: [20], b: [20], c: [0] } });
  await cluster.setPolicy('web', { a: 1, b: 1, c: 1 });
  await cluster.api.create(deployment('web', 9));
  await cluster.expectSplit([3, 3, 0, 3]);
  const [message] = await cluster.refusals(3);
  t.match(message, /web: a has its share \(3 of 3\); waiting for c \(0 of 3\), where no node fits/);
  await cluster.setRoom('c-0', 20);
  await cluster.expectSplit([3, 3, 3]);
});

t.test('a pod whose bind fails five times holds one reservation throughout', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { bare: true });
  await cluster.startExtender();
  const binds = await cluster.startProxiedScheduler({ podMaxBackoffSeconds: 1 });
  let unlucky;
  let failures = 0;
  binds.refuse = ({ url }) =>
    url.endsWith('/binding') && url === (unlucky ??= url) && failures < 5 ? (failures++, 403) : undefined;
  await cluster.setPolicy('web');
  await cluster.api.create(deployment('web', 10));
  await untilEqual('reservations', async () => [cluster.split()[2], await cluster.reservations()], [1, 1]);
  const seen = new Set();
  await until('five failures', async () => {
    const count = await cluster.reservations();
    if (failures < 5) seen.add(count);
    return failures === 5;
  });
  t.same([...seen], [1]);
  await cluster.expectSplit([7, 3]);
  await untilEqual('reservations', () => cluster.reservations(), 0);
});

t.test(
  'workloads of the same name in another namespace, and policies that name nothing, affect nobody',
  async (t) => {
    const cluster = await E2eCluster.open(t, shared);
    const other = await E2eCluster.open(t, shared, { bare: true, groups: {} });
    await other.setPolicy('web', { spot: 1, 'on-demand': 4 });
    await cluster.setPolicy('web');
    await cluster.setPolicy('ghost', { nowhere: 1 });
    await Promise.all([cluster, other].map(({ api }) => api.create(deployment('web', 10))));
    await cluster.api.createAll([
      deployment('free', 3),
      pod('debug', { metadata: { labels: { app: 'debug' } } }),
    ]);
    await cluster.expectSplit([7, 3], 'web');
    await untilEqual(
      'the other workload',
      () =>
        other
          .pods()
          .map(groupOf)
          .filter((group) => group === 'on-demand').length,
      8,
    );
    await untilEqual('bound pods', () => cluster.bound, 14);
    await cluster.api.create(pod('lookalike', { metadata: { labels: { app: 'web' } } }));
    await untilEqual('bound pods', () => cluster.bound, 15);
    t.match(
      await cluster.condition('GroupsReady', 'GroupMissing', 'ghost'),
      'node group nowhere does not exist',
    );
    t.match(await cluster.condition('Selecting', 'NoMatch', 'ghost'), 'Deployment/ghost matches nothing');
  },
);

t.test('a node in two entries counts in the first', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { groups: { spot: [20], 'on-demand': [20] } });
  await cluster.api.create(nodeGroup('all', { matchExpressions: [{ key: 'group', operator: 'Exists' }] }));
  await cluster.setPolicy('web', { spot: 7, all: 3 });
  t.match(await cluster.condition('GroupsReady', 'EntriesOverlap'), 'all shares 1 node with spot');
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([7, 3]);
});

t.test('an unknown node is refused alone, and a bound pod reserves nothing', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { groups: { spot: [20], 'on-demand': [2] } });
  await cluster.setPolicy('web');
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([7, 2, 1]);
  await untilEqual('reservations', () => cluster.reservations(), 0);
  const Pod = cluster.pods().find(({ spec }) => spec.nodeName);
  const reply = await post(cluster, 'filter', { Pod, NodeNames: ['spot-0', 'on-demand-0', 'ghost'] });
  t.same(reply.NodeNames, ['on-demand-0']);
  t.match(reply.FailedAndUnresolvableNodes, { ghost: /not known/, 'spot-0': /has its share/ });
  t.equal(await cluster.reservations(), 0);
  await cluster.api.create(node('on-demand-1', 'on-demand'));
  await cluster.expectSplit([7, 3]);
});

for (const nodeCacheCapable of [true, false]) {
  t.test(
    `preemption evicts one pod, in the entry that is behind (nodeCacheCapable: ${nodeCacheCapable})`,
    async (t) => {
      const cluster = await E2eCluster.open(t, shared, {
        groups: { spot: [5, 5], 'on-demand': [5] },
        bare: true,
        stanza: { nodeCacheCapable },
      });
      await cluster.startExtender();
      const recorder = await Proxy.start(cluster.extender.url);
      t.teardown(() => recorder.stop());
      await cluster.startScheduler(recorder.url);
      await cluster.setPolicy('web');
      await cluster.api.createAll([...fillers('spot-0', 3), ...fillers('on-demand-0', 3)]);
      await cluster.expectSplit([3, 3], 'filler');
      // Nine pods fill every node at 7/2, which leaves the tenth to preempt.
      await cluster.api.create(deployment('web', 10, HIGH));
      await cluster.expectSplit([7, 3], 'web');
      await cluster.expectSplit([3, 2], 'filler');
      if (process.env.RECORD_FIXTURES) {
        const kinds = 'nodes,nodegroups,propagationpolicies,deployments,replicasets';
        const objects = JSON.parse(
          await plane.kubectl('get', kinds, '-n', cluster.namespace, '-o', 'json'),
        ).items;
        const exchanges = recorder.exchanges.map(({ url, body, reply }) => ({ url, body, reply }));
        writeFileSync(
          `test/fixtures/scheduler-${nodeCacheCapable ? 'names' : 'nodes'}.json`,
          JSON.stringify({ objects, exchanges }, null, 1),
        );
      }
    },
  );
}

t.test('ten preemptors evict exactly ten pods', async (t) => {
  // One pod a node. Where preemptors share a node, kube-scheduler may evict more than it needs, even with no extender.
  const groups = { spot: Array(10).fill(1), 'on-demand': Array(10).fill(1) };
  const cluster = await E2eCluster.open(t, shared, { groups });
  await cluster.api.createAll(
    Object.entries(groups).flatMap(([group, rooms]) =>
      rooms.flatMap((room, i) => fillers(`${group}-${i}`, room)),
    ),
  );
  await cluster.expectSplit([10, 10]);
  await cluster.setPolicy('web');
  await cluster.api.create(deployment('web', 10, HIGH));
  await cluster.expectSplit([7, 3], 'web');
  await cluster.expectSplit([3, 7], 'filler');
});

t.test('pods that require a policy wait for it', async (t) => {
  const cluster = await E2eCluster.open(t, shared);
  const requiring = template({ metadata: { annotations: { 'kube-apportion/require-policy': 'true' } } });
  await cluster.api.create(deployment('web', 10, requiring));
  t.match((await cluster.refusals(10))[0], 'waiting for a PropagationPolicy');
  await cluster.api.create(policy('web'));
  await cluster.expectSplit([7, 3]);
});
