import t from 'tap';
import { parseQuantity } from '../../src/kube/quantity.js';

t.test('quantities in all their spellings', async (t) => {
  const amounts = {
    '1': 1,
    '+1.5Ki': 1536,
    '1Mi': 2 ** 20,
    '2Ei': 2 ** 61,
    '1k': 1e3,
    '1M': 1e6,
    '1E': 1e18,
    '1E3': 1e3,
    '12e-1': 2,
    '.5G': 5e8,
    '5.': 5,
    '1500m': 2,
  };
  for (const [text, amount] of Object.entries(amounts)) t.equal(parseQuantity(text), amount, text);
  t.same(
    ['0.07', 0.1, '250m', '1500u', '1n'].map((cpu) => parseQuantity(cpu, 3)),
    [70, 100, 250, 2, 1],
  );
  for (const text of ['1e400', '1e307', '9'.repeat(400), '99Ei', '1e9223372036854775807'])
    t.same([parseQuantity(text, 3), parseQuantity(`-${text}`)], [2 ** 63, -(2 ** 63)], text.slice(0, 20));
  for (const text of ['', 'Mi', '1K', '1 Gi', '1ki', '0x10', '1e'])
    t.ok(Number.isNaN(parseQuantity(text)), text);
});
