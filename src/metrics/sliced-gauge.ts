/** A gauge that is made for one scrape. Many policies have a million series between them, which the heap cannot hold. */
import { setImmediate as yieldToRequests } from 'node:timers/promises';
import { Gauge, Registry } from 'prom-client';

export const PREFIX = 'kube_apportion_';

export type Labels = Record<string, string>;
export type Series = [labels: Labels, value: number];

export interface SlicedGauge<Row> {
  name: string;
  help: string;
  labelNames: readonly string[];
  seriesOf: (row: Row) => Series[];
}

const SERIES_IN_A_SLICE = 1000;
const HEADING = /^(#.*\n){2}/;

/** The gauge as Prometheus text, a slice at a time. Series to which `fold` gives other labels are added up under those. */
export async function* renderSliced<Row>(
  { name, help, labelNames, seriesOf }: SlicedGauge<Row>,
  rows: readonly Row[],
  fold?: (labels: Labels) => Labels | undefined,
): AsyncGenerator<string> {
  const [slice, folded] = [new Registry(), new Registry()];
  const gaugeIn = (registry: Registry): Gauge =>
    new Gauge({ name: PREFIX + name, help, labelNames, registers: [registry] });
  const [gauge, sums] = [gaugeIn(slice), gaugeIn(folded)];
  yield await slice.metrics();
  let size = 0;
  for (const [index, row] of rows.entries()) {
    const series = seriesOf(row);
    for (const [labels, value] of series) {
      const into = fold?.(labels);
      if (into) sums.inc(into, value);
      else gauge.set(labels, value);
    }
    size += series.length;
    if (size < SERIES_IN_A_SLICE && index < rows.length - 1) continue;
    yield (await slice.metrics()).replace(HEADING, '');
    gauge.reset();
    size = 0;
    await yieldToRequests();
  }
  yield (await folded.metrics()).replace(HEADING, '');
}
