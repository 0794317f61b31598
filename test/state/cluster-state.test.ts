import { deepStrictEqual } from 'node:assert';
import fc from 'fast-check';
import t from 'tap';
import { ClusterState } from '../../src/state/cluster-state.js';
import { LONGEST_LAG_MS } from '../../src/state/lag.js';
import { QUIET_MS } from '../../src/state/restart-hold.js';
import { FakeClock } from '../support/fake-clock.js';
import { FakeCluster } from '../support/fake-cluster.js';
import { node, nodeGroup, pod } from '../support/objects.js';

t.test('after any sequence of events the indexes equal a recount', async (t) => {
  const name = fc.constantFrom('a', 'b', 'c');
  const groupSpec = fc.record(
    { nodes: fc.array(name, { maxLength: 2 }), matchLabels: fc.record({ group: name }) },
    { requiredKeys: [] },
  );
  const somePod = fc.tuple(
    fc.nat(7),
    name,
    fc.option(name),
    fc.constantFrom('Running', 'Running', 'Failed'),
    fc.option(fc.constant('2026-01-01T00:00:00Z'), { freq: 2 }),
  );
  const event = fc.tuple(
    fc.constantFrom('put', 'put', 'put', 'remove', 'relist'),
    fc.oneof(
      fc.tuple(name, name).map(([name, group]) => ['nodes', name, node(name, group)]),
      fc.tuple(name, groupSpec).map(([name, spec]) => ['groups', name, nodeGroup(name, spec)]),
      somePod.map(([id, owner, nodeName, phase, deletionTimestamp]) => {
        const ownerReferences = [{ kind: 'ReplicaSet', name: owner, uid: owner, controller: true }];
        return [
          'pods',
          id,
          pod('same-name', {
            metadata: { uid: `${id}`, ownerReferences, deletionTimestamp },
            spec: { nodeName },
            status: { phase },
          }),
        ];
      }),
    ),
  );
  const agrees = (events) => {
    const state = new ClusterState(new FakeClock());
    const truth = { nodes: new Map(), groups: new Map(), pods: new Map() };
    for (const [action, [store, key, object]] of events) {
      if (action === 'put') truth[store].set(key, object);
      else truth[store].delete(key);
      if (action !== 'relist') state[store][action](object);
      else {
        const sweep = state[store].beginList();
        truth[store].forEach((listed) => state[store].put(listed));
        sweep();
      }
    }
    const belongs = (nodeName, group) => {
      const [found, spec] = [truth.nodes.get(nodeName), truth.groups.get(group)?.spec];
      return Boolean(
        found &&
        spec &&
        (spec.nodes?.includes(nodeName) || spec.matchLabels?.group === found.metadata.labels.group),
      );
    };
    const pods = [...truth.pods.values()].filter(({ status }) => status.phase !== 'Failed');
    const names = ['a', 'b', 'c'];
    for (const one of names) {
      const members = names.filter((nodeName) => belongs(nodeName, one));
      const active = pods.filter(
        ({ metadata }) => !metadata.deletionTimestamp && metadata.ownerReferences[0].uid === one,
      );
      const sumFor = (counts, group) =>
        [...counts].reduce((sum, [groups, count]) => sum + (groups.includes(group) ? count : 0), 0);
      deepStrictEqual([...state.membership.nodesOf(one)].sort(), members);
      deepStrictEqual(sumFor(state.membership.combinations, one), members.length);
      deepStrictEqual(state.podIndex.byOwner.get(one).size, active.length);
      deepStrictEqual(
        state.podIndex.unbound.get(one).size,
        active.filter(({ spec }) => !spec.nodeName).length,
      );
      deepStrictEqual(
        state.podIndex.byNode.get(one).size,
        pods.filter(({ spec }) => spec.nodeName === one).length,
      );
      for (const group of names) {
        deepStrictEqual(
          sumFor(state.podIndex.placed.of(one), group),
          active.filter(({ spec }) => belongs(spec.nodeName, group)).length,
        );
      }
    }
  };
  t.doesNotThrow(() =>
    fc.assert(fc.property(fc.array(event, { maxLength: 80, size: 'max' }), agrees), {
      seed: 1,
      numRuns: 400,
    }),
  );
});

t.test("a node's pods count in a group only while its labels put it there", async (t) => {
  const cluster = new FakeCluster();
  cluster.run({ 'outside-0': 7 });
  const spotIsOpen = async () =>
    (await cluster.passed(cluster.pod({ metadata: { uid: '' } }))).includes('spot-0');
  t.ok(await spotIsOpen());
  cluster.put(node('outside-0', 'spot'));
  t.notOk(await spotIsOpen());
  cluster.put(node('outside-0', 'other'));
  t.ok(await spotIsOpen());
});

t.test('only a reservation for a pod that never shows up expires', async (t) => {
  const cluster = new FakeCluster();
  const [seen, late, never] = [cluster.put(cluster.pod()), cluster.pod(), cluster.pod()];
  for (const one of [seen, late, never]) await cluster.filter(one);
  cluster.put(late);
  await cluster.clock.advance(LONGEST_LAG_MS);
  t.same(
    [seen, late, never].map(({ metadata }) => Boolean(cluster.state.reservations.of(metadata.uid))),
    [true, true, false],
  );

  cluster.state.restartHold.begin(cluster.state.podIndex.unbound.all());
  t.same(await cluster.passed(cluster.pod()), []);
  await cluster.clock.advance(QUIET_MS);
  t.not((await cluster.passed(cluster.pod())).length, 0, 'and the hold after a restart has a limit');
});
