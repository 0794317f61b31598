import t from 'tap';
import { openPinCases } from '../support/cases/open-pins.js';
import { deployment, PINNING } from '../support/objects.js';
import { cli } from '../support/processes.js';
import { pinOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';
import { PinningCluster, startPinningPlane } from '../support/pinning-cluster.js';
import { RealScaler } from '../support/real-autoscalers.js';

const shared = await startPinningPlane(t);

openPinCases(t, (t, options) => PinningCluster.open(t, shared, options), RealScaler ? 100 : 3);

t.test(
  'when nobody leads, the commands say so, and ungate gets pods from under their firm pins',
  async (t) => {
    const groups = { spot: [], 'on-demand': [10] };
    const cluster = await PinningCluster.open(t, shared, { groups, flags: ['--leader-elect'] });
    const run = (...args) => cli([...args, '--kubeconfig', shared.plane.kubeconfig, '-n', cluster.namespace]);
    await cluster.setPolicy('web', undefined, PINNING);
    await cluster.api.create(deployment('web', 10));
    await cluster.expectSplit([0, 3, 7]);
    await untilEqual('pins', () => cluster.pods().filter(pinOf).length, 10);
    await until('the status to name the Lease', async () => (await cluster.status()).lease);
    const waiting = cluster.pods().find(({ spec }) => !spec.nodeName).metadata.name;
    const said = async () =>
      (await Promise.all([run('status'), run('explain', waiting)])).map(({ stdout }) =>
        /no replica of kube-apportion leads/.test(stdout.replace(/\s+/g, ' ')),
      );
    t.same(await said(), [false, false]);

    await cluster.extender.process.stop('SIGTERM');
    t.same(await said(), [true, true]);
    t.match(await run('ungate'), { code: 0, stdout: '\n7 pods replaced\n0 pods ungated' });
    await cluster.expectSplit([0, 10]);
  },
);
