/** Which pool a pod is in, as policies, namespaces and owners come and go. */
import t from 'tap';
import { DELETION_COST } from '../../src/api/annotations.js';
import { Drought, app, NO_NODES } from '../support/drought.js';
import {
  clusterPolicy,
  deployment,
  job,
  JOBS,
  labelled,
  merge,
  namespace,
  node,
  nodeGroup,
  OPTED_OUT,
  ownedBy,
  PINNING,
  pod,
  policy,
  pooling,
  REBALANCE,
  spill,
  template,
} from '../support/objects.js';
import { cli } from '../support/processes.js';
import { SimulatedCluster, SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { groupOf, isGated, pinOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

const STEP = { role: 'step' };
const steps = (length, prefix = 'step', ...more) =>
  Array.from({ length }, (_, at) => pod(`${prefix}-${at}`, labelled({ ...STEP, app: prefix }), ...more));
const ownerOf = ({ extender }, name) => {
  const { owner } = [...extender.state.pods.values()].find((one) => one.name.startsWith(name)) ?? {};
  return owner && `${owner.kind}/${owner.name.replace(/-\w{8}$/, '')}`;
};
const expectOwner = async (t, cluster, name, wanted) =>
  t.equal(await untilEqual(`the owner of ${name}`, () => ownerOf(cluster, name), wanted), wanted);

for (const Cluster of [SimulatedCluster, SimulatedPinningCluster]) {
  t.test(`${Cluster.name}: a new pod takes the lowest vacant seat, and none is ever moved`, async (t) => {
    const cluster = await Cluster.open(t);
    await cluster.setPolicy('web', undefined, merge(cluster.pins ? PINNING : {}, pooling(STEP), REBALANCE));
    await cluster.api.createAll(steps(10));
    await cluster.expectSplit([7, 3]);
    for (const { metadata } of cluster.pods().filter((one) => groupOf(one) === 'on-demand'))
      await cluster.api.delete('Pod', metadata.name);
    t.match(await cluster.condition('Rebalancing', 'Immovable'), 'Pool/role=step: its pods run to their end');
    await cluster.restartExtender();
    await cluster.api.createAll(steps(3, 'late'));
    await cluster.expectSplit([0, 3], 'late');
    t.same(
      [cluster.evictions, cluster.pods().filter(({ metadata }) => metadata.annotations?.[DELETION_COST])],
      [0, []],
    );
  });
}

t.test(
  'no pod joins a pool by naming it as its owner, and a namespace has 50 pod selectors at most',
  async (t) => {
    const cluster = await SimulatedPinningCluster.open(t);
    await cluster.setPolicy('web', undefined, pooling(STEP));
    const { workloads, pods } = cluster.extender.state;
    const [pool] = workloads.pools.values();
    for (const kind of [pool.kind, 'Other'])
      pods.put(
        pod(
          'forged',
          { metadata: { namespace: 'other', uid: kind } },
          ownedBy({ ...pool, kind, metadata: pool }),
        ),
      );
    t.equal(pool.replicas, 0);

    const resourceSelectors = Array.from(
      { length: 50 },
      (_, at) => pooling({ id: `${at}` }).resourceSelectors[0],
    );
    await cluster.pass(1000);
    await cluster.setPolicy('many', undefined, { resourceSelectors });
    t.equal(
      await cluster.condition('Selecting', 'UnsupportedSelector', 'many'),
      "selector Pool/id=49: only a namespace's oldest 50 pod selectors have a pool",
    );
    await cluster.api.delete('PropagationPolicy', 'web');
    await cluster.condition('Selecting', 'Selecting', 'many');
  },
);

t.test('pods follow policies, labels and their workload into a pool and out of it', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t);
  await cluster.api.createAll([...steps(1), deployment('web', 2, template(labelled(STEP)))]);
  await cluster.setPolicy('pool', undefined, merge(PINNING, pooling(STEP)));
  await expectOwner(t, cluster, 'step', 'Pool/role=step');
  await expectOwner(t, cluster, 'web', 'Pool/role=step');

  const byLabel = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    labelSelector: { matchLabels: { split: 'yes' } },
  };
  await cluster.setPolicy('web', undefined, { resourceSelectors: [byLabel] });
  await cluster.api.patch('Deployment', 'web', labelled({ split: 'yes' }));
  await expectOwner(t, cluster, 'web', 'ReplicaSet/web');
  await cluster.untilCosted(2);
  await cluster.api.delete('PropagationPolicy', 'web');
  await expectOwner(t, cluster, 'web', 'Pool/role=step');
  await cluster.untilCosted(0);

  await cluster.setPolicy('younger', undefined, pooling({ app: 'step' }));
  await cluster.setPolicy('named', undefined, {
    resourceSelectors: [{ apiVersion: 'v1', kind: 'Pod', name: 'step-0' }],
  });
  await expectOwner(t, cluster, 'step', 'Pool/step-0');
  await cluster.api.delete('PropagationPolicy', 'named');
  await expectOwner(t, cluster, 'step', 'Pool/role=step');
  await cluster.api.patch('Pod', 'step-0', labelled({ role: 'other' }));
  await expectOwner(t, cluster, 'step', 'Pool/app=step');
  for (const name of ['pool', 'younger']) await cluster.api.delete('PropagationPolicy', name);
  await expectOwner(t, cluster, 'step', undefined);
  await untilEqual('pools', () => cluster.extender.state.workloads.pools.size, 0);
});

