import { text } from 'node:stream/consumers';
import t from 'tap';
import { Gauge, Registry } from 'prom-client';
import { PREFIX, renderTable } from '../../src/metrics/table.js';

t.test('a table is written as prom-client would write it', async (t) => {
  const rows = ['', 'spot', 'a"b\\c\nd', '$&', 'é'];
  const registry = new Registry();
  const gauge = new Gauge({
    name: `${PREFIX}x`,
    help: 'Help.',
    labelNames: ['a', 'b'],
    registers: [registry],
  });
  for (const row of rows) gauge.set({ a: row, b: 'b' }, row.length / 3);
  const table = { labelsOf: (a) => ({ a, b: 'b' }), metrics: [['x', 'Help.', (row) => row.length / 3]] };
  t.equal(await text(renderTable(table, rows)), await registry.metrics());
});
