import t from 'tap';
import { ApiError } from '../../src/kube/errors.js';
import { WorkQueue } from '../../src/kube/work-queue.js';
import { FakeClock } from '../support/fake-clock.js';
import { fakeRuntime } from '../support/runtime.js';

let clock;
t.beforeEach(() => void (clock = new FakeClock()));
const queueOf = (t, job, options = {}) =>
  new WorkQueue(
    fakeRuntime(t, clock),
    { name: 'test', perSecond: Infinity, concurrency: 1, ...options },
    job,
  );

t.test('a key runs once for many adds, and again if it is added while it runs', async (t) => {
  const runs = [];
  const queue = queueOf(t, async (key) => void (runs.push(key) === 1 && queue.add(key)));
  for (const key of ['a', 'b', 'a', 'a']) queue.add(key);
  queue.add('late', 3_600_000);
  queue.add('late', 200);
  await clock.advance(200);
  t.same(runs, ['a', 'b', 'a', 'late']);
});

t.test('Retry-After holds back the whole queue, and the rate is limited', async (t) => {
  const starts = [];
  const queue = queueOf(t, () => {
    if (starts.push(clock.now()) === 1) throw new ApiError(429, 'slow down', 600);
  });
  for (const key of ['a', 'b']) queue.add(key);
  await clock.advance(600);
  t.equal(starts.length, 3);
  t.ok(starts[1] - starts[0] >= 600);

  const [began, limited] = [clock.now(), []];
  const slow = queueOf(t, () => void limited.push(clock.now()), { perSecond: 10 });
  for (let i = 0; i < 16; i++) slow.add(`${i}`);
  await clock.advance(600);
  t.equal(limited.length, 16);
  t.ok(limited[15] - began >= 500);
});

for (const [status, longest] of [
  [500, 8000],
  [403, 300_000],
]) {
  t.test(`a job that gets ${status} backs off for up to ${longest} ms, and is not hurried`, async (t) => {
    const starts = [];
    const queue = queueOf(t, () => {
      starts.push(clock.now());
      throw new ApiError(status, 'no');
    });
    while (starts.length < 15) {
      queue.add('a');
      await clock.advance(longest / 4);
    }
    const outOfRange = starts.slice(1).filter((start, failures) => {
      const [pause, ceiling] = [start - starts[failures], Math.min(250 * 2 ** failures, longest)];
      return pause < ceiling / 2 - 1 || pause > ceiling + 1;
    });
    t.same(outOfRange, []);
  });
}

t.test('a success starts the back-off afresh', async (t) => {
  let runs = 0;
  const queue = queueOf(t, () => {
    if (++runs !== 6 && runs < 8) throw new Error('no');
  });
  queue.add('a');
  await clock.advance(60_000);
  t.equal(runs, 6);
  queue.add('a');
  await clock.advance(250);
  t.equal(runs, 8);
});

t.test('namespaces take turns, and one whose jobs hang leaves workers to the others', async (t) => {
  const started = [];
  const options = { name: 'test', perSecond: Infinity, concurrency: 8, namespaceOf: (key) => key[0] };
  const queue = new WorkQueue(fakeRuntime(t, clock), options, (key) => {
    started.push(key);
    return key[0] === 'a' ? new Promise(() => undefined) : undefined;
  });
  for (const namespace of 'abc') for (let at = 0; at < 20; at++) queue.add(`${namespace}${at}`);
  await clock.advance(0);
  t.same(started.slice(0, 6), ['a0', 'b0', 'c0', 'a1', 'b1', 'c1']);
  t.same(
    [...'abc'].map((one) => started.filter((key) => key[0] === one).length),
    [4, 20, 20],
  );
});
