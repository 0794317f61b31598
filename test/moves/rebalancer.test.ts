import t from 'tap';
import { StatusWriter } from '../../src/leader/status-writer.js';
import { patchPolicyStatus } from '../../src/leader/writes.js';
import { RELEASED } from '../../src/api/annotations.js';
import { Metrics } from '../../src/metrics/metrics.js';
import { Rebalancer } from '../../src/moves/rebalancer.js';
import { followSupply } from '../../src/shortages/supply.js';
import { fakeApi } from '../support/fake-api.js';
import { FakeCluster } from '../support/fake-cluster.js';
import {
  deployment,
  EVICT,
  merge,
  node,
  nodeGroup,
  ownedBy,
  policy,
  selecting,
  workload,
} from '../support/objects.js';
import { fakeRuntime } from '../support/runtime.js';
import { until } from '../support/until.js';

function rebalancing(t, cluster, client) {
  const runtime = fakeRuntime(t, cluster.clock);
  const context = {
    ...runtime,
    state: cluster.state,
    client,
    schedulerNames: [],
    recorder: { record() {} },
    statusWriter: new StatusWriter((...write) => patchPolicyStatus(context, ...write)),
    metrics: new Metrics(cluster.state, cluster.clock),
  };
  return {
    rebalancer: new Rebalancer(context, followSupply(context, { namespace: 'own', install: 'test' })),
    runtime,
  };
}

/** A state at 4/6, and a server that agrees with it except for `truth`: what a dead watch has not told us. */
async function outcome(t, { truth = {}, refusals = {}, rounds = undefined } = {}) {
  const cluster = new FakeCluster();
  cluster.run({ 'spot-0': 4, 'on-demand-0': 6 });
  const web = cluster.put(deployment('web', 10));
  const stored = {
    propagationpolicies: cluster.put(merge(policy('web', undefined, EVICT), { status: { rounds } })),
    deployments: web,
    replicasets: cluster.owner,
    nodegroups: nodeGroup('spot'),
    nodes: cluster.put(node('spot-0', 'spot')),
    pods: cluster.pod(),
  };
  cluster.state.nodes.remove(node('spot-1', 'spot'));
  const constant = {
    nodegroups: [nodeGroup('on-demand')],
    nodes: [cluster.put(node('on-demand-0', 'on-demand'))],
  };
  const { client, calls } = await fakeApi(t, ({ url, request, response }) => {
    const plural = url.pathname.split('/').at(-1);
    if (request.method !== 'GET')
      return response.writeHead(refusals[plural] ?? 200).end(JSON.stringify(stored.propagationpolicies));
    const items = [merge(stored[plural], truth[plural] ?? {}), ...(constant[plural] ?? [])];
    response.end(JSON.stringify({ metadata: { resourceVersion: '1' }, items }));
  });
  const { rebalancer, runtime } = rebalancing(t, cluster, client);
  await cluster.clock.advance(500);
  const [{ reason }] = await until('the start to end', async () => {
    const causes = await rebalancer.causesFor(cluster.state.policies.get('default/web'));
    return causes && causes[0].message !== 'moving 1 pod' && causes;
  });
  runtime.stop();
  return [
    reason,
    calls.filter(({ request }) => request.method !== 'GET').map(({ url }) => url.pathname.split('/').at(-1)),
  ];
}

t.test('a batch is tried as a dry run, stored, and only then carried out', async (t) => {
  t.same(await outcome(t), ['Moving', ['eviction', 'status', 'eviction']]);
});

t.test('nothing follows the dry run when the server knows better than the state', async (t) => {
  const truths = [
    { propagationpolicies: { metadata: { generation: 2 } } },
    { deployments: { metadata: { generation: 2 } } },
    { replicasets: { status: { availableReplicas: 9 } } },
    { nodegroups: { spec: { matchLabels: { group: 'other' } } } },
    { nodes: { spec: { unschedulable: true } } },
    { nodes: { metadata: { labels: { group: 'other' } } } },
    { pods: { spec: { overhead: { cpu: '99' } } } },
  ];
  await Promise.all(
    truths.map(async (truth) =>
      t.same(await outcome(t, { truth }), ['Rechecking', ['eviction']], JSON.stringify(truth)),
    ),
  );
});

t.test('a refused eviction is reported', async (t) => {
  for (const status of [403, 429])
    t.same(await outcome(t, { refusals: { eviction: status } }), ['EvictionRefused', ['eviction']]);
});

t.test('a batch that cannot be stored evicts nothing', async (t) => {
  t.same(await outcome(t, { refusals: { status: 500 } }), [
    'EvictionRefused',
    ['eviction', 'status', 'status'],
  ]);
});

t.test('a back-off that release 0.1.0 stored still holds', async (t) => {
  const round = {
    workload: 'Deployment/web',
    revisionUID: 'ReplicaSet/web-1',
    startedAt: '2026-01-01T00:00:00.000Z',
    generation: 0,
    replicas: 10,
    expectedMisplaced: 2,
    evictions: [],
    failures: 1,
    retryAt: '2999-01-01T00:05:00.000Z',
    lastFailure: 'a replacement landed in the wrong place',
  };
  t.same(await outcome(t, { rounds: [round] }), ['BackingOff', []]);
});

t.test('a request that hangs holds up neither another start nor an open move', async (t) => {
  const cluster = new FakeCluster({ spot: 1, 'on-demand': 0 }, merge(EVICT, selecting('ReplicaSet')));
  for (const name of ['a', 'b']) {
    const owner = cluster.put(workload('ReplicaSet', name, 1, { status: { availableReplicas: 1 } }));
    cluster.run({ 'on-demand-0': 1 }, ownedBy(owner), { metadata: { name } });
  }
  const { client, calls } = await fakeApi(t, () => undefined);
  rebalancing(t, cluster, client);
  await cluster.clock.advance(1000);
  const metadata = { name: 'released', labels: { [RELEASED]: '1' }, ownerReferences: [] };
  cluster.run({ 'spot-0': 1 }, { metadata });
  await cluster.clock.advance(1000);
  await until('three requests', () => calls.length === 3);
  t.same(calls.map(({ url }) => url.pathname.split('/pods/')[1]).sort(), [
    'a/eviction',
    'b/eviction',
    'released',
  ]);
});
