import t from 'tap';
import { app, Drought, README_POLICY, README_WEIGHTS, selected } from '../support/drought.js';
import { FakeCluster } from '../support/fake-cluster.js';
import { deployment, selecting, workload } from '../support/objects.js';
import { SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { untilEqual } from '../support/until.js';

async function open(t, spec = {}) {
  const cluster = await SimulatedPinningCluster.open(t, { groups: { spot: [], 'on-demand': [4] } });
  return { cluster, drought: await Drought.over(t, cluster, { bootMs: 20_000, spec }) };
}

const addSpot = ({ cluster, pools }) =>
  cluster.api.create({ ...pools[0], metadata: { ...pools[0].metadata, name: 'spot-0' } });

for (const [placement, isQuick] of [
  [{}, true],
  [{ spillEarly: false }, false],
  [{ whenFull: 'Wait' }, false],
])
  t.test(`with ${JSON.stringify(placement)}, unpinned pods whose node is consolidated away`, async (t) => {
    const { cluster, drought } = await open(t);
    await drought.run(deployment('one', 1), deployment('two', 2));
    await addSpot(drought);
    const spec = { ...README_POLICY, ...selecting('Deployment') };
    await cluster.setPolicy('web', README_WEIGHTS, {
      ...spec,
      placement: { ...spec.placement, ...placement },
    });
    const seconds = await drought.timeUntilReady({ one: 1, two: 2 }, () => drought.removeNodes('on-demand'));
    t.ok(isQuick ? seconds < 1 : seconds > 20, `run again after ${seconds} s`);
    const fewestAvailable = cluster.trackFewestAvailable();
    await cluster.expectSplit([0, 3]);
    t.equal(fewestAvailable(), 3);
  });

for (const kind of ['Deployment', 'StatefulSet'])
  t.test(`a ${kind}'s lost pod takes other room, but only as many as were lost do`, async (t) => {
    const { cluster, drought } = await open(t, { rebalance: null });
    await drought.run(selected(workload(kind, 'web', 1, { spec: { podManagementPolicy: 'Parallel' } })));
    await addSpot(drought);
    const resume = cluster.shared.plane.pauseControllers();
    await drought.removeNodes('on-demand');
    await cluster.scale(2, 'web', kind);
    await cluster.pass(10 * 60_000);
    resume();
    await untilEqual('the split', () => cluster.split(), [1, 0, 1], 1000);
    await cluster.expectSplit([1, 1]);
  });

t.test('pods that a scale-down ends are not lost, though they are seen to go first', async (t) => {
  const cluster = new FakeCluster();
  const pods = cluster.run({ 'spot-0': 10 });
  const lost = () => cluster.state.losses.of(cluster.owner.metadata.uid);
  for (const pod of pods.slice(5)) cluster.state.pods.remove(pod);
  t.equal(lost(), 5);
  cluster.scale(7);
  t.equal(lost(), 2);
  cluster.scale(10);
  cluster.run({ 'spot-0': 1 });
  t.equal(lost(), 1);
});

t.test("a StatefulSet's rollout loses no pod, but for one that goes with its node", async (t) => {
  const cluster = new FakeCluster();
  cluster.owner = cluster.put(
    workload('StatefulSet', 'web', 2, { status: { replicas: 2, updatedReplicas: 0 } }),
  );
  const [rolled, reclaimed] = cluster.run({ 'spot-0': 1, 'spot-1': 1 });
  cluster.state.pods.remove(rolled);
  t.equal(cluster.state.losses.of('StatefulSet/web'), 0);
  cluster.state.nodes.delete('spot-1');
  cluster.state.pods.remove(reclaimed);
  t.equal(cluster.state.losses.of('StatefulSet/web'), 1);
});

t.test('a first pod waits for its node, also after a scale to 0, and so do those of a rollout', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t, { groups: { spot: [], 'on-demand': [20] } });
  const weights = { spot: 1, 'on-demand': 0 };
  const drought = await Drought.over(t, cluster, { bootMs: 20_000, weights, spec: { rebalance: null } });
  await drought.run(app('web', 1));
  await cluster.expectSplit([1, 0]);
  await cluster.scale(0);
  await cluster.expectSplit([0, 0]);
  await drought.removeNodes();
  await cluster.scale(1);
  await cluster.expectSplit([1, 0]);

  await drought.run(deployment('old', 8));
  await cluster.api.patch('Deployment', 'old', selected({}));
  await cluster.roll('v2', 'old');
  await cluster.untilRolledOut('old');
  await cluster.expectSplit([8, 0], 'old');
});
