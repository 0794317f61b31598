import t from 'tap';
import { StatusWriter } from '../../src/leader/status-writer.js';
import { patchPolicyStatus } from '../../src/leader/writes.js';
import { PolicyReport } from '../../src/reports/policy-report.js';
import { Listeners } from '../../src/state/listeners.js';
import { keepPolicyStatus } from '../../src/status/policy-status.js';
import { fakeApi } from '../support/fake-api.js';
import { FakeCluster } from '../support/fake-cluster.js';
import { deployment, merge, policy, selecting } from '../support/objects.js';
import { fakeRuntime } from '../support/runtime.js';
import { until } from '../support/until.js';

t.test('status stays small for a thousand workloads, and shows the troubled ones', async (t) => {
  const cluster = new FakeCluster(undefined, selecting('Deployment'));
  for (let i = 0; i < 1000; i++) cluster.put(deployment(`app-${i}`, i < 900 ? 0 : 1));
  const status = await cluster.statusOf('default/web');
  t.match(status, { workloadCount: 1001, desired: 110, workloads: { length: 50, 0: { name: 'app-900' } } });
  t.ok(JSON.stringify(status).length < 20_000);
});

t.test('other work goes on while a large policy is counted', async (t) => {
  const cluster = new FakeCluster(undefined, selecting('Deployment'));
  for (let i = 0; i < 100; i++) cluster.put(deployment(`app-${i}`, 1));
  const { state } = cluster;
  let [ms, turns, isDone] = [0, 0, false];
  const count = () => isDone || (turns++, setImmediate(count));
  setImmediate(count);
  const [inTurns, atOnce] = [1, 2].map(() => new PolicyReport(state, state.policies.get('default/web')));
  const workloads = [];
  await inTurns.countInTurns({ monotonic: () => ms++ }, (one) => workloads.push(one));
  isDone = true;
  t.ok(turns >= 30, `${turns} turns for the others`);
  t.same(workloads, atOnce.count());
  t.same(inTurns, atOnce);
});

/** The controller, with a server whose writes reach the state only when `echo` is called. */
async function keeping(t) {
  const cluster = new FakeCluster();
  const { client, calls } = await fakeApi(t, ({ response }) => response.end(JSON.stringify(policy('web'))));
  const context = {
    ...fakeRuntime(t, cluster.clock),
    state: cluster.state,
    client,
    schedulerNames: [],
    recorder: { record() {} },
    statusWriter: new StatusWriter((...write) => patchPolicyStatus(context, ...write)),
    notes: { changes: new Listeners(), causesFor: () => [] },
  };
  const counted = { plans: 0 };
  const rebalancer = { changes: new Listeners(), causesFor: () => void counted.plans++ };
  keepPolicyStatus(context, rebalancer);
  const written = async (count) => {
    await until(`write ${count}`, () => cluster.clock.advance(1000).then(() => calls.length === count));
    return JSON.parse(calls.at(-1).body).status;
  };
  const echo = (status) => cluster.put(merge(policy('web'), { status }));
  return { cluster, counted, written, echo };
}

t.test('a status is planned once, and not again for its write or for the echo of it', async (t) => {
  const { cluster, counted, written, echo } = await keeping(t);
  echo(await written(1));
  await cluster.clock.advance(5000);
  t.equal(counted.plans, 1);
  echo({ placed: 99 });
  t.match(await written(2), { placed: 0 }, "somebody else's write is undone");
});

t.test('a change that is taken back while its status is on the way is written too', async (t) => {
  const { cluster, written, echo } = await keeping(t);
  echo(await written(1));
  const [pod] = cluster.run({ 'spot-0': 1 });
  const outdated = await written(2);
  cluster.state.pods.remove(pod);
  await cluster.clock.advance(5000);
  echo(outdated);
  t.match(await written(3), { placed: 0 });
});
