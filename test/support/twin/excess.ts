/** How much longer a workload was short of running pods than its twin. */

export interface Sample {
  atMs: number;
  /** By workload, how many running pods it lacks from then on. */
  lacks: Record<string, number>;
}

/** The longest unbroken time in which the workload lacked more pods than its twin did. */
export function worstExcess(app: string, ours: readonly Sample[], twins: readonly Sample[], endMs: number) {
  const changes = [ours, twins]
    .flatMap((samples, side) => samples.map(({ atMs, lacks }) => ({ atMs, side, lack: lacks[app] })))
    .sort((a, b) => a.atMs - b.atMs);
  const lacks = [0, 0];
  let worst = { app, ms: 0, fromMs: 0 };
  let fromMs: number | undefined;
  for (const [index, { atMs, side, lack }] of changes.entries()) {
    lacks[side] = lack;
    const untilMs = changes[index + 1]?.atMs ?? endMs;
    if (untilMs === atMs) continue;
    fromMs = lacks[0] > lacks[1] ? (fromMs ?? atMs) : undefined;
    if (fromMs !== undefined && untilMs - fromMs > worst.ms) worst = { app, ms: untilMs - fromMs, fromMs };
  }
  return worst;
}
