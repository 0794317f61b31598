import t from 'tap';
import { requeueCases } from '../support/cases/requeueing.js';
import { COST, scaleTo, scalingCases } from '../support/cases/scaling.js';
import { E2eCluster, startSharedPlane } from '../support/e2e-cluster.js';
import { deployment, node, template } from '../support/objects.js';
import { until, untilEqual } from '../support/until.js';

const shared = await startSharedPlane(t);
const { plane } = shared;
const costWrites = (cluster) => cluster.proxy.writes(/pod-deletion-cost/).length;

/** Waits for work that was queued after whatever else the controllers had to do. */
async function roundTrip(cluster, name) {
  await cluster.api.create(node(name, 'spot', 0));
  await until('the group status', async () =>
    (await cluster.api.get('NodeGroup', 'spot')).status.containedNodes.includes(name),
  );
}

scalingCases(t, (t, options) => E2eCluster.open(t, shared, options));
requeueCases(t, (t, options) => E2eCluster.open(t, shared, options));

t.test('a hundred pods scale down in proportion, with few writes', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { groups: { a: [100], b: [100], c: [100] } });
  await cluster.setPolicy('web', { a: 1, b: 2, c: 7 });
  await cluster.api.create(deployment('web', 0));
  await scaleTo(cluster, 100, [10, 20, 70]);
  t.equal(costWrites(cluster), 100, 'one write for each new pod');
  await scaleTo(cluster, 50, [5, 10, 35]);
  await scaleTo(cluster, 10, [1, 2, 7]);
  await scaleTo(cluster, 3, [0, 1, 2]);
  t.equal(costWrites(cluster), 100, 'none for a change of replicas');

  const first = cluster.pods().find(({ metadata }) => metadata.annotations[COST] === '999999');
  await cluster.api.delete('Pod', first.metadata.name);
  await until(
    'the pod to go',
    () => !cluster.pods().some(({ metadata }) => metadata.uid === first.metadata.uid),
  );
  await scaleTo(cluster, 3, [0, 1, 2]);
  t.ok([101, 102].includes(costWrites(cluster)), 'one for the replacement, and at most one for the gap');
});

t.test('a settled cluster gets no writes but the lease, even after a restart', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { flags: ['--leader-elect', '--lease-seconds=3'] });
  await cluster.setPolicy('web', undefined, { rebalance: {} });
  await cluster.api.create(deployment('web', 0));
  await scaleTo(cluster, 10, [7, 3]);
  await untilEqual('ready pods', async () => (await cluster.status()).ready, 10);
  await cluster.condition('Rebalancing', 'NothingToMove');
  await roundTrip(cluster, 'first');
  t.equal(await cluster.extender.process.stop('SIGTERM'), 0);
  t.equal(
    (await cluster.api.get('Lease', 'kube-apportion')).spec.holderIdentity,
    '',
    'the lease is released',
  );
  cluster.proxy.exchanges.length = 0;
  await cluster.startExtender();
  await until('eight renewals', () => cluster.proxy.writes(/leases/).length >= 8);
  t.same(
    cluster.proxy.writes().filter(({ url }) => !url.includes('/leases')),
    [],
  );
});

t.test('new weights evict nothing, show as misplaced, and hold from the next rollout', async (t) => {
  const cluster = await E2eCluster.open(t, shared);
  await cluster.setPolicy('web');
  await cluster.api.create(deployment('web', 10));
  await plane.kubectl('wait', '--for=condition=Balanced', 'pp/web', '-n', cluster.namespace, '--timeout=90s');
  await cluster.expectSplit([7, 3]);
  await untilEqual('ready pods', async () => (await cluster.status()).ready, 10);
  const uids = () =>
    cluster
      .pods()
      .map(({ metadata }) => metadata.uid)
      .sort();
  const before = uids();
  await cluster.setPolicy('web', { spot: 3, 'on-demand': 7 });
  t.match(await cluster.status(), {
    misplaced: 4,
    workloads: [
      {
        kind: 'Deployment',
        name: 'web',
        entries: [
          { name: 'spot', desired: 3, placed: 7, ready: 7, waiting: 0, misplaced: 4 },
          { desired: 7, placed: 3 },
        ],
      },
    ],
  });
  t.match(
    await plane.kubectl('get', 'pp', '-n', cluster.namespace),
    /BALANCED +SPLIT +WAITING +MISPLACED.*\nweb +False +spot 7\/3, on-demand 3\/7 +0 +4 /,
  );
  await until('the group status', async () =>
    /NODES +READY.*\nspot +2 +2 /.test(await plane.kubectl('get', 'ng', 'spot')),
  );
  await until('the event', async () => (await cluster.events('Misplaced')).length === 1);
  t.same(uids(), before);
  await cluster.roll('v2');
  await cluster.untilRolledOut();
  await cluster.expectSplit([3, 7]);
});

t.test('pods of a scheduler that does not call us are reported', async (t) => {
  const cluster = await E2eCluster.open(t, shared, { flags: ['--scheduler-name=default-scheduler'] });
  cluster.own(
    await plane.startScheduler({ extender: null, config: { profiles: [{ schedulerName: 'plain' }] } }),
  );
  await cluster.setPolicy('web');
  await cluster.api.create(deployment('web', 4, template({ spec: { schedulerName: 'plain' } })));
  t.match(await cluster.condition('Scheduled', 'WrongScheduler'), 'placed without the policy, by plain');
  for (const kind of ['PropagationPolicy', 'Deployment']) {
    const read = async () =>
      (await cluster.events('WrongScheduler')).find((one) => one.involvedObject.kind === kind);
    t.match(await until(`the Event on the ${kind}`, read), {
      type: 'Warning',
      involvedObject: { name: 'web' },
      message: /without the policy/,
    });
  }
});
