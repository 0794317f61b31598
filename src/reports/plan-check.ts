/** Whether a policy would do what it says, as far as the objects at hand can tell. */
import { isEmptySelector } from '../api/selector.js';
import { withValues } from '../objects/container-values.js';
import {
  describeWorkload,
  type GroupRecord,
  isClusterPolicy,
  type PolicyRecord,
} from '../objects/custom-resources.js';
import type { PodTemplate } from '../objects/pod-template.js';
import type { Resources } from '../seats/fit.js';
import { templateOfWorkload } from '../split/admitted-template.js';
import type { ClusterState } from '../state/cluster-state.js';
import { sum } from './counts.js';
import { type Obstacle, obstacleAmong } from './entry-obstacle.js';
import { labelProblems } from './plan-labels.js';
import type { PolicyReport } from './policy-report.js';
import { about, type Problem, problem } from './problem.js';
import { problemsOf } from './problems.js';
import { isDefeatedBy } from './selection-problems.js';
import { whyUnmet } from './spread-problems.js';
import type { WorkloadReport } from './workload-report.js';

export interface CheckedProblem extends Problem {
  failsCheck: boolean;
}

const SUBJECTS = ['nodes', 'node groups', 'workloads'] as const;

/** What a check can be made against. */
export type Subject = (typeof SUBJECTS)[number];

/** Of a cluster everything is known. Files that have nodes are taken for a dump of one. */
export function unknownSubjects(state: ClusterState, isCluster: boolean): Subject[] {
  const sizes = { nodes: 0, 'node groups': state.groups.size, workloads: state.workloads.owners().length };
  return isCluster ? [] : SUBJECTS.filter((subject) => sizes[subject] === 0);
}

/** What must be known to judge each reason. Any other needs the nodes. */
const NEEDS: Record<string, readonly Subject[]> = {
  InvalidWindow: [],
  UnsupportedSelector: [],
  OverridesIgnored: [],
  GroupMissing: ['node groups'],
  NoMatch: ['workloads'],
  Superseded: [],
  EntryExcluded: [],
  NoNodeFits: [],
  OnlyCappedEntries: [],
  TooLarge: [],
  MaximumsTooLow: [],
  ContainerMissing: [],
  ResourcesInvalid: [],
  BudgetBlocksDrains: [],
};

/** These are about today's pods, of which the comparison itself tells. */
const PRESENT = ['Balanced', 'MinimumsMet', 'PodsWaiting', 'NeverReady'];
/** These alone leave the split as the policy gives it. */
const HARMLESS = ['EntriesOverlap', 'GroupEmpty', 'ForeignDeletionCost', 'BudgetBlocksDrains'];

function describeObstacle(obstacle: Obstacle, entry: string): string {
  if (obstacle.reason === 'SelectorUnmet') return `no node of ${entry} meets its node selector and affinity`;
  if (obstacle.reason === 'PodTooLarge') return `even an empty node of ${entry} is ${obstacle.why}`;
  return `the nodes of ${entry} have the taint ${obstacle.taint}, which it does not tolerate`;
}

function* fitProblems(
  state: ClusterState,
  { workload, status, compiled, placing, current }: WorkloadReport,
  obstaclesFor: (template: PodTemplate) => (Obstacle | undefined)[],
): Generator<Problem> {
  const unfit = (reason: string, what: string): Problem =>
    about(status, problem('WorkloadsFit', reason, what));
  // A Job's report counts only the pods that it has.
  const replicas = state.workloads.get(workload.uid)?.replicas ?? status.replicas;
  const most = sum(compiled.entries, ({ max }) => max);
  if (most < replicas)
    yield unfit(
      'MaximumsTooLow',
      `the maximums total ${most} for its ${replicas} replicas, so ${replicas - most} would wait`,
    );
  const unmet = current && whyUnmet(current);
  if (unmet) yield unfit('SpreadUnmet', unmet);
  const template = templateOfWorkload(state, workload);
  for (const [entry, { name }] of compiled.entries.entries()) {
    const obstacle = template && compiled.mayGetPods(entry) && obstaclesFor(template)[entry];
    // An autoscaler can add a larger node for a pinned pod.
    if (obstacle && !(placing === 'Pinned' && obstacle.reason === 'PodTooLarge'))
      yield unfit(obstacle.reason, describeObstacle(obstacle, name));
  }
}

