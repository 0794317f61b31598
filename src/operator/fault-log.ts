import { onFault } from '../kube/faults.js';
import type { Runtime } from '../kube/runtime.js';
import type { Metrics } from '../metrics/metrics.js';

// A listener that throws for one pod may throw for every pod.
const REPEAT_MS = 10_000;

/** Has the process outlive its faults, and count and log them. */
export function logFaults({ clock, log, signal }: Runtime, metrics: Metrics): void {
  let quietUntil = 0;
  onFault((err) => {
    metrics.faults.inc();
    if (clock.monotonic() < quietUntil) return;
    quietUntil = clock.monotonic() + REPEAT_MS;
    log.error({ err }, 'internal error');
  }, signal);
}
