export function quantile(values: readonly number[], q: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(Math.floor(values.length * q), values.length - 1)] ?? NaN;
}

export const median = (values: readonly number[]): number => quantile(values, 0.5);

const round = (value: number): string => (value >= 100 ? value.toFixed(0) : value.toPrecision(3));

/** The median of the rounds, with their range. */
export function spread(rounds: readonly number[], unit = ''): string {
  const range = rounds.length > 1 ? ` (${round(Math.min(...rounds))} to ${round(Math.max(...rounds))})` : '';
  return `${round(median(rounds))}${unit && ` ${unit}`}${range}`;
}

export type Target = { atMost: number } | { atLeast: number };

function verdict(value: number, target: Target | undefined): string {
  if (!target) return '';
  const met = 'atMost' in target ? value <= target.atMost : value >= target.atLeast;
  return `${'atMost' in target ? `≤ ${target.atMost}` : `≥ ${target.atLeast}`}: ${met ? 'met' : 'missed'}`;
}

export function printHeading(title: string, comparison = 'Ratio'): void {
  console.log(
    `\n### ${title}\n\n| Measure | Ours | Baseline | ${comparison} | Target |\n|---|---|---|---|---|`,
  );
}

/** Prints one row of a Markdown table. It compares within each round, since rounds differ more than neighbours. */
const rowPrinter =
  (compare: (ours: number, baseline: number) => number) =>
  (
    measure: string,
    unit: string,
    ours: readonly number[],
    baseline: readonly number[],
    target?: Target,
  ): void => {
    const results = ours.map((value, index) => compare(value, baseline[index] ?? NaN));
    console.log(
      `| ${measure} | ${spread(ours, unit)} | ${spread(baseline, unit)} | ${spread(results)} | ${verdict(median(results), target)} |`,
    );
  };

export const printRatio = rowPrinter((ours, baseline) => ours / baseline);
export const printDifference = rowPrinter((ours, baseline) => ours - baseline);

export function printFigure(measure: string, unit: string, values: readonly number[], target?: Target): void {
  console.log(`| ${measure} | ${spread(values, unit)} | | | ${verdict(median(values), target)} |`);
}

export async function milliseconds(action: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await action();
  return performance.now() - started;
}
