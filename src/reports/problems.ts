/** What is wrong with a policy, in the words that both its conditions and the command line use. */
import { isEmptySelector } from '../api/selector.js';
import { plural } from '../kube/text.js';
import { word } from '../reasons/reason.js';
import type { CompiledPolicy } from '../seats/compiled-policy.js';
import { addTo } from '../state/counter.js';
import { nameProblems } from './container-problems.js';
import type { PolicyReport } from './policy-report.js';
import { harmlessIf, type Problem, problem } from './problem.js';
import { selectionProblems } from './selection-problems.js';

/** The reasons that an ordinary scale-up or a new policy passes through, which nobody needs to be warned of. */
export const PASSING_REASONS = ['Progressing', 'NoWorkloads'];

function* groupProblems({ state, pinsEveryPod }: PolicyReport, compiled: CompiledPolicy): Generator<Problem> {
  const unready = (reason: string, what: string): Problem => problem('GroupsReady', reason, what);
  for (const { name: group } of compiled.groups) {
    const record = state.groups.get(group);
    if (!record) yield unready('GroupMissing', `node group ${group} does not exist`);
    else if (record.fault) yield unready('GroupInvalid', `node group ${group} is invalid: ${record.fault}`);
    else if (state.membership.nodesOf(group).size === 0) {
      // A pin has an autoscaler fill it.
      const mayGrow = pinsEveryPod && !isEmptySelector(record.spec);
      yield harmlessIf(mayGrow, unready('GroupEmpty', `node group ${group} has no nodes`));
    }
  }
  for (const { name: group, entry } of compiled.groups) {
    const shared = new Map<string, number>();
    for (const [groups, nodes] of state.membership.combinations) {
      const first = groups.includes(group) ? compiled.firstOf(groups) : undefined;
      if (first && first.entry !== entry) addTo(shared, first.name, nodes);
    }
    for (const [first, nodes] of [...shared].sort()) {
      const what = `${group} shares ${plural(nodes, 'node')} with ${first}, counted in ${first} only`;
      yield unready('EntriesOverlap', what);
    }
  }
}

function* injectionProblems(report: PolicyReport): Generator<Problem> {
  const { state, policy } = report;
  if (policy.inject !== 'SchedulerName' || report.pinsEveryPod) return;
  for (const { name } of policy.compiled?.groups ?? []) {
    const overrides = state.groups.get(name)?.spec.podOverrides ?? {};
    const fields = Object.keys(overrides).filter((key) => key !== 'tolerations');
    const what = `podOverrides of node group ${name}: only inject: NodeAffinity applies ${fields.sort().join(', ')}`;
    if (fields.length > 0) yield problem('GroupsReady', 'OverridesIgnored', what);
  }
}

export function problemsOf(report: PolicyReport): Problem[] {
  const { policy } = report;
  const fault = policy.rebalance?.windows.fault;
  const problems: Problem[] = [
    ...(policy.compiled
      ? groupProblems(report, policy.compiled)
      : [problem('Valid', 'Invalid', `the spec is invalid: ${policy.fault}`)]),
    ...(fault ? [problem('Valid', 'InvalidWindow', word({ code: 'InvalidWindow', fault }))] : []),
    ...selectionProblems(report),
    ...injectionProblems(report),
    ...(policy.compiled ? nameProblems(policy.compiled, report.containerNames) : []),
    ...report.problems,
  ];
  if (report.placings.size === 0)
    problems.push(problem('Balanced', 'NoWorkloads', 'the policy places no workload'));
  const passes = ({ reason }: Problem): boolean => PASSING_REASONS.includes(reason);
  return [...problems.filter((one) => !passes(one)), ...problems.filter(passes)];
}
