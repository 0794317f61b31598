import t from 'tap';
import { Distribution } from '../../src/scheduling/distribution.js';
import { misplacedPods, Moves } from '../../src/scheduling/moves.js';
import { FakeCluster } from '../support/fake-cluster.js';
import { nodeGroup, ownedBy, pod, selecting, workload } from '../support/objects.js';

/** A StatefulSet under weights 3:2:1, whose seats are spot, on-demand, outside, spot, on-demand, spot. */
function standing(...groups) {
  const cluster = new FakeCluster({ spot: 3, 'on-demand': 2, outside: 1 }, selecting('StatefulSet'));
  const { state } = cluster;
  cluster.put(nodeGroup('outside'));
  const db = cluster.put(workload('StatefulSet', 'db', groups.length));
  for (const [ordinal, group] of groups.entries())
    cluster.put(pod(`db-${ordinal}`, ownedBy(db), { spec: { nodeName: `${group}-0` } }));
  const { compiled } = state.policies.get('default/web');
  const distribution = new Distribution(state, compiled, state.workloads.revision(db.metadata.uid));
  const moves = (accept = () => true) =>
    [...new Moves(state, distribution, 0).choose(accept)].map(
      ({ pod, to }) => `${pod.name} ${compiled.entries[to].name}`,
    );
  return { moves, misplaced: [...misplacedPods(state, distribution, 0)].map(({ name }) => name) };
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
