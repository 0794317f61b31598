/** What is wrong with a policy, in the words that both its conditions and the command line use. */
import type { ResourceSelector } from '../api/policy.js';
import { listSome, plural } from '../kube/text.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { nameOf } from '../objects/resources.js';
import type { CompiledPolicy } from '../placement/compiled-policy.js';
import { callsUs, DEFAULT_SCHEDULER } from '../placement/selection.js';
import type { ClusterState } from '../state/cluster-state.js';
import { addTo } from '../state/counter.js';
import { adapterFor, whyUnserved } from '../workloads/kinds.js';
import type { PolicyReport } from './policy-report.js';
import type { WorkloadSummary } from './workload-report.js';

/** Each condition, with the reason and message that it has when no problem makes it False. */
export const CONDITIONS = {
  Valid: ['Valid', 'the spec is valid'],
  GroupsReady: ['GroupsReady', 'every node group has nodes, and no two entries share one'],
  Selecting: ['Selecting', 'every selector matches, and no other policy takes precedence'],
  Scheduled: ['Scheduled', 'no pod is being refused'],
  ScaleDownOrdered: ['ScaleDownOrdered', "no pod has somebody else's deletion cost"],
  Balanced: ['Balanced', 'every entry has its share of every workload'],
} as const;

export interface Problem {
  condition: keyof typeof CONDITIONS;
  reason: string;
  message: string;
}

/** The reasons that an ordinary scale-up or a new policy passes through, which nobody needs to be warned of. */
export const PASSING_REASONS = ['Progressing', 'NoWorkloads'];

/** The reasons of `Scheduled` that only the leader can know. */
const LEADER_REASONS = ['NoExtender', 'PinRefused', 'PodsGated', 'ReplacementRefused'] as const;

export type LeaderReason = (typeof LEADER_REASONS)[number];

/** What the leader last stored of those. */
export function leaderProblems({ status }: PolicyRecord): Problem[] {
  return status.conditions
    .filter(({ type, reason }) => type === 'Scheduled' && LEADER_REASONS.some((one) => one === reason))
    .map(({ reason, message }) => ({ condition: 'Scheduled', reason, message }));
}

const problemsWith =
  (condition: Problem['condition']) =>
  (reason: string, message: string): Problem => ({ condition, reason, message });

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

export function noExtenderProblems({ summaries }: PolicyReport): Problem[] {
  const what =
    'no scheduler calls kube-apportion, so its pods are placed without the policy (set inject: NodeAffinity)';
  return summaries
    .filter(({ pinning }) => !pinning)
    .map(({ status }) => problemsWith('Scheduled')('NoExtender', `${nameOf(status)}: ${what}`));
}

function* injectionProblems(state: ClusterState, { policy, summaries }: PolicyReport): Generator<Problem> {
  for (const { workload, tried, retryAt } of policy.status.shortages) {
    if (!retryAt) continue;
    const groups = listSome([...new Set(tried.flatMap(({ nodeGroupNames }) => nodeGroupNames))]);
    const what = `no node of ${groups} took its pods; backing off until ${retryAt}`;
    yield problemsWith('Scheduled')('BackingOff', `${workload}: ${what}`);
  }
  if (
    policy.inject !== 'SchedulerName' ||
    (summaries.length > 0 && summaries.every(({ pinning }) => pinning))
  )
    return;
  for (const { name } of policy.compiled?.groups ?? []) {
    const fields = Object.keys(state.groups.get(name)?.spec.podOverrides ?? {}).filter(
      (key) => key !== 'tolerations',
    );
    const what = `podOverrides of node group ${name}: only inject: NodeAffinity applies ${fields.sort().join(', ')}`;
    if (fields.length > 0) yield problemsWith('GroupsReady')('OverridesIgnored', what);
  }
}

function describe({ kind, name, labelSelector }: ResourceSelector): string {
  return name ? `${kind}/${name}` : `${kind}${labelSelector ? ' by labels' : ' (all)'}`;
}

function* selectionProblems(
  state: ClusterState,
  { policy, selected, unmatched }: PolicyReport,
): Generator<Problem> {
  const problem = problemsWith('Selecting');
  for (const selector of policy.selectors) {
    const unserved = whyUnserved(selector, policy.namespace);
    if (unserved) {
      yield problem('UnsupportedSelector', `selector ${describe(selector)}: ${unserved}`);
    } else if (unmatched.has(selector)) {
      const hint = adapterFor(selector)
        ? ''
        : ` (no ReplicaSet is owned by such an object of ${selector.apiVersion})`;
      yield problem(
        'NoMatch',
        `selector ${describe(selector)} matches nothing in namespace ${policy.namespace}${hint}`,
      );
    }
  }
  for (const workload of selected) {
    const winner = state.resolver.policyFor(workload);
    if (winner && winner.name !== policy.name) {
      yield problem(
        'Superseded',
        `${nameOf(workload)} follows policy ${winner.name}, which takes precedence`,
      );
    }
  }
}

const UNINJECTED =
  'created before the policy had inject, or while the webhook did not answer; roll the workload';

function* workloadProblems(
  policy: PolicyRecord,
  summary: WorkloadSummary,
  schedulerNames: readonly string[],
): Generator<Problem> {
  const { status, balanced, awaited, refused, obstacle, foreignCosts, schedulers, unpinned } = summary;
  const problem = (condition: Problem['condition'], reason: string, what: string): Problem =>
    problemsWith(condition)(reason, `${nameOf(status)}: ${what}`);
  for (const [scheduler, pods] of [...schedulers].sort()) {
    if (callsUs(schedulerNames, scheduler)) continue;
    const what = `${plural(pods, 'pod')} placed without the policy, by ${scheduler}`;
    const injected = policy.inject && scheduler === DEFAULT_SCHEDULER;
    const remedy = injected ? UNINJECTED : `set schedulerName: ${schedulerNames[0]}`;
    yield problem('Scheduled', 'WrongScheduler', `${what} (${remedy})`);
  }
  if (refused > 0) {
    const names = awaited.map(({ name, placed, desired }) => `${name} (${placed} of ${desired})`);
    const why =
      names.length > 0 ? ` for ${listSome(names)}` : ', as every entry has its share or is at its maximum';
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
  if (status.misplaced > 0)
    yield problem('Balanced', 'Misplaced', `${plural(status.misplaced, 'pod')} misplaced`);
  else if (!balanced) {
    yield problem('Balanced', 'Progressing', `${status.placed} of ${plural(status.replicas, 'pod')} placed`);
  }
}

export function problemsOf(
  state: ClusterState,
  report: PolicyReport,
  schedulerNames: readonly string[],
): Problem[] {
  const { policy, summaries } = report;
  const problems: Problem[] = [
    ...(policy.compiled
      ? groupProblems(state, policy.compiled)
      : [problemsWith('Valid')('Invalid', `the spec is invalid: ${policy.fault}`)]),
    ...selectionProblems(state, report),
    ...injectionProblems(state, report),
    ...summaries.flatMap((summary) => [...workloadProblems(policy, summary, schedulerNames)]),
  ];
  if (summaries.length === 0) {
    problems.push({ condition: 'Balanced', reason: 'NoWorkloads', message: 'the policy places no workload' });
  }
  const passes = ({ reason }: Problem): boolean => PASSING_REASONS.includes(reason);
  return [...problems.filter((problem) => !passes(problem)), ...problems.filter(passes)];
}
