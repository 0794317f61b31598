import t from 'tap';
import { timestamp, withRelativeTimes } from '../../src/kube/text.js';

t.test('times are given as people say them', async (t) => {
  const cases = {
    '-5': 'now',
    45: 'in 45s',
    240: 'in 4m',
    3599: 'in 1h',
    12000: 'in 3h20m',
    259200: 'in 3d',
  };
  for (const [seconds, said] of Object.entries(cases))
    t.equal(
      withRelativeTimes(`the next try is at ${timestamp(seconds * 1000)}.`, 0),
      `the next try is ${said}.`,
    );
  t.equal(withRelativeTimes(`held until ${timestamp(240_000)}`, 0), 'held for 4m');
});
