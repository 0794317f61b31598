import t from 'tap';
import { planRequeue } from '../../src/extender/requeue.js';
import { FakeCluster, refused } from '../support/fake-cluster.js';
import { merge, node, policy } from '../support/objects.js';

t.test('a refusal that no longer stands is requeued eight times at most, ever more slowly', async (t) => {
  const cluster = new FakeCluster();
  cluster.run({ 'spot-0': 7 });
  const pod = cluster.put(cluster.pod());
  cluster.put(
    merge(pod, refused((await cluster.filter(pod, ['spot-0'])).FailedAndUnresolvableNodes['spot-0'])),
  );
  const { state, clock } = cluster;
  const plan = (last?) => planRequeue(state, state.pods.get(pod.metadata.uid), last, clock);
  cluster.run({ 'on-demand-0': 1 });
  t.notOk(plan().requeue, 'other numbers are no other fingerprint');
  cluster.scale(20);
  const seconds = [];
  for (let last; clock.monotonic() < 600_000; await clock.advance(1000)) {
    // Setting the system's time changes none of this.
    clock.skewMs = seconds.length % 2 ? 3_600_000 : -3_600_000;
    const { requeue } = plan(last);
    if (requeue) seconds.push((last = requeue).at / 1000);
  }
  t.same(seconds, [0, 1, 3, 7, 15, 31, 63, 127]);
});

t.test('a pod that fitted no node is requeued once for each fingerprint', async (t) => {
  const cluster = new FakeCluster();
  const pod = cluster.put(cluster.pod(refused('Insufficient cpu')));
  const plan = () =>
    planRequeue(cluster.state, cluster.state.pods.get(pod.metadata.uid), undefined, cluster.clock).requeue;
  cluster.put(
    merge(pod, { metadata: { annotations: { 'kube-apportion/wake': `${plan().fingerprint}/1` } } }),
  );
  cluster.put(node('spot-9', 'spot'));
  t.notOk(plan());
  cluster.put(policy('web', { spot: 1 }));
  t.match(plan(), { serial: 2 });
});
