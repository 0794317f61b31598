import t from 'tap';
import { when } from '../../src/kube/text.js';

t.test('times are given as people say them', async (t) => {
  const cases = {
    '-5': 'now',
    45: 'in 45s',
    240: 'in 4m',
    3599: 'in 1h',
    12000: 'in 3h20m',
    259200: 'in 3d',
  };
  for (const [seconds, said] of Object.entries(cases)) t.equal(when('at', seconds * 1000, 0), said);
  t.equal(when('until', 240_000, 0), 'for 4m');
  t.equal(when('at', 240_000), 'at 1970-01-01T00:04:00.000Z');
});
