import t from 'tap';
import { fixedSeatOf } from '../../src/state/workload-index.js';
import { adapterFor } from '../../src/workloads/kinds.js';
import { FakeCluster } from '../support/fake-cluster.js';
import { merge, ownedBy, workload } from '../support/objects.js';

t.test('a kind is known by its API group and name, whatever the version', async (t) => {
  const plural = (apiVersion, kind) => adapterFor({ apiVersion, kind })?.resource.plural;
  t.equal(plural('apps/v1beta2', 'StatefulSet'), 'statefulsets');
  t.equal(plural('apps.kruise.io/v1', 'StatefulSet'), undefined);
  t.equal(plural('apps/v1', 'DaemonSet'), undefined);
});

t.test("only a StatefulSet's pods have fixed seats, counted from its first ordinal", async (t) => {
  const cluster = new FakeCluster();
  const seat = ({ metadata }, name) => fixedSeatOf(cluster.state.workloads.revision(metadata.uid), { name });
  const db = cluster.put(workload('StatefulSet', 'db', 3, { spec: { ordinals: { start: 5 } } }));
  t.same(
    ['db-5', 'db-7', 'db-x', 'other-5'].map((name) => seat(db, name)),
    [1, 3, undefined, undefined],
  );
  t.equal(seat(cluster.owner, 'web-1-0'), undefined);
});

t.test('a ReplicaSet is orphaned only while a parent of a watched kind is unseen', async (t) => {
  const cluster = new FakeCluster();
  const revisionUnder = (apiVersion, kind) => {
    const parent = { apiVersion, kind, metadata: { name: 'parent', uid: 'unseen' } };
    return cluster.state.workloads.revision(
      cluster.put(workload('ReplicaSet', 'child', 2, ownedBy(parent))).metadata.uid,
    );
  };
  t.match(revisionUnder('apps/v1', 'Deployment'), { orphaned: true, replicas: 2 });
  t.match(revisionUnder('argoproj.io/v1alpha1', 'Rollout'), {
    orphaned: false,
    workload: { kind: 'Rollout' },
  });
});

t.test(
  "an Argo Rollout's current revision is the one with the highest number, as after a rollback",
  async (t) => {
    const cluster = new FakeCluster();
    const rollout = {
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'Rollout',
      metadata: { name: 'shop', uid: 'shop' },
    };
    for (const [name, year, revision] of [
      ['restored', 2020, '3'],
      ['newest', 2021, '2'],
    ]) {
      const metadata = {
        creationTimestamp: `${year}-01-01T00:00:00Z`,
        annotations: { 'rollout.argoproj.io/revision': revision },
      };
      cluster.put(workload('ReplicaSet', name, 1, merge(ownedBy(rollout), { metadata })));
    }
    t.same(
      cluster.state.workloads.revisionsOf({ uid: 'shop' }).map(({ owner }) => owner.name),
      ['restored', 'newest'],
    );
  },
);
