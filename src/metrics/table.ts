/**
 * Writes Prometheus text a slice at a time. Many policies have a million series between them, which the heap cannot
 * hold, and prom-client would write them all without letting a request through.
 */
import { setImmediate as yieldToRequests } from 'node:timers/promises';

export const PREFIX = 'kube_apportion_';

export type Labels = Partial<Record<string, string>>;

/** A row whose value is undefined has no series. */
export type Metric<Row> = [name: string, help: string, valueOf: (row: Row) => number | undefined];

/** Metrics that have the same labels, and one series for each row. */
export interface Table<Row> {
  type?: 'gauge' | 'counter';
  labelsOf: (row: Row) => Labels;
  metrics: readonly Metric<Row>[];
}

const ROWS_IN_A_SLICE = 500;

const ESCAPES: Labels = { '\\': '\\\\', '"': '\\"', '\n': '\\n' };

function labelText(labels: Labels): string {
  let text = '';
  for (const name in labels)
    text += `,${name}="${labels[name]?.replace(/[\\"\n]/g, (one) => ESCAPES[one] ?? one)}"`;
  return text.slice(1);
}

/** Series to which `fold` gives other labels are added up under those. */
export async function* renderTable<Row>(
  { type = 'gauge', labelsOf, metrics }: Table<Row>,
  rows: readonly Row[],
  fold?: (labels: Labels) => Labels | undefined,
): AsyncGenerator<string> {
  for (const [name, help, valueOf] of metrics) {
    const line = (labels: string, value: number): string => `${PREFIX}${name}{${labels}} ${value}\n`;
    yield `# HELP ${PREFIX}${name} ${help}\n# TYPE ${PREFIX}${name} ${type}\n`;
    const sums = new Map<string, number>();
    for (let start = 0; start < rows.length; start += ROWS_IN_A_SLICE) {
      let slice = '';
      for (const row of rows.slice(start, start + ROWS_IN_A_SLICE)) {
        const value = valueOf(row);
        if (value === undefined) continue;
        const own = labelsOf(row);
        const into = fold?.(own);
        const labels = labelText(into ?? own);
        if (into) sums.set(labels, (sums.get(labels) ?? 0) + value);
        else slice += line(labels, value);
      }
      yield slice;
      await yieldToRequests();
    }
    for (const [labels, value] of sums) yield line(labels, value);
  }
}
