const UNIT_MS = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const DURATION_PART = new RegExp(`(\\d+(?:\\.\\d*)?|\\.\\d+)(${Object.keys(UNIT_MS).join('|')})`, 'gy');
// Go's durations end here, at 292 years.
const LONGEST_MS = 2 ** 63 / 1e6;

/** A Go duration such as `1h30m`, in milliseconds. It is 0 if the text is none, or is negative. */
export function parseDuration(text: string): number {
  let total = 0;
  const rest = text
    .replace(/^\+/, '')
    .replace(DURATION_PART, (_, amount: string, unit: keyof typeof UNIT_MS) => {
      total += Number(amount) * UNIT_MS[unit];
      return '';
    });
  return rest === '' && total < LONGEST_MS ? total : 0;
}