t.test("a namespace's pool takes a Job's pods from a cluster policy, but not a Deployment's", async (t) => {
  const cluster = await SimulatedPinningCluster.open(t);
  const { resourceSelectors } = clusterPolicy('all').spec;
  await cluster.shared.plane.api.create(
    clusterPolicy('all', undefined, {
      ...PINNING,
      resourceSelectors: [...resourceSelectors, ...JOBS.resourceSelectors],
    }),
  );
  await cluster.setPolicy('pool', undefined, merge(PINNING, pooling(STEP)));
  await cluster.api.create(deployment('web', 1, template(labelled(STEP))));
  await cluster.api.createAll(steps(1, 'step', ownedBy(await cluster.api.create(job('once', 1)))));
  await expectOwner(t, cluster, 'step', 'Pool/role=step');
  await expectOwner(t, cluster, 'web', 'ReplicaSet/web');
  await cluster.setPolicy('jobs', undefined, JOBS);
  await expectOwner(t, cluster, 'step', 'Job/once');
});

t.test(
  'a cluster policy has a pool in each namespace, also a new one, and leaves out what opts out or belongs to a node',
  async (t) => {
    const cluster = await SimulatedPinningCluster.open(t);
    const { api } = cluster.shared.plane;
    await api.create(clusterPolicy('all', undefined, merge(PINNING, pooling(STEP))));
    await until('its status', async () => (await api.get('ClusterPropagationPolicy', 'all')).status);
    const ofNode = (kind) => ({
      metadata: { ownerReferences: [{ apiVersion: 'v1', kind, name: 'n', uid: 'n', controller: true }] },
    });
    for (const more of [
      labelled(OPTED_OUT),
      { metadata: { annotations: OPTED_OUT } },
      ofNode('DaemonSet'),
      ofNode('Node'),
    ])
      t.notOk(isGated(await cluster.api.create(steps(1, 'alone', more)[0], { dryRun: 'All' })));
    await cluster.api.create(
      deployment('ledger', 1, merge(template(labelled(STEP)), { metadata: { annotations: OPTED_OUT } })),
    );
    await expectOwner(t, cluster, 'ledger', 'ReplicaSet/ledger');

    // Its first pod reaches the webhook before the watch shows the namespace.
    const early = api.in('new').create(steps(1, 'early')[0]);
    await api.create(namespace('new'));
    await until('a pin', () => cluster.shared.kubelet.podsOf('early').some(pinOf));
    t.ok(isGated(await early));
    await cluster.api.createAll(steps(10));
    await cluster.expectSplit([7, 3], 'step');
    await untilEqual(
      'the pools',
      async () => (await api.get('ClusterPropagationPolicy', 'all')).status.workloadCount,
      2,
    );
  },
);

t.test("a pool's pods fall back from a short group, and one that is stuck is not evicted", async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, NO_NODES);
  const drought = await Drought.over(t, cluster);
  await drought.run(app('web', 10));
  await drought.timeUntilReady({ web: 10 }, () => drought.reclaim());
  await until(
    'the shortage',
    async () => (await cluster.api.get('NodeGroup', 'spot')).status.shortages?.length,
  );
  await cluster.setPolicy('pool', undefined, merge(PINNING, spill(300), pooling(STEP)));
  await cluster.api.createAll(steps(10));
  await cluster.expectSplit([0, 10], 'step');
  await until('an Event on the policy', async () =>
    (await cluster.events('Spilled')).some(
      ({ involvedObject, message }) =>
        involvedObject.name === 'pool' && message.startsWith('Pool/role=step: '),
    ),
  );

  const { evictions } = cluster;
  cluster.proxy.refuse = ({ method, url }) =>
    method === 'PATCH' && url.includes('/pods/stuck') ? 403 : undefined;
  await cluster.api.createAll(steps(1, 'stuck'));
  await cluster.pass(60_000);
  t.same([cluster.pods('stuck').map(isGated), cluster.evictions], [[true], evictions]);
  t.notOk(isGated(await cluster.api.create(steps(1, 'next')[0])), 'later pods pass');
});

t.test(
  'the commands know pools from files, and name a selector that has neither a name nor labels',
  async (t) => {
    const running = steps(10).map((one, at) =>
      merge(one, { spec: { nodeName: at < 9 ? 'spot-0' : 'on-demand-0' } }),
    );
    const cluster = [
      ...['spot', 'on-demand'].flatMap((name) => [nodeGroup(name), node(`${name}-0`, name)]),
      ...running,
    ];
    const run = async (one, ...args) => {
      const { code, stdout } = await cli([...args, '--from', '-'], {
        input: JSON.stringify([...cluster, one]),
      });
      return `${code} ${stdout.replace(/\s+/g, ' ')}`;
    };
    for (const one of [policy, clusterPolicy].map((make) => make('steps', undefined, pooling(STEP)))) {
      t.match(await run(one, 'status'), /spot 9\/7 .* 1\/3 .*Pool\/role=step: 2 pods misplaced/);
      t.match(await run(one, 'plan', '--check'), /^0 .*Pool\/role=step spot 9 7 -2/);
    }
    const own = policy('steps', undefined, pooling(STEP));
    t.match(await run(own, 'usage'), 'spot 90% 9 70% 7 70% 7');
    t.match(await run(own, 'explain', 'step-9'), 'Workload: Pool/role=step Policy: default/steps');
    t.match(
      await run(policy('steps', undefined, pooling({ role: 'other' })), 'explain', 'step-9'),
      'no kind: Pod selector matches it',
    );
    t.match(
      await run(policy('steps', undefined, pooling({})), 'plan', '--check'),
      /^1 .*it needs name or labelSelector.*UnsupportedSelector/,
    );
  },
);
