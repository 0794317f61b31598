import t from 'tap';
import { policyStatusOf } from '../../../src/controllers/status/policy-status.js';
import { FakeCluster } from '../../support/fake-cluster.js';
import { deployment, selecting } from '../../support/objects.js';

t.test('status stays small for a thousand workloads, and shows the troubled ones', async (t) => {
  const cluster = new FakeCluster(undefined, selecting('Deployment'));
  for (let i = 0; i < 1000; i++) cluster.put(deployment(`app-${i}`, i < 900 ? 0 : 1));
  const status = policyStatusOf(
    { ...cluster, schedulerNames: [] },
    cluster.state.policies.get('default/web'),
    [],
  );
  t.match(status, { workloadCount: 1001, desired: 110, workloads: { length: 50, 0: { name: 'app-900' } } });
  t.ok(JSON.stringify(status).length < 20_000);
});
