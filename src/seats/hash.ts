/** 32-bit FNV-1a. Seats depend on it, so a different hash would move running workloads' odd replicas. */
export function stableHash(text: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  // FNV's low bits mix poorly, and callers take small remainders.
  return (hash ^ (hash >>> 15)) >>> 0;
}

/** Eight hexadecimal digits that stand for a JSON value. */
export function shortHash(value: unknown): string {
  return stableHash(JSON.stringify(value)).toString(16).padStart(8, '0');
}
