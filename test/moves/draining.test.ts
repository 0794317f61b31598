/** surgeOnDrain. Here nothing but the product evicts. */
import t from 'tap';
import { isReleased, MoveScene, namesOf } from '../support/move-scene.js';
import { deployment, merge, spill, template, workload } from '../support/objects.js';
import { SimulatedCluster, SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { until } from '../support/until.js';

const MINUTE = 60_000;
const NEVER = [{ schedule: '0 0 1 7 *', duration: '1m' }];
const CORDON = { unschedulable: true };
const tainted = (key, effect = 'NoSchedule') => ({ taints: [{ key, effect }] });

for (const Cluster of [SimulatedCluster, SimulatedPinningCluster]) {
  /** One replica on spot, under a budget that a drain would wait for. */
  async function running(t, { spot = [9, 9], onDemand = [9], spec = {}, app = deployment('web', 1) } = {}) {
    const host = await Cluster.open(t, { groups: {} });
    const scene = await MoveScene.beside(t, host, {
      spot,
      onDemand,
      spec: merge({ rebalance: { surgeOnDrain: true } }, spec),
    });
    await scene.run(app, [1, 0]);
    await scene.budget({ minAvailable: app.spec.replicas });
    const [
      {
        spec: { nodeName },
      },
    ] = scene.pods();
    const drain = (spec = CORDON) => scene.api.patch('Node', nodeName, { spec });
    const isEmpty = () => scene.pods().every(({ spec }) => spec.nodeName !== nodeName);
    return { host, scene, drain, isEmpty, before: namesOf(scene.pods()) };
  }

  t.test(Cluster.name, async (t) => {
    for (const mark of [
      CORDON,
      tainted('karpenter.sh/disrupted'),
      tainted('ToBeDeletedByClusterAutoscaler'),
    ]) {
      await t.test(`a pod leaves a node with ${JSON.stringify(mark)}, outside the windows too`, async (t) => {
        const { scene, drain, isEmpty } = await running(t, {
          spec: { rebalance: { windows: NEVER, strategy: 'Evict' } },
        });
        await drain(mark);
        await until('the node to empty', isEmpty);
        await scene.expectSettled([1, 0], 1);
        await scene.event('Evicted', /node .*spot-0 is being drained, and its replacement is available/);
      });
    }

    for (const [what, options, mark] of [
      ['without the setting', { spec: { rebalance: { surgeOnDrain: false } } }],
      ['while moves are paused', { spec: { rebalance: { paused: true } } }],
      ['if it cannot surge', { app: workload('StatefulSet', 'web', 2) }],
      [
        'if it asks not to be disturbed',
        {
          app: deployment(
            'web',
            1,
            template({ metadata: { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } } }),
          ),
        },
      ],
      [
        'on a node that is only a candidate for removal',
        {},
        tainted('DeletionCandidateOfClusterAutoscaler', 'PreferNoSchedule'),
      ],
    ]) {
      await t.test(`a pod stays ${what}`, async (t) => {
        const { host, scene, drain, before } = await running(t, options);
        await drain(mark);
        await host.pass(5 * MINUTE);
        t.same([namesOf(scene.pods()), await scene.events('Moving')], [before, []]);
      });
    }

    await t.test('an entry at its maximum takes the replacement', async (t) => {
      const { scene, drain, isEmpty } = await running(t);
      await scene.setPolicy('web', { [scene.spot]: { weight: 1, maxReplicas: 1 } });
      await drain();
      await until('the node to empty', isEmpty);
      await scene.expectSettled([1, 0], 1);
    });

    await t.test('the replacement spills after its wait, however long', async (t) => {
      const { scene, drain, isEmpty } = await running(t, { spot: [9], spec: spill(300) });
      await drain();
      await until('the node to empty', isEmpty, 6 * MINUTE);
      await scene.expectSettled([0, 1], 1);
      t.same(await scene.events('MoveFailed'), []);
    });

    for (const when of ['before', 'during']) {
      await t.test(
        `a pod that waits for a full entry since ${when} the drain does not hold it up`,
        async (t) => {
          const { scene, drain, isEmpty } = await running(t, { onDemand: [0] });
          await scene.setPolicy('web', { [scene.spot]: { weight: 1, minReplicas: 1 }, [scene.onDemand]: 1 });
          const grow = () => scene.scale(2).then(() => scene.refusals(1));
          if (when === 'before') await grow();
          const resume = scene.shared.kubelet.stall(scene.namespace);
          await drain();
          await until('the replacement', () => scene.bound === 2);
          if (when === 'during') await grow();
          resume();
          await until('the node to empty', isEmpty, 10_000);
          t.same(
            [scene.split(), scene.fewestAvailable(), await scene.events('MoveFailed')],
            [[1, 0, 1], 1, []],
          );
        },
      );
    }

    await t.test('when the node is uncordoned, the old pod stays', async (t) => {
      const { scene, drain, before } = await running(t);
      scene.shared.kubelet.stall(scene.namespace);
      await drain();
      t.match(await scene.phase('Starting'), { probe: false, message: /^node .* is being drained; web-/ });
      await drain({ unschedulable: false });
      await scene.event('MoveCancelled', /is no longer being drained/);
      await scene.expectSettled([1, 0], 1);
      t.same(namesOf(scene.pods()), before);
    });

    await t.test('where no other node can take it, it stays, and is tried ever more rarely', async (t) => {
      const { host, scene, drain, before } = await running(t, { spot: [9], onDemand: [0], spec: spill(10) });
      await drain();
      await until('a failure', async () => (await scene.events('MoveFailed')).length, 5 * MINUTE);
      await scene.expectSettled([1, 0], 1);
      t.same(namesOf(scene.pods()), before);
      await scene.condition('Rebalancing', 'BackingOff');
      for (const args of [['status'], ['explain', before[0]]])
        t.match(await scene.command(...args), /has no node.*the next try is in \dm/);
      await host.restartExtender();
      await host.pass(60 * MINUTE);
      t.equal(await scene.ownMetric('moves_total', 'outcome="failed"'), 3, 'after 5, 10 and 20 minutes');
    });

    await t.test('a drain does not wait for the back-off of a move towards the split', async (t) => {
      const app = deployment('web', 1, { spec: { progressDeadlineSeconds: 1 } });
      const { scene, drain, isEmpty } = await running(t, { app, spec: spill(1) });
      const resume = scene.shared.kubelet.stall(scene.namespace);
      await scene.weigh(0, 1);
      await scene.condition('Rebalancing', 'BackingOff');
      await until('the undo', () => !scene.pods().some(isReleased));
      resume();
      await drain();
      await until('the node to empty', isEmpty, 10_000);
      await scene.expectSettled([0, 1], 1);
    });
  });
}
