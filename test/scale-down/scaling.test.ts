import t from 'tap';
import { COST, costs, scaleTo, scalingCases, seated } from '../support/cases/scaling.js';
import { deployment, node } from '../support/objects.js';
import { SimulatedCluster } from '../support/simulated/cluster.js';
import { until, untilEqual } from '../support/until.js';

scalingCases(t, (t, options) => SimulatedCluster.open(t, options));

t.test("an upgrade rewrites 0.1.0's costs, and a scale-down would be exact at every moment", async (t) => {
  const cluster = await SimulatedCluster.open(t, { groups: { spot: [100], 'on-demand': [100] } });
  await cluster.setPolicy('web', undefined, { rebalance: {} });
  await cluster.api.create(deployment('web', 0));
  await scaleTo(cluster, 20, [14, 6]);
  await cluster.extender.process.stop();
  const seatOf = ({ metadata }) => Number(metadata.annotations['kube-apportion/seat']);
  for (const pod of cluster.pods())
    await cluster.api.patch('Pod', pod.metadata.name, {
      metadata: { annotations: { [COST]: `${1e9 - seatOf(pod)}` } },
    });
  await untilEqual('the old costs', () => costs(cluster).at(-1), 1e9 - 20);
  const disorders = [];
  cluster.shared.kubelet.observers.add(() => {
    const bySeat = cluster.pods().sort((a, b) => seatOf(a) - seatOf(b));
    const all = bySeat.map(({ metadata }) => Number(metadata.annotations[COST]));
    if (all.some((cost, i) => cost >= all[i - 1])) disorders.push(all);
  });

  cluster.proxy.exchanges.length = 0;
  cluster.proxy.refuse = ({ body }) => (body.includes('"999995"') ? 503 : undefined);
  await cluster.startExtender();
  await until('a rewrite to be refused', () => cluster.proxy.writes(/"999995"/).length > 1);
  await cluster.condition('ScaleDownOrdered', 'ScaleDownOrdered');
  await cluster.scale(10);
  await cluster.expectSplit([7, 3]);
  t.same(
    costs(cluster),
    seated(10).map((cost, i) => (i < 5 ? 1e9 - i - 1 : cost)),
    'half-way',
  );
  cluster.proxy.refuse = () => undefined;
  await untilEqual('the costs', () => costs(cluster), seated(10));
  t.same([disorders, cluster.evictions], [[], 0]);
});

t.test("somebody else's cost is left alone and reported, and ours go with the policy", async (t) => {
  const cluster = await SimulatedCluster.open(t);
  await cluster.setPolicy('web');
  await cluster.api.create(deployment('web', 4));
  await cluster.untilCosted(4);
  await cluster.api.patch('Pod', cluster.pods()[0].metadata.name, {
    metadata: { annotations: { [COST]: '5' } },
  });
  t.match(await cluster.condition('ScaleDownOrdered', 'ForeignDeletionCost'), 'deletion cost of 1 pod');
  await cluster.api.delete('PropagationPolicy', 'web');
  await cluster.untilCosted(1);
  t.same(costs(cluster).filter(Boolean), [5]);
});

t.test('costs are ordered by node when a burst is over, or has lasted three minutes', async (t) => {
  const cluster = await SimulatedCluster.open(t, { groups: { spot: [4], 'on-demand': [1000] } });
  await cluster.setPolicy('web', { spot: 1 });
  await cluster.setPolicy('other', { 'on-demand': 1 });
  await cluster.api.createAll([deployment('web', 0), deployment('other', 0)]);
  const nodesOfFirstSeats = (count) =>
    new Set(
      cluster
        .pods('web')
        .filter(({ metadata }) => metadata.annotations?.['kube-apportion/seat'] <= count)
        .map(({ spec }) => spec.nodeName),
    ).size;
  const growOnto = async (name, replicas) => {
    await cluster.api.create(node(name, 'spot', 4));
    await cluster.scale(replicas);
    await cluster.pass(2000);
  };
  await cluster.scale(4);
  await cluster.pass(10_000);

  await cluster.scale(100, 'other');
  await growOnto('spot-1', 8);
  t.equal(nodesOfFirstSeats(2), 1, 'not while pods are being bound');
  await cluster.pass(5000);
  t.equal(nodesOfFirstSeats(2), 2);

  await cluster.scale(200, 'other');
  await growOnto('spot-2', 12);
  const seen = [];
  for (let pods = 1; pods <= 95; pods++) {
    await cluster.scale(200 + pods, 'other');
    await cluster.pass(2000);
    seen.push(nodesOfFirstSeats(3));
  }
  t.same([seen[80], seen[94]], [2, 3]);
});
