/** An entry's containers, when the webhook's proposal is wrong or the pod cannot have its pin. */
import t from 'tap';
import { app, Drought, NO_NODES } from '../support/drought.js';
import {
  deployment,
  GATED,
  labelled,
  merge,
  node,
  nodeGroup,
  PINNING,
  pod,
  policy,
  pooling,
  selecting,
  spill,
  template,
  withSite,
  workload,
} from '../support/objects.js';
import { cli } from '../support/processes.js';
import { Traffic } from '../support/proxy.js';
import { SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { groupOf, pinOf, siteOf, isPin } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

const SITES = { spot: withSite(7, 'spot'), 'on-demand': withSite(3, 'on-demand') };
const strays = (seen) => [...seen.values()].filter((one) => groupOf(one) && siteOf(one) !== groupOf(one));

async function open(t, spec = {}, weights = SITES, options?) {
  const cluster = await SimulatedPinningCluster.open(t, { ...options, flags: ['--leader-elect'] });
  await cluster.setPolicy('web', weights, merge(PINNING, spec));
  return { cluster, seen: cluster.trackPods() };
}

/** A replica that answers the webhook without the leader, and for which spot has all the weight. */
async function startMistaken(cluster) {
  const mistaken = await cluster.startReplica([], new Traffic());
  mistaken.reachesLeader = false;
  const stored = await cluster.api.get('PropagationPolicy', 'web');
  const { namespaced } = mistaken.state.policies;
  const { placement } = policy('web', { ...SITES, 'on-demand': withSite(0, 'on-demand') }).spec;
  const wrong = namespaced.read(merge(stored, { spec: { placement } }));
  namespaced.assume(wrong, () => false);
  return mistaken;
}

t.test(
  'with one replica no pod is replaced: in a burst, after a loss, in a rollout or in a StatefulSet',
  async (t) => {
    const { cluster, seen } = await open(t, {
      resourceSelectors: ['Deployment', 'StatefulSet'].flatMap((kind) => selecting(kind).resourceSelectors),
    });
    await cluster.api.createAll([deployment('web', 30), workload('StatefulSet', 'db', 10)]);
    await cluster.expectSplit([28, 12]);
    await cluster.api.delete(
      'Pod',
      cluster.pods('web').find((one) => groupOf(one) === 'on-demand').metadata.name,
    );
    await cluster.expectSplit([28, 12]);
    await cluster.roll('v2');
    await cluster.untilRolledOut();
    await cluster.expectSplit([28, 12]);
    t.same([strays(seen), cluster.evictions], [[], 0]);
  },
);

t.test('dry runs and refused creations leave no lasting trace in the proposals', async (t) => {
  const { cluster } = await open(t, pooling({ app: 'step' }));
  const step = (name) => pod(name, labelled({ app: 'step' }));
  const dry = async () => siteOf(await cluster.api.create(step('dry'), { dryRun: 'All' }));
  const sites = [await dry(), await dry()];
  t.same(sites, ['spot', 'spot']);
  const { admission } = cluster.shared.plane.server;
  const refuse = () => Promise.reject(new Error('over quota'));
  admission.add(refuse);
  await t.rejects(cluster.api.create(step('refused')));
  admission.delete(refuse);
  t.equal(await dry(), 'on-demand');
  await cluster.pass(5000);
  t.equal(await dry(), 'spot');
});

t.test('a pod with the values of an entry that has its share is replaced', async (t) => {
  const { cluster, seen } = await open(t);
  const mistaken = await startMistaken(cluster);
  await cluster.api.create(deployment('web', 10));
  await untilEqual('pods', () => cluster.pods().length, 10);
  const gated = await until(
    'seven to run',
    () => cluster.bound === 7 && cluster.pods().find((one) => !pinOf(one)),
  );
  t.match(
    await cluster.command('explain', gated.metadata.name),
    /Containers: as in spot .* to be replaced: it belongs in on-demand/,
  );
  await mistaken.stop();
  await cluster.expectSplit([7, 3]);
  t.same([strays(seen), cluster.evictions], [[], 3]);
});

for (const [cause, refuse] of [
  ['the webhook stays wrong', () => undefined],
  ['evictions are refused', ({ url }) => (url.includes('/eviction') ? 403 : undefined)],
])
  t.test(`when ${cause}, pods soon run where their values suit`, async (t) => {
    const { cluster, seen } = await open(t, spill(300));
    await startMistaken(cluster);
    cluster.proxy.refuse = refuse;
    await cluster.api.create(deployment('web', 10));
    await cluster.pass(15_000);
    t.same([cluster.split(), strays(seen)], [[10, 0], []]);
    t.ok(cluster.evictions <= 30);
  });

t.test("a pool's pod keeps its proposal, and only under Spill beyond the entry's maximum", async (t) => {
  const { cluster, seen } = await open(t, pooling({ app: 'step' }));
  await startMistaken(cluster);
  await cluster.api.createAll([0, 1, 2, 3].map((at) => pod(`step-${at}`, labelled({ app: 'step' }))));
  await cluster.expectSplit([4, 0]);
  await cluster.setPolicy(
    'web',
    { ...SITES, spot: { ...SITES.spot, maxReplicas: 4 } },
    pooling({ app: 'step' }),
  );
  await cluster.api.create(pod('step-4', labelled({ app: 'step' })));
  await cluster.condition('Scheduled', 'PodsGated');
  t.same([cluster.split(), strays(seen), cluster.evictions], [[4, 0, 1], [], 0]);
  await cluster.api.patch('PropagationPolicy', 'web', { spec: spill(300) });
  await cluster.expectSplit([5, 0]);
});

t.test("with no wait a pool's pod is proposed where there is room, which queued pods take too", async (t) => {
  const { cluster, seen } = await open(t, merge(pooling({ app: 'step' }), spill(0)), SITES, {
    groups: { spot: [4], 'on-demand': [100] },
  });
  const queued = { spec: { schedulingGates: [{ name: 'kueue.x-k8s.io/admission' }] } };
  for (let at = 0; at < 10; at++) {
    await cluster.api.create(pod(`step-${at}`, labelled({ app: 'step' }), queued));
    await cluster.pass(at % 2 ? 600 : 0);
  }
  for (const { metadata } of cluster.pods()) await cluster.api.patch('Pod', metadata.name, GATED);
  await cluster.expectSplit([4, 6]);
  t.same(strays(seen), []);
});

t.test("usage plans a pool's pods at their own size where an entry sets none", async (t) => {
  const made = (group, cpu, values) => (_, at) =>
    pod(`${group}-${at}`, labelled({ app: 'step' }), {
      metadata: { annotations: { 'kube-apportion/proposed': `${group}/${values}/${at}` } },
      spec: { nodeName: `${group}-0`, containers: [{ name: 'main', resources: { requests: { cpu } } }] },
    });
  const objects = [
    ...['spot', 'on-demand'].flatMap((name) => [nodeGroup(name), node(`${name}-0`, name)]),
    policy(
      'web',
      { spot: withSite(7, 'spot', { requests: { cpu: 2 } }), 'on-demand': 3 },
      merge(PINNING, pooling({ app: 'step' })),
    ),
    ...Array.from({ length: 7 }, made('spot', '2', 'hash')),
    ...Array.from({ length: 3 }, made('on-demand', '1', '')),
  ];
  const { groups } = JSON.parse(
    (await cli(['usage', '--from', '-', '-o', 'json'], { input: JSON.stringify(objects) })).stdout,
  );
  t.same(
    groups.map(({ planned }) => planned.cpu),
    [14_000, 3000],
  );
});

t.test("a pod whose pin is refused is replaced by one with the template's values", async (t) => {
  const { cluster, seen } = await open(t);
  cluster.proxy.refuse = (request) => (isPin(request) ? 403 : undefined);
  await cluster.api.create(deployment('web', 4));
  await untilEqual('running pods', () => cluster.bound, 4);
  t.same([...seen.values()].filter(groupOf).map(siteOf), Array(4).fill(undefined));
});

t.test(
  'a template that has our gate gets values too, and runs without them if no webhook answers',
  async (t) => {
    const { cluster, seen } = await open(t);
    await cluster.api.create(deployment('web', 10, template(GATED)));
    await cluster.expectSplit([7, 3]);
    t.same(strays(seen), []);
    cluster.answering = () => undefined;
    await cluster.scale(20);
    await cluster.expectSplit([14, 6]);
    const bare = strays(seen);
    t.same(bare.map(siteOf), Array(10).fill(undefined));
    t.match(
      await cluster.command('explain', bare[0].metadata.name),
      'It was not made with the containers that',
    );
  },
);

t.test('a pod that waits is replaced when its values are edited, and one that runs is not', async (t) => {
  const sized = (cpu) => ({ ...SITES, 'on-demand': withSite(3, 'on-demand', { requests: { cpu } }) });
  const { cluster } = await open(t, {}, sized(500));
  await cluster.api.create(deployment('web', 10));
  await cluster.refusals(3);
  await cluster.setPolicy('web', { ...sized(2), spot: withSite(7, 'edited') }, PINNING);
  await cluster.expectSplit([7, 3]);
  t.equal(cluster.evictions, 3);
});

t.test(
  "a drought is survived and undone, and the shortage and its probes have the entry's size",
  async (t) => {
    const cluster = await SimulatedPinningCluster.open(t, NO_NODES);
    const weights = { ...SITES, spot: withSite(7, 'spot', { requests: { cpu: 2 } }) };
    const drought = await Drought.over(t, cluster, { weights });
    const seen = cluster.trackPods();
    await drought.run(app('web', 10));
    t.ok((await drought.timeUntilReady({ web: 10 }, () => drought.reclaim())) < 15);
    await until(
      'the shortage',
      async () =>
        (await cluster.api.get('NodeGroup', 'spot')).status.shortages?.[0]?.shape.requests.cpu === 2000,
    );
    drought.autoscaler.dry.clear();
    await cluster.expectSplit([7, 3], 'web', 30 * 60_000);
    t.same(strays(seen), []);
    t.same(
      new Set([...drought.probes.values()].map(({ spec }) => spec.containers[0].resources.requests.cpu)),
      new Set(['2']),
    );
  },
);

t.test('the commands know containers from files', async (t) => {
  const groups = ['spot', 'on-demand'].flatMap((name) => [nodeGroup(name), node(`${name}-0`, name, 4)]);
  const run = (weights, spec, ...args) =>
    cli([...args, '--from', '-'], {
      input: JSON.stringify([...groups, deployment('web', 10), policy('web', weights, spec)]),
    });
  const larger = { ...SITES, spot: withSite(7, 'spot', { requests: { cpu: '1500m' } }) };
  t.match(await run(larger, PINNING, 'plan', '--check'), {
    code: 0,
    stdout: /spot: group In \(spot\)\s+containers:\s+\[{"name":"main"/,
  });
  const { groups: used } = JSON.parse((await run(larger, PINNING, 'usage', '-o', 'json')).stdout);
  t.same(
    used.map(({ planned }) => planned.cpu),
    [10_500, 3000],
  );
  t.match(await run(larger, { inject: 'SchedulerName' }, 'plan'), {
    code: 1,
    stderr: 'spec.inject must be NodeAffinity where an entry has containers',
  });
  const faulty = {
    spot: {
      weight: 1,
      containers: [{ name: 'main', env: [{ name: 'N', value: 4 }], resources: { limits: { cpu: -1 } } }],
    },
  };
  t.match(
    (await run(faulty, PINNING, 'plan')).stderr,
    /env\[0\].value must be a string \(put it in quotes\)[^]*limits.cpu must be a quantity/,
  );
});
