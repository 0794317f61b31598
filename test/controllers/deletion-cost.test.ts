import t from 'tap';
import { planSeats } from '../../src/controllers/deletion-cost.js';
import { FakeCluster } from '../support/fake-cluster.js';

t.test('no seats are handed out during a scale-down', async (t) => {
  const cluster = new FakeCluster();
  cluster.run({ 'spot-0': 2, 'on-demand-0': 1, 'outside-0': 1 });
  const seats = () => planSeats(cluster.state, cluster.owner.metadata.uid, () => undefined);
  t.same([...seats().values()], [1, 3, 2, undefined]);
  cluster.scale(3);
  t.equal(seats(), undefined);
});
