import t from 'tap';
import { eventAbout } from '../support/autoscaler-voice.js';
import { droughtCases } from '../support/cases/droughts.js';
import { app, Drought, MINUTE, NO_NODES } from '../support/drought.js';
import { deployment, isIn, merge, node, requiring, spill, template } from '../support/objects.js';
import { SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { pinOf } from '../support/test-cluster.js';
import { until } from '../support/until.js';

const ONE_AT_A_TIME = { spec: { strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } } };
const asking = (cpu) =>
  template({ spec: { containers: [{ name: 'main', resources: { requests: { cpu } } }] } });

async function open(t, options?) {
  const cluster = await SimulatedPinningCluster.open(t, NO_NODES);
  return { cluster, drought: await Drought.over(t, cluster, options) };
}

const waiting = (cluster, name?) => cluster.pods(name).filter(({ spec }) => !spec.nodeName);

droughtCases(t, (t, options) => SimulatedPinningCluster.open(t, options));

for (const [source, scanMs] of [
  ['karpenter', 1000],
  ['eks-auto-mode/compute', 1000],
  ['cluster-autoscaler', 4000],
])
  t.test(`under ${source}, a drought takes at most 10 s longer than without a policy`, async (t) => {
    const seconds = [];
    for (const make of [app, deployment]) {
      await t.test(make.name, async (t) => {
        const { cluster, drought } = await open(t, { source, scanMs });
        // Without a policy it must start on spot too, or it would lose nothing.
        if (make === deployment) await drought.setDry('on-demand');
        await drought.run(make('web', 10, ONE_AT_A_TIME));
        await drought.setDry();
        const reclaim = await drought.timeUntilReady({ web: 10 }, () => drought.reclaim());
        await cluster.pass(10_000);
        const replaced = cluster.evictions;
        const growth = await drought.timeUntilReady({ web: 20 }, () => cluster.scale(20));
        const rollout = await drought.timeUntilReady({}, () =>
          cluster.roll('v2').then(() => cluster.untilRolledOut()),
        );
        seconds.push([reclaim, growth, rollout, await drought.run(make('other', 10))]);
        t.equal(cluster.evictions, replaced, 'after the reclaim, no pod is replaced');
      });
    }
    const [ours, plain] = seconds;
    t.same(
      ours.filter((time, step) => time > plain[step] + 10),
      [],
      `${ours} against ${plain}`,
    );
  });

t.test('if no autoscaler says anything, no pod waits once a probe has', async (t) => {
  const { cluster, drought } = await open(t, { source: undefined });
  await drought.run(app('web', 10, ONE_AT_A_TIME));
  const first = await drought.timeUntilReady({ web: 10 }, () => drought.reclaim());
  t.ok(first > 300 && first < 310, `${first} s`);
  t.match(await drought.condition('TimedOut'), 'none came in time');
  await drought.untilProbed(6 * MINUTE);
  for (const pause of [0, 80 * MINUTE]) {
    await cluster.pass(pause);
    await cluster.roll(`v${pause}`);
    await cluster.untilRolledOut();
    t.ok((await drought.run(app(`other-${pause}`, 10))) < 10);
  }
  t.equal(cluster.evictions, 6, 'the seventh lost pod took free room');
});

for (const source of ['karpenter', undefined])
  t.test(
    `with a wait that is shorter than a node takes, no pod is left on dry spot (${source})`,
    async (t) => {
      const { cluster, drought } = await open(t, { source, bootMs: 15_000, spec: spill(5) });
      drought.autoscaler.dry.add('spot');
      t.ok((await drought.run(app('web', 10))) < 45);
      await cluster.expectSplit([0, 10]);
    },
  );

t.test('pods wait for nodes that take long, also those that get no nomination', async (t) => {
  const { cluster, drought } = await open(t, { bootMs: 2 * MINUTE });
  await drought.run(app('web', 30));
  await cluster.expectSplit([21, 9]);
  t.equal((await cluster.events('Nominated')).length < 30, true, 'the rate limit dropped some');
  t.same([cluster.evictions, drought.probes.size], [0, 0]);
});

t.test('a pod spills when the cloud refuses the node for which it was nominated', async (t) => {
  const { cluster, drought } = await open(t, { bootMs: MINUTE });
  await cluster.api.create(app('web', 10));
  await until('nominations', async () => (await cluster.events('Nominated')).length === 10);
  await cluster.pass(20_000);
  t.equal(cluster.evictions, 0);
  t.ok((await drought.timeUntilReady({ web: 10 }, async () => drought.autoscaler.failing.add('spot'))) < 70);
});

