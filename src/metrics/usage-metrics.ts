/** The figures of the `usage` command, as Prometheus text. */
import { setImmediate as yieldToRequests } from 'node:timers/promises';
import { Gauge, Registry } from 'prom-client';
import type { Clock } from '../kube/clock.js';
import { inTurns } from '../kube/turns.js';
import { BASES, type Basis, type Measure, MEASURES, type UsageCell } from '../reports/usage-counter.js';

const UNITS: Record<Measure, { name: string; what: string; size: number }> = {
  pods: { name: 'pods', what: 'Pods', size: 1 },
  cpu: { name: 'cpu_cores', what: 'CPU requests', size: 1000 },
  memory: { name: 'memory_bytes', what: 'Memory requests', size: 1 },
};
const HELP: Record<Basis, string> = {
  requested: 'on the nodes of a group',
  weighted: 'that the weights alone would give a group',
  planned: "that a group's seats would give it",
};
// Prometheus gives every series a label `namespace`: that of our own pod.
const labelNames = ['workload_namespace', 'policy', 'group'];

/** Each gauge is made for one scrape, and has a turn of its own, since a fleet has thousands of series in each. */
export async function renderUsage(
  clock: Clock,
  prefix: string,
  cells: readonly UsageCell[],
): Promise<string[]> {
  const texts: string[] = [];
  for (const basis of BASES) {
    for (const measure of MEASURES) {
      const { name, what, size } = UNITS[measure];
      const registry = new Registry();
      const help = `${what} ${HELP[basis]}.`;
      const gauge = new Gauge({
        name: `${prefix}usage_${basis}_${name}`,
        help,
        labelNames,
        registers: [registry],
      });
      await inTurns(clock, cells, ({ namespace, policy, group, [basis]: amounts }) => {
        if (policy || basis === 'requested')
          gauge.set({ workload_namespace: namespace, policy, group }, amounts[measure] / size);
      });
      texts.push(await registry.metrics());
      await yieldToRequests();
    }
  }
  return texts;
}
