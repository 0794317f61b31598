import t from 'tap';
import { SHORT } from '../support/cases/evicting.js';
import { requeueCases } from '../support/cases/requeueing.js';
import { deployment, spill, workload } from '../support/objects.js';
import { Traffic } from '../support/proxy.js';
import { SimulatedCluster } from '../support/simulated/cluster.js';
import { groupOf } from '../support/test-cluster.js';
import { until } from '../support/until.js';

requeueCases(t, (t, options) => SimulatedCluster.open(t, options));

t.test('a requeue works when the replica that answers sees the change later than the writer', async (t) => {
  const cluster = await SimulatedCluster.open(t, { bare: true });
  await cluster.startExtender('--read-only');
  await cluster.startReplica([], new Traffic());
  await cluster.setPolicy('web', { spot: 1, missing: 1 });
  await cluster.api.create(deployment('web', 2));
  await cluster.refusals(1, /waiting for missing/);
  cluster.proxy.watchDelayMs = 4000;
  await cluster.setPolicy('web', { spot: 1, 'on-demand': 1 });
  await cluster.expectSplit([1, 1]);
  t.same(cluster.proxy.writes(), [], 'a read-only replica writes nothing');
});

t.test('pods spill at the deadline and not before, across a restart', async (t) => {
  const cluster = await SimulatedCluster.open(t, SHORT);
  await cluster.setPolicy('web', undefined, spill(20));
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([4, 3, 3]);
  await cluster.refusals(3, /may spill at/);
  const waiting = cluster
    .pods()
    .filter(({ spec }) => !spec.nodeName)
    .map(({ metadata }) => metadata.uid);
  await cluster.restartExtender();
  await cluster.expectSplit([4, 6]);
  for (const { metadata, status } of waiting.map((uid) => cluster.shared.kubelet.pods.get(uid))) {
    const bound = status.conditions.find(({ type }) => type === 'PodScheduled').lastTransitionTime;
    const seconds = (Date.parse(bound) - Date.parse(metadata.creationTimestamp)) / 1000;
    t.ok(seconds >= 20, `bound after ${seconds} s`);
  }
});

t.test('a replacement does not spill while we have not seen its predecessor go', async (t) => {
  const cluster = await SimulatedCluster.open(t, { groups: { spot: [7], 'on-demand': [100] } });
  await cluster.setPolicy('web', { spot: 7, 'on-demand': 3 }, spill());
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([7, 3]);
  await cluster.setRoom('spot-0', 100);
  cluster.proxy.watchDelayMs = 1500;
  const victim = cluster.pods().find((pod) => groupOf(pod) === 'on-demand');
  await cluster.api.delete('Pod', victim.metadata.name);
  await until('the pod to go', () => !cluster.shared.kubelet.pods.has(victim.metadata.uid));
  await cluster.expectSplit([7, 3]);
});

t.test("the hold after a restart lasts while other pods' binds drain ahead of ours", async (t) => {
  const cluster = await SimulatedCluster.open(t);
  const binds = [];
  cluster.scheduler.holdBind = () => new Promise((resolve) => binds.push(resolve));
  await cluster.setPolicy('web', { spot: { weight: 1, maxReplicas: 20 }, 'on-demand': 0 });
  await cluster.api.create(workload('StatefulSet', 'db', 16, { spec: { podManagementPolicy: 'Parallel' } }));
  await until("the StatefulSet's binds", () => binds.length === 16);
  await cluster.api.create(deployment('web', 20));
  await until("the Deployment's binds", () => binds.length === 36);
  await cluster.restartExtender();
  // A slow scheduler, which takes longer over the first 16 binds than the hold may be quiet.
  for (const bind of binds.slice(0, 16)) await cluster.pass(2000).then(bind);
  await cluster.scale(30);
  const refused = () => cluster.pods('web').filter(({ spec, status }) => !spec.nodeName && status.conditions);
  await until('an answer for each new pod', () => binds.length - 36 + refused().length >= 10);
  cluster.scheduler.holdBind = () => undefined;
  for (const bind of binds) bind();
  await cluster.expectSplit([20, 10], 'web');
});
