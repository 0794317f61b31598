import t from 'tap';
import { distinctByGroup } from '../../src/shortages/demand.js';

t.test('any number of demands come to one for each shape, and to the 50 smallest for a group', async (t) => {
  const demands = Array.from({ length: 10_000 }, (_, index) => ({
    group: index < 9990 ? 'spot' : 'other',
    shape: { requests: { cpu: 200 - (index % 200) } },
    waitMs: index,
    retryMs: index,
  }));
  const groups = distinctByGroup(demands);
  t.same(
    [...groups].map(([group, { length }]) => [group, length]),
    [
      ['spot', 50],
      ['other', 10],
    ],
  );
  t.match(groups.get('spot')[0], { shape: { requests: { cpu: 1 } }, waitMs: 9799, retryMs: 199 });
});
