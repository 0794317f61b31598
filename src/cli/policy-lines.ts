/** The lines that `plan` and `status` both have for a policy. */
import type { LeftAlone } from '../api/policy-status.js';
import { describeWorkload, isClusterPolicy } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import type { Problem } from '../reports/problem.js';
import { paint, type Terminal, wrap } from './terminal.js';

export function titleOf(terminal: Terminal, policy: { namespace: string; name: string }): string {
  return paint(terminal, `${isClusterPolicy(policy) ? 'Cluster policy' : 'Policy'} ${keyOf(policy)}`, 'bold');
}

/** Those that are not among the problems. */
export function drawLeftAlone(
  terminal: Terminal,
  lead: string,
  { leftAlone, problems }: { leftAlone: readonly LeftAlone[]; problems: readonly Problem[] },
): string[] {
  const named = new Set(problems.map(({ workload }) => workload));
  return leftAlone
    .filter((one) => !named.has(describeWorkload(one)))
    .flatMap((one) => wrap(terminal, lead, `${describeWorkload(one)} ${one.message}`, 'dim'));
}
