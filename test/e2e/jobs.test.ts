import t from 'tap';
import { isReady } from '../support/kubelet.js';
import {
  clusterPolicy,
  cronJob,
  job,
  JOBS,
  merge,
  PINNING,
  REBALANCE,
  selecting,
  spill,
} from '../support/objects.js';
import { PinningCluster, startPinningPlane } from '../support/pinning-cluster.js';
import { groupOf, pinOf } from '../support/test-cluster.js';
import { until, untilEqual } from '../support/until.js';

const shared = await startPinningPlane(t);

async function open(t, inject, groups?) {
  const cluster = await PinningCluster.open(t, shared, { groups, flags: ['--scheduler-name=ours'] });
  if (inject === 'SchedulerName')
    await cluster.startScheduler(undefined, { profiles: [{ schedulerName: 'ours' }] });
  const finish = (pods) =>
    Promise.all(
      pods.map(({ metadata }) =>
        cluster.api.patch(
          'Pod',
          metadata.name,
          { status: { phase: 'Succeeded', conditions: [] } },
          '/status',
        ),
      ),
    );
  const statusOf = async (name) => (await cluster.api.get('Job', name)).status;
  /** Ends these pods, and waits until the Job has counted them. */
  const complete = async (name, pods) => {
    const { succeeded = 0 } = await statusOf(name);
    await finish(pods);
    await untilEqual(
      'the completions',
      async () => (await statusOf(name)).succeeded,
      succeeded + pods.length,
    );
  };
  const untilComplete = (name) =>
    until('the Job to complete', async () =>
      (await statusOf(name)).conditions?.some(({ type }) => type === 'Complete'),
    );
  return { cluster, statusOf, complete, untilComplete };
}

for (const inject of ['NodeAffinity', 'SchedulerName']) {
  t.test(`with ${inject}, Jobs keep the split while their pods come and go`, async (t) => {
    const { cluster, statusOf, complete, untilComplete } = await open(t, inject);
    const inGroup = (group) => cluster.pods('batch').filter((pod) => groupOf(pod) === group);
    await cluster.setPolicy('web', undefined, { inject, ...JOBS, ...REBALANCE });
    await cluster.api.create(job('batch', 10, { spec: { completions: 30 } }));
    await cluster.expectSplit([7, 3]);
    for (const pick of [() => inGroup('on-demand'), () => inGroup('spot'), () => cluster.pods()]) {
      await complete('batch', pick());
      await cluster.expectSplit([7, 3]);
    }
    await complete('batch', inGroup('spot'));
    await untilEqual('the last pods', async () => (await cluster.status()).split, 'spot 0/0, on-demand 3/3');
    await cluster.condition('Balanced', 'Balanced');

    await cluster.setPolicy('web', { spot: 1, 'on-demand': 0 }, JOBS);
    t.match(await cluster.condition('Rebalancing', 'Immovable'), 'Job/batch: its pods run to their end');
    await complete('batch', cluster.pods());
    await untilComplete('batch');
    t.match(await statusOf('batch'), { succeeded: 30, failed: undefined });

    // A schedule that was missed while it was suspended starts at once. Each of its Jobs has a split of its own.
    await cluster.api.delete('PropagationPolicy', 'web');
    await shared.plane.api.create(
      clusterPolicy('all', undefined, { inject, ...selecting('CronJob', 'nightly', 'batch/v1') }),
    );
    await cluster.api.create(cronJob('nightly', 10, { spec: { suspend: true, schedule: '0 0 1 1 *' } }));
    await untilEqual(
      'the CronJob to be seen',
      async () => (await shared.plane.api.get('ClusterPropagationPolicy', 'all')).status.workloadCount,
      1,
    );
    await cluster.api.patch(
      'CronJob',
      'nightly',
      { status: { lastScheduleTime: '2020-06-01T00:00:00Z' } },
      '/status',
    );
    await cluster.api.patch('CronJob', 'nightly', { spec: { suspend: false } });
    await cluster.expectSplit([7, 3]);
    await shared.plane.kubectl('-n', cluster.namespace, 'create', 'job', 'by-hand', '--from=cronjob/nightly');
    await cluster.expectSplit([14, 6]);
    await untilEqual(
      'the status',
      async () => (await shared.plane.api.get('ClusterPropagationPolicy', 'all')).status.split,
      'spot 14/14, on-demand 6/6',
    );
    t.notMatch(cluster.extender.process.stderr, 'object skipped');
    t.equal(cluster.evictions, 0);
  });

  t.test(`with ${inject}, a Job spills without losing a pod, and goes back when there is room`, async (t) => {
    const { cluster, statusOf, complete } = await open(t, inject, { spot: [4], 'on-demand': [100] });
    const seen = cluster.trackPods();
    await cluster.setPolicy('web', undefined, merge({ inject }, JOBS, spill(0), REBALANCE));
    await cluster.api.create(job('batch', 10, { spec: { completions: 30 } }));
    await cluster.expectSplit([4, 6]);
    if (inject === PINNING.inject) {
      const fallen = cluster.pods().filter((pod) => pinOf(pod) === 'spot' && groupOf(pod) === 'on-demand');
      t.ok(fallen.length >= 3);
      t.match(fallen[0].spec.affinity.nodeAffinity, {
        preferredDuringSchedulingIgnoredDuringExecution: [
          { weight: 100, preference: { matchExpressions: undefined } },
          { weight: 99, preference: { matchExpressions: [{ values: ['spot'] }] } },
        ],
      });
    }
    await cluster.setRoom('spot-0', 100);
    await cluster.condition('Rebalancing', 'Immovable');
    await complete('batch', cluster.pods().filter(isReady));
    await cluster.expectSplit([7, 3]);
    t.same([seen.size, cluster.evictions, (await statusOf('batch')).failed], [20, 0, undefined]);
  });
}
