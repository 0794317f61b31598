import t from 'tap';
import { deployment, PINNING, pod } from '../support/objects.js';
import { SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { isGated, pinOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

const ROOMY = { groups: { spot: [300], 'on-demand': [300] } };

t.test('the leader is killed in mid-burst', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, {
    ...ROOMY,
    flags: ['--leader-elect', '--lease-seconds=8'],
  });
  await cluster.extender.process.logged(/became the leader/);
  await cluster.startReplica();
  await cluster.setPolicy('web', undefined, PINNING);
  // Some pins reach the API server and some do not, as they would on the wire.
  let pins = 0;
  cluster.proxy.hold = ({ body }) =>
    body.includes('schedulingGates') && ++pins > 60 && pins % 2 ? new Promise(() => undefined) : undefined;
  await cluster.api.create(deployment('web', 200));
  await until('a burst', () => pins > 60);
  await cluster.extender.process.stop();
  cluster.proxy.hold = () => undefined;
  await cluster.expectSplit([140, 60]);
  t.equal(cluster.pods().filter(pinOf).length, 200);
  const seats = () =>
    cluster
      .pods()
      .map(({ metadata }) => Number(metadata.annotations['kube-apportion/seat']))
      .sort((a, b) => a - b);
  await untilEqual(
    'the seats',
    seats,
    Array.from({ length: 200 }, (_, i) => i + 1),
  );
});

t.test('pods are deleted at random while our watches run 2 s late', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, ROOMY);
  await cluster.setPolicy('web', undefined, PINNING);
  cluster.proxy.watchDelayMs = 2000;
  await cluster.api.createAll([deployment('web', 40), deployment('other', 2)]);
  let seed = 1;
  for (let round = 0; round < 5; round++) {
    await until('most pods to be pinned', () => cluster.pods('web').filter(pinOf).length > 33);
    const pods = cluster.pods('web');
    for (let i = 0; i < 8; i++) {
      seed = (seed * 48271) % 2147483647;
      await cluster.api.delete('Pod', pods[seed % pods.length].metadata.name, { gracePeriodSeconds: 0 });
    }
  }
  await until(
    'every pod',
    async () => (await cluster.api.list('Pod')).filter(({ spec }) => spec.nodeName).length === 42,
  );
  await cluster.expectSplit([28, 12], 'web');
  t.equal(await cluster.metric('request_duration_seconds_count{verb="mutate",outcome="leaderless"}'), 0);
  t.same(cluster.proxy.writes(/\/pods\/other-/), [], 'unrelated pods had no gate to lift');
});

t.test('no pod is gated while nobody can hold the lease', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, { flags: ['--leader-elect', '--lease-seconds=6'] });
  await cluster.setPolicy('web', undefined, PINNING);
  await cluster.api.create(deployment('web', 1));
  const { metadata } = await until('a pinned pod', () => cluster.pods().find(pinOf));
  const copy = pod('dry', { metadata: { ownerReferences: metadata.ownerReferences } });
  const wouldGate = async () => isGated(await cluster.api.create(copy, { dryRun: 'All' }));
  cluster.proxy.refuse = ({ url }) => (url.includes('/leases') ? 403 : undefined);
  await untilEqual('gating', wouldGate, false);
  await cluster.scale(3);
  t.equal(await untilEqual('bound pods', () => cluster.bound, 3), 3);
  cluster.proxy.refuse = () => undefined;
  await untilEqual('gating', wouldGate, true);
});
