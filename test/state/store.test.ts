import t from 'tap';
import { ClusterState } from '../../src/state/cluster-state.js';
import { FakeClock } from '../support/fake-clock.js';
import { merge, pod } from '../support/objects.js';

function storeWith(version) {
  const { pods } = new ClusterState(new FakeClock());
  const at = (resourceVersion, uid = 'a') =>
    pod('web', { metadata: { uid, resourceVersion: `${resourceVersion}` } });
  pods.put(at(version));
  const seen = [];
  pods.changes.add((_, __, after) => seen.push(after && `${after.version} ${after.life}`));
  return { pods, at, seen };
}

t.test('a write counts from its reply on, and the watch does not take it back or repeat it', async (t) => {
  const { pods, at, seen } = storeWith(1);
  pods.assume(pods.read(at(3)));
  for (const version of [2, 3, 4]) pods.put(at(version));
  t.same(seen, ['3 active', '4 active']);
});

t.test(
  'a reply that comes after the watch has shown as much, or the end of the object, changes nothing',
  async (t) => {
    const { pods, at, seen } = storeWith(3);
    pods.assume(pods.read(at(2)));
    pods.remove(at(4));
    pods.assume(pods.read(at(5)));
    t.same(seen, [undefined]);
  },
);

t.test('an evicted pod stays terminating through the events that lead up to that', async (t) => {
  const { pods, at, seen } = storeWith(1);
  pods.assume({ ...pods.get('a'), life: 'terminating' }, ({ life }) => life !== 'active');
  pods.put(at(2));
  pods.put(merge(at(3), { metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } }));
  t.same(seen, ['1 terminating', '3 terminating']);
});

t.test(
  'a list takes back what was written before it, and neither drops nor undoes what is written meanwhile',
  async (t) => {
    const { pods, at, seen } = storeWith(1);
    pods.assume(pods.read(at(9)));
    for (const writeMeanwhile of [() => undefined, () => pods.assume(pods.read(at(2)))]) {
      const endList = pods.beginList();
      writeMeanwhile();
      pods.put(at(1));
      endList();
    }
    t.same(seen, ['9 active', '1 active', '2 active']);
  },
);