/** Workloads with equal templates share the answers. */
function obstaclesUnder(
  state: ClusterState,
  policy: PolicyRecord,
): (template: PodTemplate) => (Obstacle | undefined)[] {
  const { compiled } = policy;
  const nodes = compiled?.entries.map((_, entry) => [...state.nodesOf(compiled, entry)]) ?? [];
  const known = new Map<PodTemplate, (Obstacle | undefined)[]>();
  const listed = new Set([...state.nodes.values()].flatMap(({ allocatable }) => Object.keys(allocatable)));
  // An extended resource that no node lists may come from a DRA driver, whose devices are not read.
  const isCounted = ([name]: [string, number]): boolean => !name.includes('/') || listed.has(name);
  return (template) => {
    const requestsIn = (entry: number): Resources => {
      const { requests } = withValues(template, compiled?.entries[entry]?.values?.containers ?? []);
      return Object.fromEntries(Object.entries(requests).filter(isCounted));
    };
    const obstacles =
      known.get(template) ??
      nodes.map((some, entry) =>
        obstacleAmong(some, {
          requests: requestsIn(entry),
          ...state.fit.constraintsIn(policy, entry, template),
        }),
      );
    known.set(template, obstacles);
    return obstacles;
  };
}

/** An empty entry is no fault where pins have an autoscaler fill it, and a missing group is reported as such. */
function* emptyEntries({ state, policy: { compiled }, pinsEveryPod }: PolicyReport): Generator<Problem> {
  for (const [entry, { name, groups }] of compiled?.entries.entries() ?? []) {
    const present = groups.flatMap((group) => state.groups.get(group) ?? []);
    const mayGrow = pinsEveryPod && present.some(({ spec }) => !isEmptySelector(spec));
    if (compiled?.mayGetPods(entry) && !state.hasNodes(compiled, entry) && present.length > 0 && !mayGrow)
      yield problem('GroupsReady', 'EntryEmpty', `no node counts in entry ${name}`);
  }
}

/** The problems that `plan` shows. */
export function checkPolicy(
  report: PolicyReport,
  workloads: readonly WorkloadReport[],
  unknown: readonly Subject[],
  groupsBefore: readonly GroupRecord[],
): CheckedProblem[] {
  const { state, policy, leftAlone } = report;
  const obstaclesFor = obstaclesUnder(state, policy);
  const defeating = new Set(leftAlone.filter((one) => isDefeatedBy(report, one)).map(describeWorkload));
  const fails = ({ condition, reason, workload = '', harmless }: Problem): boolean => {
    // A default for a whole kind waits for its first workload.
    if (harmless && isClusterPolicy(policy)) return false;
    if (reason === 'Superseded') return defeating.has(workload);
    // The other troubles of scheduling are those of today's pods.
    if (condition === 'Scheduled') return reason === 'WrongScheduler' && !policy.inject;
    return !HARMLESS.includes(reason);
  };
  return [
    ...problemsOf(report),
    ...labelProblems(report, groupsBefore),
    ...emptyEntries(report),
    ...workloads.flatMap((one) => [...fitProblems(state, one, obstaclesFor)]),
  ]
    .filter(({ condition, reason }) => !PRESENT.includes(condition) && !PRESENT.includes(reason))
    .filter(({ reason }) => !(NEEDS[reason] ?? ['nodes']).some((subject) => unknown.includes(subject)))
    .map((one) => ({ ...one, failsCheck: fails(one) }));
}
