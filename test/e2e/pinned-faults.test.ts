import t from 'tap';
import { enforce, RULES } from '../support/admission.js';
import { killInEachPhase } from '../support/cases/interrupted-moves.js';
import { replacementCases } from '../support/cases/replacing.js';
import {
  deployment,
  merge,
  PINNING,
  pod,
  selecting,
  spill,
  SPOT_TAINT,
  workload,
} from '../support/objects.js';
import { PinningCluster, startPinningPlane } from '../support/pinning-cluster.js';
import { cli } from '../support/processes.js';
import { isGated, pinOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

const shared = await startPinningPlane(t);
const { plane } = shared;

t.test('while every replica hangs or is dead, pods run unpinned, and are reported later', async (t) => {
  const cluster = await PinningCluster.open(t, shared, { webhookSeconds: 2 });
  await cluster.setPolicy('web', undefined, PINNING);
  cluster.extender.process.child.kill('SIGSTOP');
  await cluster.api.create(deployment('web', 3));
  await untilEqual('bound pods', () => cluster.bound, 3);
  await cluster.extender.process.stop();
  await cluster.scale(10);
  await untilEqual('bound pods', () => cluster.bound, 10);
  t.notOk(cluster.pods().some(pinOf));
  await cluster.startExtender();
  t.match(await cluster.condition('Scheduled', 'Unpinned'), '10 pods without a pin');
  await cluster.roll('v2');
  await cluster.untilRolledOut();
  await cluster.expectSplit([7, 3]);
  await cluster.condition('Scheduled', 'Scheduled');
});

t.test(
  'under Wait with a maximum, a refused pin is reported and retried, and holds up no other pod',
  async (t) => {
    const cluster = await PinningCluster.open(t, shared);
    const rule = `object.metadata.?labels.app.orValue('') != 'web' || ${RULES.noSpotToleration}`;
    const lift = await enforce(cluster.api, rule, 'web may not tolerate spot');
    await cluster.api.patch('NodeGroup', 'spot', { spec: { podOverrides: { tolerations: [SPOT_TAINT] } } });
    const capped = { spot: { weight: 7, maxReplicas: 100 }, 'on-demand': 3 };
    for (const name of ['web', 'api']) await cluster.setPolicy(name, capped, PINNING);
    await cluster.api.createAll([deployment('web', 30), deployment('api', 10)]);
    await cluster.expectSplit([0, 9, 21], 'web');
    await cluster.expectSplit([7, 3], 'api');
    t.match(
      await cluster.condition('Scheduled', 'PinRefused'),
      /gated, because the pin was refused: .*web may not tolerate spot/,
    );
    await until('an Event on a pod', async () =>
      (await cluster.events('PinRefused')).some(({ involvedObject }) => involvedObject.kind === 'Pod'),
    );
    const flags = ['--kubeconfig', plane.kubeconfig, '-n', cluster.namespace];
    t.match(
      (await cli(['explain', cluster.pods().find(isGated).metadata.name, ...flags])).stdout,
      /to be pinned to spot[^]*may not tolerate/,
    );

    await t.test('ungate frees them by hand', async (t) => {
      await cluster.extender.process.stop();
      await cluster.api.create(
        pod('queued', {
          metadata: { labels: { app: 'queued' } },
          spec: { schedulingGates: [{ name: 'a' }, { name: 'kube-apportion/placement' }] },
        }),
      );
      t.match(await cli(['ungate', '--kubeconfig', plane.kubeconfig, '-n', 'default']), {
        code: 0,
        stdout: '0 pods ungated',
      });
      t.match(await cli(['ungate', '--kubeconfig', plane.kubeconfig]), {
        code: 0,
        stdout: '\n22 pods ungated',
      });
      await untilEqual('bound pods', () => cluster.bound, 40);
      t.same((await cluster.api.get('Pod', 'queued')).spec.schedulingGates, [{ name: 'a' }]);
    });

    await cluster.scale(0);
    await cluster.expectSplit([0, 0], 'web');
    await cluster.startExtender();
    await cluster.scale(10);
    await cluster.condition('Scheduled', 'PinRefused');
    await lift();
    await cluster.expectSplit([7, 3], 'web');
    await cluster.condition('Scheduled', 'Scheduled');
  },
);

replacementCases(t, (t, options) => PinningCluster.open(t, shared, options));

t.test(
  'a StatefulSet that is scaled down while a pinned pod waits still spills, and so shrinks',
  async (t) => {
    const cluster = await PinningCluster.open(t, shared, { groups: { spot: [100], 'on-demand': [100] } });
    await cluster.setPolicy(
      'db',
      undefined,
      merge(PINNING, spill(2), { placement: { spillEarly: false } }, selecting('StatefulSet', 'db')),
    );
    await cluster.api.create(workload('StatefulSet', 'db', 4));
    await cluster.expectSplit([3, 1]);
    await cluster.api.patch('Node', 'on-demand-0', { spec: { unschedulable: true } });
    await cluster.api.delete('Pod', 'db-1');
    await cluster.refusals(1);
    await cluster.scale(3, 'db', 'StatefulSet');
    await untilEqual(
      'the pods',
      () =>
        cluster
          .pods()
          .map(({ metadata }) => metadata.name)
          .sort(),
      ['db-0', 'db-1', 'db-2'],
    );
    await cluster.expectSplit([3, 0]);
  },
);

t.test('a new leader ends a move in any phase', async (t) =>
  killInEachPhase(t, await PinningCluster.open(t, shared, { groups: {} })),
);
