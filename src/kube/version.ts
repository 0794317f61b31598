/** A resource version as a number that can be compared; 0 if it is none. Some servers count past 2^53. */
export function parseVersion(text: string | null | undefined): bigint {
  return text && /^\d{1,30}$/.test(text) ? BigInt(text) : 0n;
}
