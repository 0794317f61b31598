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
  const plan = (last, now) => planRequeue(cluster.state, cluster.state.pods.get(pod.metadata.uid), last, now);
  cluster.run({ 'on-demand-0': 1 });
  t.notOk(plan(undefined, 0).requeue, 'other numbers are no other fingerprint');
  cluster.scale(20);
  const seconds = [];
  for (let now = 0, last; now < 3_600_000; now += 1000) {
    const { requeue } = plan(last, now);
    if (requeue) seconds.push((last = requeue).at / 1000);
  }
  t.same(seconds, [0, 1, 3, 7, 15, 31, 63, 127]);
});

t.test('a pod that fitted no node is requeued once for each fingerprint', async (t) => {
  const cluster = new FakeCluster();
  const pod = cluster.put(cluster.pod(refused('Insufficient cpu')));
  const plan = () =>
    planRequeue(cluster.state, cluster.state.pods.get(pod.metadata.uid), undefined, 0).requeue;
  cluster.put(
    merge(pod, { metadata: { annotations: { 'kube-apportion/wake': `${plan().fingerprint}/1` } } }),
  );
  cluster.put(node('spot-9', 'spot'));
  t.notOk(plan());
  cluster.put(policy('web', { spot: 1 }));
  t.match(plan(), { serial: 2 });
});
