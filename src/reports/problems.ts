/** What is wrong with a policy, in the words that both its conditions and the command line use. */
import { listSome, plural } from '../kube/text.js';
import { describeWorkload, type PolicyRecord } from '../objects/custom-resources.js';
import type { CompiledPolicy } from '../seats/compiled-policy.js';
import { whyNoSeat } from '../reasons/seats.js';
import { callsUs, DEFAULT_SCHEDULER } from '../seats/placing.js';
import type { ClusterState } from '../state/cluster-state.js';
import { addTo } from '../state/counter.js';
import { pinsEveryPod, type PolicyReport } from './policy-report.js';
import { type Problem, problemsWith, workloadProblem } from './problem.js';
import { selectionProblems } from './selection-problems.js';
import type { WorkloadSummary } from './workload-report.js';

/** The reasons that an ordinary scale-up or a new policy passes through, which nobody needs to be warned of. */
export const PASSING_REASONS = ['Progressing', 'NoWorkloads'];

function* groupProblems(state: ClusterState, compiled: CompiledPolicy): Generator<Problem> {
  const problem = problemsWith('GroupsReady');
  for (const { name: group } of compiled.groups) {
    const record = state.groups.get(group);
    if (!record) yield problem('GroupMissing', `node group ${group} does not exist`);
    else if (record.fault) yield problem('GroupInvalid', `node group ${group} is invalid: ${record.fault}`);
    else if (state.membership.nodesOf(group).size === 0)
      yield problem('GroupEmpty', `node group ${group} has no nodes`);
  }
  for (const { name: group, entry } of compiled.groups) {
    const shared = new Map<string, number>();
    for (const [groups, nodes] of state.membership.combinations) {
      const first = groups.includes(group) ? compiled.firstOf(groups) : undefined;
      if (first && first.entry !== entry) addTo(shared, first.name, nodes);
    }
    for (const [first, nodes] of [...shared].sort()) {
      yield problem(
        'EntriesOverlap',
        `${group} shares ${plural(nodes, 'node')} with ${first}, counted in ${first} only`,
      );
    }
  }
}

function* injectionProblems(state: ClusterState, report: PolicyReport): Generator<Problem> {
  const { policy } = report;
  if (policy.inject !== 'SchedulerName' || pinsEveryPod(report)) return;
  for (const { name } of policy.compiled?.groups ?? []) {
    const fields = Object.keys(state.groups.get(name)?.spec.podOverrides ?? {}).filter(
      (key) => key !== 'tolerations',
    );
    const what = `podOverrides of node group ${name}: only inject: NodeAffinity applies ${fields.sort().join(', ')}`;
    if (fields.length > 0) yield problemsWith('GroupsReady')('OverridesIgnored', what);
  }
}

const UNINJECTED =
  'created before the policy had inject, or while the webhook did not answer; roll the workload';

export function* workloadProblems(
  policy: PolicyRecord,
  summary: WorkloadSummary,
  schedulerNames: readonly string[],
): Generator<Problem> {
  const { status, compiled, balanced, awaited, refused, obstacle, foreignCosts, schedulers, unpinned } =
    summary;
  const problem = (condition: Problem['condition'], reason: string, what: string): Problem =>
    workloadProblem(describeWorkload(status), condition, reason, what);
  const exclusions = compiled.entries.flatMap(({ name, excluded }) =>
    excluded ? `${name} ${excluded}` : [],
  );
  if (exclusions.length > 0)
    yield problem('WorkloadsFit', 'EntryExcluded', `${listSome(exclusions)}, and gets no seats`);
  for (const [scheduler, pods] of [...schedulers].sort()) {
    if (callsUs(schedulerNames, scheduler)) continue;
    const what = `${plural(pods, 'pod')} placed without the policy, by ${scheduler}`;
    const injected = policy.inject && scheduler === DEFAULT_SCHEDULER;
    const remedy = injected ? UNINJECTED : `set schedulerName: ${schedulerNames[0]}`;
    yield problem('Scheduled', 'WrongScheduler', `${what} (${remedy})`);
  }
  if (refused > 0) {
    const names = awaited.map(({ name, placed, desired }) => `${name} (${placed} of ${desired})`);
    const why = names.length > 0 ? ` for ${listSome(names)}` : `, as ${whyNoSeat(compiled)}`;
    yield problem(
      'Scheduled',
      'PodsWaiting',
      `${plural(status.waiting, 'pod')} waiting${why}${obstacle ? `: ${obstacle}` : ''}`,
    );
  }
  if (unpinned > 0)
    yield problem('Scheduled', 'Unpinned', `${plural(unpinned, 'pod')} without a pin (${UNINJECTED})`);
  if (foreignCosts > 0) {
    const what = `somebody else set the deletion cost of ${plural(foreignCosts, 'pod')}`;
    yield problem(
      'ScaleDownOrdered',
      'ForeignDeletionCost',
      `${what}, so a scale-down may not keep the split`,
    );
  }
  const floors = summary.belowMinimum.map(
    ({ name, placed, minimum }) => `${name} has ${placed} of its minimum of ${minimum}`,
  );
  if (floors.length > 0)
    yield problem(
      'MinimumsMet',
      refused + status.misplaced > 0 ? 'BelowMinimum' : 'Progressing',
      listSome(floors),
    );
  if (status.misplaced > 0)
    yield problem('Balanced', 'Misplaced', `${plural(status.misplaced, 'pod')} misplaced`);
  else if (!balanced) {
    yield problem('Balanced', 'Progressing', `${status.placed} of ${plural(status.replicas, 'pod')} placed`);
  }
}

/** A server passes `ofWorkloads`, which it has gathered in turns. */
export function problemsOf(
  state: ClusterState,
  report: PolicyReport,
  schedulerNames: readonly string[],
  ofWorkloads = report.summaries.flatMap((summary) => [
    ...workloadProblems(report.policy, summary, schedulerNames),
  ]),
): Problem[] {
  const { policy, summaries } = report;
  const problems: Problem[] = [
    ...(policy.compiled
      ? groupProblems(state, policy.compiled)
      : [problemsWith('Valid')('Invalid', `the spec is invalid: ${policy.fault}`)]),
    ...selectionProblems(state, report),
    ...injectionProblems(state, report),
    ...ofWorkloads,
  ];
  if (summaries.length === 0) {
    problems.push({ condition: 'Balanced', reason: 'NoWorkloads', message: 'the policy places no workload' });
  }
  const passes = ({ reason }: Problem): boolean => PASSING_REASONS.includes(reason);
  return [...problems.filter((problem) => !passes(problem)), ...problems.filter(passes)];
}
