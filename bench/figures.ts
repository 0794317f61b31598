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

export function printHeading(title: string): void {
  console.log(`\n### ${title}\n\n| Measure | Ours | Baseline | Ratio | Target |\n|---|---|---|---|---|`);
}

/** One row of a Markdown table. The ratio is taken within each round, since rounds differ more than neighbours. */
export function printRatio(
  measure: string,
  unit: string,
  ours: readonly number[],
  baseline: readonly number[],
  target?: Target,
): void {
  const ratios = ours.map((value, index) => value / (baseline[index] ?? NaN));
  console.log(
    `| ${measure} | ${spread(ours, unit)} | ${spread(baseline, unit)} | ${spread(ratios)} | ${verdict(median(ratios), target)} |`,
  );
}

export function printFigure(measure: string, unit: string, values: readonly number[], target?: Target): void {
  console.log(`| ${measure} | ${spread(values, unit)} | | | ${verdict(median(values), target)} |`);
}

export async function milliseconds(action: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await action();
  return performance.now() - started;
}
