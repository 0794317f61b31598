import { cachedDataVersionTag } from 'node:v8';
import t from 'tap';
import { keepHeapSmall } from '../../src/cli/heap.js';
import { FakeClock } from '../support/fake-clock.js';

t.test('the heap is compacted only once it is large', async (t) => {
  const clock = new FakeClock();
  keepHeapSmall(clock);
  // V8 has no call that reads a flag, but this tag is a hash of them all.
  const flags = cachedDataVersionTag();
  await clock.advance(10_000);
  t.equal(cachedDataVersionTag(), flags);

  const records = Array.from({ length: 160 }, () => Array<number>(2 ** 17).fill(0.5));
  await clock.advance(1000);
  t.not(cachedDataVersionTag(), flags, `with ${records.length} MiB more`);
});
