import t from 'tap';
import { droughtCases } from '../support/cases/droughts.js';
import { Drought } from '../support/drought.js';
import { job, JOBS, node } from '../support/objects.js';
import { PinningCluster, startPinningPlane } from '../support/pinning-cluster.js';

const shared = await startPinningPlane(t);

droughtCases(
  t,
  (t, options) => PinningCluster.open(t, shared, options),
  async (t) => {
    t.match(
      await shared.plane.kubectl('get', 'ng'),
      /AVAILABLE +SHORT-FOR +SOURCE +NEXT-PROBE.*\non-demand .* True .*\nspot .* False +\w+ +(karpenter|cluster-autoscaler) +20\S+Z /,
    );
  },
);

const skip = process.env.CLUSTER_AUTOSCALER && 'Cluster Autoscaler keeps no order';

t.test("under Karpenter, a Job's pod reaches each of its fallbacks", { skip }, async (t) => {
  const cluster = await PinningCluster.open(t, shared, { groups: { spot: [], 'on-demand': [], last: [] } });
  const weights = { spot: 1, 'on-demand': 0, last: 0 };
  const pools = [node('last', 'last', 1)];
  const drought = await Drought.over(t, cluster, {
    weights,
    pools,
    spec: JOBS,
    scanMs: 300,
    bootMs: 0,
    size: 1,
  });
  for (const [name, split] of [
    ['spot', [1, 0, 0]],
    ['on-demand', [0, 1, 0]],
    ['last', [0, 0, 1]],
  ]) {
    await cluster.api.create(job(name, 1));
    await cluster.expectSplit(split, name);
    await drought.setDry(name, ...drought.autoscaler.dry);
  }
  t.equal(cluster.evictions, 0);
});