t.test('pods whose Events are late or lost follow their sibling', async (t) => {
  const { drought } = await open(t);
  await drought.run(app('web', 10));
  let said = 0;
  Object.assign(drought.autoscaler.voice, { delayMs: 20_000, drops: () => ++said > 1 });
  const seconds = await drought.timeUntilReady({ web: 10 }, () => drought.reclaim());
  t.ok(seconds > 20 && seconds < 30, `${seconds} s`);
});

t.test('odd workloads do not push an ordinary one off spot', async (t) => {
  const { cluster, drought } = await open(t);
  drought.pools.push(node('on-demand', 'on-demand', 16, { metadata: { labels: { zone: 'c' } } }));
  await drought.run(
    app('zoned', 4, template(requiring({ matchExpressions: [isIn('zone', 'c')] }))),
    app('large', 4, asking('8')),
  );
  await cluster.api.create(app('giant', 1, asking('99')));
  await cluster.pass(10 * MINUTE);
  t.same(
    (await drought.groupStatus()).shortages
      .map(({ shape }) => [shape.requests.cpu, shape.affinity?.length])
      .sort(),
    [
      [1000, 1],
      [8000, undefined],
    ],
  );
  t.equal(
    (await drought.groupStatus('on-demand')).shortages,
    undefined,
    'a pod that fits nowhere proves nothing',
  );
  await drought.run(app('web', 10));
  await cluster.expectSplit([7, 3], 'web');

  for (const name of ['zoned', 'large', 'giant']) await cluster.api.delete('Deployment', name);
  await drought.condition('Available', 'spot', 6 * MINUTE);
});

t.test("a forged refusal spills only its own pod, and one about another's is ignored", async (t) => {
  const { cluster, drought } = await open(t, {
    bootMs: MINUTE,
    source: undefined,
    spec: { rebalance: null },
  });
  await cluster.api.create(node('on-demand-0', 'on-demand'));
  await cluster.api.createAll([app('tenant', 3), app('web', 10)]);
  await cluster.refusals(8);
  const [[own], [other]] = [waiting(cluster, 'tenant'), waiting(cluster, 'web')];
  await cluster.api.createAll([
    eventAbout(own, 'karpenter', 'FailedScheduling'),
    {
      ...eventAbout(other, 'karpenter', 'FailedScheduling'),
      metadata: { namespace: 'elsewhere', name: 'forged' },
    },
    { ...eventAbout(other, 'karpenter', 'FailedScheduling'), involvedObject: { kind: 'Pod' } },
    eventAbout(other, 'default-scheduler', 'FailedScheduling'),
    eventAbout(other, 'karpenter', 'NotTriggerScaleUp'),
  ]);
  await cluster.expectSplit([0, 3], 'tenant');
  await drought.condition('AutoscalerRefused');
  await cluster.scale(20);
  await cluster.expectSplit([14, 6], 'web');
  t.equal(cluster.evictions, 1);
  await drought.condition('Available');
});

t.test('of two autoscalers, one that adds a node is enough', async (t) => {
  const { cluster, drought } = await open(t, { bootMs: MINUTE });
  await cluster.api.create(app('web', 3));
  await until('nominations', async () => (await cluster.events('Nominated')).length === 3);
  await cluster.api.createAll(
    cluster.pods().map((pod) => eventAbout(pod, 'cluster-autoscaler', 'NotTriggerScaleUp')),
  );
  await cluster.expectSplit([1, 2]);
  t.same([cluster.evictions, drought.probes.size], [0, 0]);
});

t.test("an impatient policy's shortage does not decide for a patient one", async (t) => {
  const { cluster, drought } = await open(t, { bootMs: MINUTE, source: undefined });
  await cluster.api.create(node('on-demand-0', 'on-demand'));
  await cluster.setPolicy('hasty', undefined, { inject: 'NodeAffinity', ...spill(0) });
  await drought.run(deployment('hasty', 10));
  await drought.condition('TimedOut');
  await drought.run(app('web', 10));
  await cluster.expectSplit([7, 3], 'web');
  t.equal(cluster.evictions, 7);
});

for (const [placement, split] of [
  [{ whenFull: 'Wait' }, [0, 3, 7]],
  [{ spillEarly: false }, [0, 10]],
])
  t.test(
    `with ${JSON.stringify(placement)} pods wait as told, and the group shows its shortage`,
    async (t) => {
      const { cluster, drought } = await open(t, { spec: { placement } });
      await drought.run(app('web', 10));
      await drought.reclaim();
      await drought.condition('AutoscalerRefused');
      await drought.untilProbed();
      await cluster.pass(4.5 * MINUTE);
      t.same([cluster.split(), cluster.evictions], [[0, 3, 7], 0]);
      await cluster.pass(MINUTE);
      t.same(cluster.split(), split);
      await cluster.api.create(app('late', 10));
      await cluster.pass(MINUTE);
      t.same(cluster.split('late'), [0, 3, 7]);
    },
  );

