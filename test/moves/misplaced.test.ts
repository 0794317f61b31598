import t from 'tap';
import { misplacedPods, Transfers } from '../../src/moves/misplaced.js';
import { Distribution } from '../../src/split/distribution.js';
import { FakeCluster } from '../support/fake-cluster.js';
import { nodeGroup, ownedBy, pod, policy, selecting, workload } from '../support/objects.js';

/** A StatefulSet under weights 3:2:1, whose seats are spot, on-demand, outside, spot, on-demand, spot. */
function standing(...groups) {
  const cluster = new FakeCluster({ spot: 3, 'on-demand': 2, outside: 1 }, selecting('StatefulSet'));
  const { state } = cluster;
  cluster.put(nodeGroup('outside'));
  const db = cluster.put(workload('StatefulSet', 'db', groups.length));
  for (const [ordinal, group] of groups.entries())
    cluster.put(pod(`db-${ordinal}`, ownedBy(db), { spec: { nodeName: `${group}-0` } }));
  const { compiled } = state.policies.get('default/web');
  const distribution = Distribution.of(state, state.workloads.revision(db.metadata.uid));
  const moves = (accept = () => true) =>
    [...new Transfers(distribution, 0).choose(accept)].map(
      ({ pod, to }) => `${pod.name} ${compiled.entries[to].name}`,
    );
  return { moves, misplaced: [...misplacedPods(distribution, 0)].map(({ name }) => name) };
}

t.test('ordinals that have swapped entries stay', async (t) => {
  const { moves, misplaced } = standing('on-demand', 'spot', 'outside', 'spot', 'on-demand', 'spot');
  t.same([moves(), misplaced], [[], []]);
});

t.test('a surplus is passed on through a full entry, but only if it can get all the way', async (t) => {
  const { moves, misplaced } = standing('spot', 'spot', 'on-demand', 'spot', 'on-demand', 'spot');
  t.same(moves(), ['db-1 on-demand', 'db-2 outside']);
  t.same(misplaced, ['db-1']);
  t.same(
    moves(({ name }) => name === 'db-1' || undefined),
    [],
  );
});

t.test('an entry that holds a tied seat does not close any of the vacant ones', async (t) => {
  const cluster = new FakeCluster();
  const { state } = cluster;
  cluster.put(nodeGroup('outside'));
  cluster.scale(5);
  const groups = ['spot', 'on-demand', 'outside'];
  cluster.put(policy('web', Object.fromEntries(groups.map((group) => [group, 1]))));
  const { compiled } = state.policies.get('default/web');
  const revision = state.workloads.revision(cluster.owner.metadata.uid);
  const shares = compiled.seatsFor(revision.workload).split(5);
  cluster.run(Object.fromEntries(groups.map((group, entry) => [`${group}-0`, shares[entry] === 1 ? 3 : 1])));
  for (const roomy of [0, 1, 2].filter((entry) => shares[entry] === 2)) {
    const moves = new Transfers(Distribution.of(state, revision), 0);
    t.match([...moves.choose((_, to) => to === roomy || undefined)], [{ to: roomy }]);
    t.equal(moves.misplaced, 0);
  }
});
