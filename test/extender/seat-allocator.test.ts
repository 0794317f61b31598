import t from 'tap';
import { SeatAllocator } from '../../src/extender/seat-allocator.js';
import { FakeCluster, NODES } from '../support/fake-cluster.js';

/** Every seat is taken, so a pod that the watch has not shown yet can only be refused or waited for. */
function full() {
  const cluster = new FakeCluster();
  const { state, clock } = cluster;
  const running = cluster.run({ 'spot-0': 7, 'on-demand-0': 3 });
  const allocator = new SeatAllocator(state, clock);
  const ask = async (pod, attempt = true) => {
    const began = clock.monotonic();
    const request = { pod: state.pods.read(pod), nodeNames: NODES, attempt };
    const { outcome } = await clock.runUntil(allocator.allocate(request, 'filter'));
    return [outcome, clock.monotonic() - began];
  };
  return { cluster, running, ask };
}

t.test('after 3 s of waiting in vain, no request waits for 30 s', async (t) => {
  const { cluster, ask } = full();
  t.same(await ask(cluster.pod(), false), ['refused', 0], 'a dry run never waits');
  t.same(await ask(cluster.pod()), ['refused', 3000]);
  await cluster.clock.advance(29_999);
  t.same(await ask(cluster.pod()), ['refused', 0]);
  await cluster.clock.advance(1);
  t.same(await ask(cluster.pod()), ['refused', 3000]);
});

t.test('a wait ends when the watch has caught up, and the next request may wait too', async (t) => {
  const { cluster, running, ask } = full();
  for (const lost of running.slice(0, 2)) {
    const replacement = cluster.pod();
    cluster.clock.after(500, () => [cluster.state.pods.remove(lost), cluster.put(replacement)]);
    t.same(await ask(replacement), ['placed', 500]);
  }
});