for (const group of ['spot', 'on-demand'])
  t.test(
    `when both groups are dry, pods are not sent round, and run soon after ${group} is back`,
    async (t) => {
      const { cluster, drought } = await open(t);
      await drought.run(app('web', 10));
      drought.autoscaler.dry.add('spot').add('on-demand');
      await cluster.scale(20);
      await cluster.pass(2 * MINUTE);
      const replaced = cluster.evictions;
      await cluster.pass(20 * MINUTE);
      t.equal(cluster.evictions, replaced, `${replaced} replaced at first, and none into a known shortage`);
      const seconds = await drought.timeUntilReady({ web: 20 }, async () =>
        drought.autoscaler.dry.delete(group),
      );
      t.ok(seconds < 25, `${seconds} s`);
    },
  );

t.test('a pod goes on to the group of its entry that can grow, even under Wait', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, NO_NODES);
  await cluster.api.patch('NodeGroup', 'spot', { spec: { podOverrides: { labels: { cheap: 'true' } } } });
  const drought = await Drought.over(t, cluster, {
    weights: { 'spot+on-demand': 1 },
    spec: { placement: { whenFull: 'Wait' } },
  });
  drought.autoscaler.dry.add('spot');
  t.ok((await drought.run(app('web', 4))) < 15);
  t.same(cluster.pods().map(pinOf), Array(4).fill('on-demand'));
});

t.test('without the right to read Events, the timer works, and status says so', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, NO_NODES);
  cluster.proxy.refuse = ({ method, url }) => (method === 'GET' && url.includes('/events') ? 403 : undefined);
  const drought = await Drought.over(t, cluster);
  await drought.run(app('web', 10));
  t.match(
    await drought.condition('EventsUnreadable'),
    'pods spill by the timer alone: missing rights: grant list and watch on events',
  );
  t.match(await cluster.command('status'), '! pods spill by the timer alone');
  t.ok((await drought.timeUntilReady({ web: 10 }, () => drought.reclaim())) > 300);
  cluster.proxy.refuse = () => undefined;
  await until(
    'the condition to go',
    async () => (await drought.groupStatus()).conditions.length === 1,
    6 * MINUTE,
  );
});

t.test("only the autoscalers' Events about pods are watched, and only once a pod is pinned", async (t) => {
  const { cluster, drought } = await open(t);
  const selectors = () =>
    cluster.proxy.exchanges
      .filter(({ method, url }) => method === 'GET' && url.includes('/events'))
      .map(({ url }) => new URLSearchParams(url.split('?')[1]).get('fieldSelector'));
  await drought.run(deployment('plain', 1));
  t.same(selectors(), []);
  await drought.run(app('web', 1));
  t.same(
    new Set(selectors()),
    new Set(
      ['karpenter', 'eks-auto-mode/compute', 'cluster-autoscaler'].map(
        (one) => `source=${one},involvedObject.kind=Pod`,
      ),
    ),
  );
});

t.test('a pod whose affinity another webhook has added spills once, and its shortage lasts', async (t) => {
  const { cluster, drought } = await open(t, {
    source: 'cluster-autoscaler',
    scanMs: 10_000,
    bootMs: MINUTE,
  });
  const added = requiring({ matchExpressions: [{ key: 'tenant', operator: 'DoesNotExist' }] });
  cluster.shared.plane.server.admission.add((pod) => (pod.metadata.labels.app ? merge(pod, added) : pod));
  await drought.run(app('web', 10));
  await drought.timeUntilReady({ web: 10 }, () => drought.reclaim());
  await cluster.pass(6 * MINUTE);
  t.equal(cluster.evictions, 6, 'the seventh lost pod took free room');
  t.match((await drought.groupStatus()).shortages, [
    { shape: { affinity: [{ matchExpressions: { length: 1 } }] } },
  ]);
});

t.test('a forged refusal that no probe can check keeps no other workload off spot', async (t) => {
  const { cluster, drought } = await open(t, { bootMs: MINUTE, source: undefined });
  cluster.proxy.refuse = ({ method, url }) => (method === 'POST' && url.endsWith('/pods') ? 403 : undefined);
  await cluster.api.createAll([node('on-demand-0', 'on-demand'), app('tenant', 3)]);
  await cluster.refusals(1);
  await cluster.api.create(eventAbout(waiting(cluster)[0], 'karpenter', 'FailedScheduling'));
  await drought.condition('ProbeRefused');
  await drought.run(app('web', 10));
  t.same(cluster.split('web'), [7, 3]);
});
