import { listSome, plural } from '../kube/text.js';
import { describeWorkload, isClusterPolicy } from '../objects/custom-resources.js';
import { sum } from '../reports/counts.js';
import type { PolicyPlan } from '../reports/plan-report.js';
import type { NodeTerm } from '../seats/fit.js';
import { paragraphs } from './output.js';
import { drawLeftAlone, titleOf } from './policy-lines.js';
import { table, type Terminal, wrap } from './terminal.js';

function describeMoving({ pods, workloads, maxConcurrent, hold }: NonNullable<PolicyPlan['moving']>): string {
  if (pods === 0) return 'Rebalancing would move no pod.';
  const pace = pods > maxConcurrent ? `, at most ${maxConcurrent} at a time` : '';
  const moves = `Rebalancing would move ${plural(pods, 'pod')} of ${plural(workloads, 'workload')} as room allows${pace}.`;
  return hold ? `${moves} For now: ${hold}.` : moves;
}

function drawComparison(terminal: Terminal, plan: PolicyPlan): string[][] {
  const { workloads, moving } = plan;
  if (workloads.length === 0) return [];
  const rows = workloads.flatMap((workload) =>
    workload.entries.map(({ name, placed, desired }, index) => [
      index === 0 ? describeWorkload(workload) : '',
      name,
      placed,
      desired,
      desired > placed ? `+${desired - placed}` : desired - placed,
    ]),
  );
  const outcomes = workloads.flatMap(({ misplaced, moves, ...workload }) => {
    if (misplaced === 0 && isClusterPolicy(plan)) return [];
    const staying = misplaced - sum(moves, ({ pods }) => pods);
    const parts = moves.map(({ from, to, pods }) => `${pods} from ${from ?? 'outside its groups'} to ${to}`);
    const leaving = Math.min(staying, Math.max(workload.placed - workload.replicas, 0));
    if (leaving > 0) parts.push(`${leaving} only until the scale-down is done`);
    if (staying > leaving) parts.push(`${staying - leaving} with nowhere to go`);
    const outcome = `${plural(misplaced, 'pod')} would be misplaced${misplaced > 0 ? `: ${parts.join(', ')}` : ''}.`;
    return wrap(terminal, '', `${describeWorkload(workload)}: ${outcome}`);
  });
  if (moving) outcomes.push(...wrap(terminal, '', describeMoving(moving)));
  else if (workloads.some(({ moves }) => moves.length > 0))
    outcomes.push('Without rebalance they move only when they are replaced.');
  return [table(terminal, [['WORKLOAD', 'ENTRY', 'TODAY', 'PLANNED', 'CHANGE'], ...rows]), outcomes];
}

function describeTerm({ matchExpressions, matchFields }: NodeTerm): string {
  const parts = [...(matchExpressions ?? []), ...(matchFields ?? [])].map(({ key, operator, values }) =>
    values?.length ? `${key} ${operator} (${listSome(values)})` : `${key} ${operator}`,
  );
  return parts.join(' and ') || 'no node';
}

function drawPins(terminal: Terminal, { inject, pins, entries }: PolicyPlan): string[] {
  if (inject !== 'NodeAffinity' && pins.length === 0) return [];
  const lines = (entry: string): string[] => {
    const own = pins.filter((pin) => pin.entry === entry);
    if (own.length === 0)
      return wrap(terminal, '  ', `${entry}: none, since no node group that selects nodes was found`);
    return own.flatMap(({ nodeGroups, nodeSelectorTerms, podOverrides, containers }) => [
      ...wrap(
        terminal,
        '  ',
        `${nodeGroups.join('+')}: ${nodeSelectorTerms.map(describeTerm).join(', or ')}`,
      ),
      ...Object.entries({ ...podOverrides, ...(containers.length > 0 && { containers }) }).flatMap(
        ([field, value]) => wrap(terminal, '    ', `${field}: ${JSON.stringify(value)}`),
      ),
    ]);
  };
  return ['Required node affinity of a pinned pod:', ...entries.flatMap(lines)];
}

export function drawPlan(terminal: Terminal, plan: PolicyPlan): string[] {
  const capped = plan.splits.some(({ waiting }) => waiting > 0);
  const splits = table(terminal, [
    ['REPLICAS', ...plan.entries, capped ? 'WAITING' : ''],
    ...plan.splits.map(({ replicas, shares, waiting }) => [replicas, ...shares, capped ? waiting : '']),
  ]);
  return paragraphs([
    [titleOf(terminal, plan), ...splits],
    drawPins(terminal, plan),
    ...drawComparison(terminal, plan),
    drawLeftAlone(terminal, '- ', plan),
    plan.problems.flatMap(({ message }) => wrap(terminal, '! ', message, 'yellow')),
  ]);
}

export function drawVerdict(terminal: Terminal, plans: readonly PolicyPlan[]): string[] {
  const reasons = plans.flatMap(({ problems }) =>
    problems.flatMap(({ reason, failsCheck }) => (failsCheck ? reason : [])),
  );
  return reasons.length > 0
    ? wrap(terminal, 'Check failed: ', [...new Set(reasons)].join(', '), 'red')
    : wrap(terminal, 'Check passed.', '', 'green');
}
