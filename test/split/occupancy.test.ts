import { deepStrictEqual } from 'node:assert';
import fc from 'fast-check';
import t from 'tap';
import { entryOf, occupancyOf } from '../../src/split/occupancy.js';
import { FakeCluster, NODES } from '../support/fake-cluster.js';
import { nodeGroup, policy } from '../support/objects.js';

t.test('the counters that a request reads agree with entryOf, pod by pod', async (t) => {
  const place = fc.oneof(
    fc.record({ nodeName: fc.constantFrom(...NODES, 'deleted') }),
    fc.record({
      nodeName: fc.constantFrom(...NODES, undefined),
      pin: fc.constantFrom('spot', 'mixed', 'on-demand,missing', 'removed'),
    }),
    fc.record({ group: fc.constantFrom('spot', 'on-demand', 'mixed', 'removed', undefined) }),
  );
  const entries = fc.shuffledSubarray(['spot', 'on-demand+missing', 'mixed'], { minLength: 1 });
  const agree = (places, names) => {
    const cluster = new FakeCluster();
    const { state } = cluster;
    const revision = state.workloads.revision(cluster.owner.metadata.uid);
    const pods = places.map(({ nodeName, group, pin }) => {
      const metadata = { annotations: pin && { 'kube-apportion/node-groups': pin } };
      const { uid } = cluster.put(cluster.pod({ metadata, spec: { nodeName } })).metadata;
      if (group)
        state.reservations.reserve(uid, { revision: revision.uid, group, byPreemption: false, at: 0 });
      return state.pods.get(uid);
    });
    cluster.put(nodeGroup('mixed', { nodes: ['spot-1', 'on-demand-1', 'outside-0'] }));
    cluster.put(policy('web', Object.fromEntries(names.map((name) => [name, 1]))));
    const { compiled } = state.policies.get('default/web');
    for (const asking of pods) {
      const counted = pods
        .filter((pod) => pod !== asking || pod.node)
        .map((pod) => entryOf(state, compiled, pod));
      deepStrictEqual(
        occupancyOf({ state, compiled, revision }, asking).taken,
        names.map((_, entry) => counted.filter((one) => one === entry).length),
      );
    }
  };
  t.doesNotThrow(() =>
    fc.assert(fc.property(fc.array(place, { minLength: 1 }), entries, agree), { seed: 1, numRuns: 200 }),
  );
});
