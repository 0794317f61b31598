const QUANTITY = /^([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:[eE]([+-]?\d+)|([KMGTPE])i|([numkMGTPE]))?$/;
const DECIMAL_STEPS = 'num kMGTPE';
const BINARY_STEPS = ' KMGTPE';
// The API server stores `1e400`, which is Infinity to us and null in JSON. The scheduler counts in 64 bits, so no
// amount beyond this has a meaning, and any sum of such amounts is finite.
const LARGEST = 2 ** 63;

/**
 * A Kubernetes quantity in units of 10^-`places`, rounded up as the scheduler does; NaN if it is not one.
 * `parseQuantity('0.1', 3)` is 100.
 */
export function parseQuantity(quantity: string | number, places = 0): number {
  const match = QUANTITY.exec(String(quantity).trim());
  if (!match) return NaN;
  const [, digits, exponent = 0, binary, decimal] = match;
  const power = decimal ? 3 * (DECIMAL_STEPS.indexOf(decimal) - 3) : Number(exponent);
  // Shifting the point in the text keeps 0.07 CPU from becoming 70.00000000000001 millicores.
  const amount = Number(`${digits}e${power + places}`) * 1024 ** (binary ? BINARY_STEPS.indexOf(binary) : 0);
  return Math.max(-LARGEST, Math.min(Math.ceil(amount), LARGEST));
}
