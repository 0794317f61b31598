/** The parts of `usage` that are about money and a target. */
import { listSome, plural } from '../kube/text.js';
import type { CostReport, Estimate } from '../reports/usage-report.js';
import type { Cause, Outcome, TargetReport } from '../reports/usage-target.js';
import { type Cell, table, type Terminal, wrap } from './terminal.js';

const percent = (share: number): string => `${Math.round(share * 100)}%`;

export function drawCost(terminal: Terminal, { groups, requested, planned, unpriced }: CostReport): string[] {
  const width = Math.max(requested.dearest, planned.dearest).toFixed(2).length;
  const money = (amount: number): string => amount.toFixed(2).padStart(width);
  const row = (name: string, cellOf: (estimate: Estimate) => Cell): Cell[] => [
    name,
    ...[requested, planned].map(cellOf),
  ];
  const without = unpriced.map((name) => name ?? '(outside)');
  return [
    ...table(terminal, [
      ['A MONTH, ESTIMATED FROM REQUESTS', 'NOW'.padStart(width), 'PLANNED'.padStart(width)],
      ...groups.map((group) => [group.name, money(group.requested), money(group.planned)]),
      row('total', ({ total }) => money(total)),
      row('if all ran in the dearest group', ({ dearest }) => money(dearest)),
      row('saving', ({ saving, dearest }) => [
        [`${money(saving)}  ${percent(saving / (dearest || 1))}`, 'green'],
      ]),
    ]),
    ...(without.length > 0 ? wrap(terminal, 'Left out for want of a cost: ', listSome(without)) : []),
  ];
}

const CAUSES: Record<Cause, string> = {
  Minimum: 'held by minReplicas',
  Maximum: 'turned away by maxReplicas',
  OwnConstraints: "held by the workloads' own node selector or affinity",
  SharedEntry: 'in other groups of the same entry',
  FixedPolicy: 'under policies that have no weight to change for it',
  NoPolicy: 'in pods without a policy',
  WholePods: 'would move at once and overshoot, since pods are whole',
};

function drawWeights(terminal: Terminal, { policies }: Outcome): string[] {
  return policies.flatMap(({ name, weights }) =>
    wrap(terminal, `  ${name}: `, weights.map(({ entry, weight }) => `${entry} ${weight}`).join(', ')),
  );
}

export function drawTarget(terminal: Terminal, report: TargetReport): string[] {
  const { group, share, reached, policies, obstacles, withoutMinimums } = report;
  const verdict = reached ? 'can be reached' : 'is out of reach';
  const how =
    policies.length > 0
      ? `These weights give ${percent(share)}:`
      : `No weight changes its ${percent(share)}.`;
  return [
    ...wrap(terminal, '', `${report.percent}% of CPU on ${group} ${verdict}. ${how}`),
    ...drawWeights(terminal, report),
    ...(obstacles.length > 0 ? ['In the way:'] : []),
    ...obstacles.flatMap(({ cause, cpu, workloads }) => {
      const where = plural(workloads.length, cause === 'NoPolicy' ? 'namespace' : 'workload');
      return wrap(
        terminal,
        '  ! ',
        `${plural(cpu / 1000, 'core')} ${CAUSES[cause]}, in ${where}: ${listSome(workloads)}`,
        'yellow',
      );
    }),
    ...(withoutMinimums
      ? [
          `Without minReplicas, these would give ${percent(withoutMinimums.share)}:`,
          ...drawWeights(terminal, withoutMinimums),
        ]
      : []),
  ];
}
