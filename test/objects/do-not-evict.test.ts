import t from 'tap';
import { doNotEvictUntil } from '../../src/objects/do-not-evict.js';

t.test('do-not-disrupt is true, or a Go duration from the start of the pod', async (t) => {
  const until = (value, started) => doNotEvictUntil({ 'karpenter.sh/do-not-disrupt': value }, started);
  const seconds = { true: Infinity, '4h': 14_400, '1h30m': 5400, '+1.5s': 1.5, '500ms': 0.5 };
  for (const [value, wanted] of Object.entries(seconds))
    t.equal(until(value, 100), (100 + wanted) * 1000, value);
  for (const value of ['false', '', '0s', '-4h', '4', '4d', '4 h', 'h', '9999999h'])
    t.equal(until(value, 100), undefined, value);
  t.equal(until('4h', undefined), Infinity, 'a pod that has not started');
});
