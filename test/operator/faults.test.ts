import t from 'tap';
import { systemClock } from '../../src/kube/clock.js';
import { logFaults } from '../../src/operator/fault-log.js';
import { deployment, PINNING } from '../support/objects.js';
import { run } from '../support/processes.js';
import { SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { untilEqual } from '../support/until.js';

const MINUTE = 60_000;

function bug() {
  throw new Error('a bug');
}

t.test('a listener or a timer that throws is logged and counted, and costs nothing else', async (t) => {
  const cluster = await SimulatedPinningCluster.open(t);
  const { state, runtime, metrics } = cluster.extender;
  logFaults(runtime, metrics);
  await new Promise((resolve) => {
    systemClock.after(0, bug);
    setTimeout(resolve, 1);
  });
  t.equal(await cluster.metric('internal_errors_total'), 1);

  const heard = new Set();
  state.pods.changes.add(bug);
  state.pods.changes.add(({ uid }) => heard.add(uid));
  await cluster.setPolicy('web', undefined, PINNING);
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([7, 3]);
  t.same([state.pods.size, heard.size], [10, 10]);
  t.ok((await cluster.metric('internal_errors_total')) > 10);
  t.equal(cluster.extender.stderr.match(/a bug.*"msg":"internal error"/g).length, 1);
  t.notMatch(cluster.extender.stderr, /object skipped|listing again/);
});

t.test('a fault that nobody logs ends the process', async (t) => {
  const script = "(await import('./dist/kube/faults.js')).contain(() => JSON.parse('bug'))";
  t.match(await run(process.execPath, ['--input-type=module', '-e', script]), {
    code: 1,
    stderr: 'SyntaxError',
  });
});

for (const fault of ['hangs', 'keeps failing'])
  t.test(`a job that ${fault} shows as a stalled queue`, async (t) => {
    const cluster = await SimulatedPinningCluster.open(t);
    const stalled = () => cluster.metric('queue_stalled_seconds');
    const isStatus = ({ url }) => url.endsWith('/spot/status');
    let mend;
    const mended = new Promise((resolve) => (mend = resolve));
    if (fault === 'hangs') cluster.proxy.hold = (request) => (isStatus(request) ? mended : undefined);
    else cluster.proxy.refuse = (request) => (isStatus(request) ? 500 : undefined);
    await cluster.api.delete('Node', 'spot-0');
    await cluster.pass(11 * MINUTE);
    t.ok((await stalled()) > 600);
    mend();
    cluster.proxy.refuse = () => undefined;
    await untilEqual('the stall', stalled, 0);
    await cluster.extender.stop();
    t.notMatch(await cluster.scrape(), 'queue_stalled_seconds{', 'only a leader has queues');
  });
