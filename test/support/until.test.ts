import t from 'tap';
import { FakeClock } from './fake-clock.js';
import { untilSteady, waitOn } from './until.js';

t.test('a value that is only passed through is not steady', async (t) => {
  const clock = new FakeClock();
  t.teardown(waitOn(clock));
  const observers = new Set();
  let value = 'right';
  const change = (ms, next) =>
    clock.after(ms, () => {
      for (const one of next) {
        value = one;
        for (const observer of observers) observer();
      }
    });
  const steady = () => untilSteady('the value', () => value, 'right', observers, 10_000);

  change(1000, ['wrong']);
  await t.rejects(steady(), /gave up waiting for the value to stay 'right'/);
  for (let ms = 0; ms <= 10_000; ms += 500) change(ms, ['wrong', 'right']);
  await t.rejects(steady(), /gave up/, 'nor is one that leaves between two looks');
  t.equal(await steady(), 'right');
});
