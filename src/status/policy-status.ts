import { isDeepStrictEqual } from 'node:util';
import type { Cause, Condition, MoveStatus, PolicyStatus } from '../api/policy-status.js';
import { clip } from '../kube/text.js';
import { inTurns } from '../kube/turns.js';
import { WorkQueue } from '../kube/work-queue.js';
import type { Context } from '../leader/context.js';
import { checkQueue, onCurrent, writeQueue } from '../leader/queues.js';
import { isStored, patchStatus } from '../leader/writes.js';
import { moveStatusOf, reportMoves } from '../moves/move-status.js';
import type { Rebalancer } from '../moves/rebalancer.js';
import { describeWorkload, isClusterPolicy, type PolicyRecord } from '../objects/custom-resources.js';
import type { OwnerRecord } from '../objects/owner.js';
import { revisionUidOf } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import type { PodNotes } from '../pinning/pod-notes.js';
import { causeOf } from '../reasons/reason.js';
import { unaskedFirst } from '../reports/left-alone.js';
import { type PolicyReport, reportPolicyInTurns } from '../reports/policy-report.js';
import type { Problem } from '../reports/problem.js';
import { problemsOf, workloadProblems } from '../reports/problems.js';
import { problemOfCause, storedCauses } from '../reports/stored-causes.js';
import type { Workload } from '../seats/selection.js';
import { conditionsOf, recordTransitions } from './conditions.js';

const SETTLE_MS = 500;
const WRITES_PER_SECOND = 20;
// A policy of thousands of workloads takes a while to count, and must not keep the others waiting.
const PLANS_AT_ONCE = 4;
// Every watcher of policies receives the whole status at each write, so it lists only so many.
const MOST_LISTED = 50;
const MOST_ENTRY_ROWS = 500;

interface CountedPolicy extends PolicyReport {
  ofWorkloads: Problem[];
}

export async function reportForStatus(
  { state, clock, schedulerNames }: Pick<Context, 'state' | 'clock' | 'schedulerNames'>,
  policy: PolicyRecord,
): Promise<CountedPolicy> {
  const entries = policy.compiled?.entries.length ?? 1;
  const inFull = Math.min(MOST_LISTED, Math.floor(MOST_ENTRY_ROWS / entries));
  const ofWorkloads: Problem[] = [];
  const report = await reportPolicyInTurns(state, clock, policy, inFull, ({ summary }) =>
    ofWorkloads.push(...workloadProblems(policy, summary, schedulerNames)),
  );
  return { ...report, ofWorkloads };
}

/** What the status controller writes. A null removes the field. */
type WrittenStatus = Partial<Omit<PolicyStatus, 'moves' | 'rounds' | 'shortages'>> & {
  moves: MoveStatus[] | null;
};

/** What only the leader knows. `rebalancing` is undefined until the rebalancer has looked at the policy. */
interface Causes {
  scheduled: readonly Cause[];
  rebalancing: readonly Cause[] | undefined;
}

/** With `relativeTo`, times are given from then on. */
function conditionsWith(
  { state, clock, schedulerNames }: Pick<Context, 'state' | 'clock' | 'schedulerNames'>,
  report: CountedPolicy,
  { scheduled, rebalancing }: Causes,
  relativeTo?: number,
): Condition[] {
  const told = (cause: Cause): Problem => problemOfCause(cause, relativeTo);
  const problems = [...scheduled.map(told), ...problemsOf(state, report, schedulerNames, report.ofWorkloads)];
  return conditionsOf(report.policy, problems, rebalancing?.map(told), clock.now());
}

export function policyStatusOf(
  context: Pick<Context, 'state' | 'clock' | 'schedulerNames'>,
  report: CountedPolicy,
  causes: Causes,
): WrittenStatus {
  const { state, clock, schedulerNames } = context;
  const { policy } = report;
  const moves = reportMoves(state, policy, clock.now())
    .slice(0, MOST_LISTED)
    .map((move) => moveStatusOf(move));
  const rebalancing = policy.rebalance ? (causes.rebalancing ?? storedCauses(policy, 'Rebalancing')) : [];
  return {
    observedGeneration: policy.generation,
    schedulerNames,
    ...report.total,
    split: clip(
      report.entries.map(({ name, placed, desired }) => `${name} ${placed}/${desired}`).join(', '),
      80,
    ),
    workloadCount: report.summaries.length,
    workloads: report.workloads.map(({ status }) => status),
    moves: moves.length > 0 ? moves : null,
    conditions: conditionsWith(context, report, causes),
    causes: [causes.scheduled, rebalancing].flatMap((some) => some.slice(0, MOST_LISTED)),
    ...(isClusterPolicy(policy) && {
      ownNamespace: state.scope.ownNamespace,
      leftAloneCount: report.leftAlone.length,
      leftAlone: unaskedFirst(report.leftAlone).slice(0, MOST_LISTED),
    }),
  };
}

/** Whether the policy has changed in nothing but taking on this status. */
function isEcho(status: WrittenStatus, before: PolicyRecord, after: PolicyRecord): boolean {
  const inputsOf = ({ uid, generation, status }: PolicyRecord): unknown[] => [
    uid,
    generation,
    status.rounds,
    status.shortages,
  ];
  return isStored(status, after.status) && isDeepStrictEqual(inputsOf(before), inputsOf(after));
}

/** A status is planned once for each change. A plan waits for its write until a later plan replaces it. */
export function keepPolicyStatus(
  context: Context,
  rebalancer: Pick<Rebalancer, 'causesFor' | 'changes'>,
  podNotes: PodNotes,
): void {
  const { state, clock, signal } = context;
  /** Until the watch shows that they are stored. */
  const planned = new Map<string, { policy: PolicyRecord; status: WrittenStatus; forEvents: Condition[] }>();
  const writes = writeQueue(context, 'policy status', WRITES_PER_SECOND, async (key) => {
    const { policy, status, forEvents = [] } = planned.get(key) ?? {};
    if (!policy || !status || state.sync !== 'current') return;
    if (await patchStatus(context, state.policies.storeOf(policy), policy, status))
      recordTransitions(context, policy, forEvents);
  });
  const options = { name: 'policy status check', perSecond: Infinity, concurrency: PLANS_AT_ONCE };
  const queue = new WorkQueue(context, options, async (key) => {
    const counted = state.sync === 'current' && state.policies.get(key);
    const report = counted && (await reportForStatus(context, counted));
    const policy = state.policies.get(key);
    planned.delete(key);
    // An edit that came during the count has asked for another.
    if (!report || policy?.uid !== counted.uid || policy.generation !== counted.generation) return;
    const unplaced = context.noExtender ? report.summaries.filter(({ pinning }) => !pinning) : [];
    const scheduled = [
      ...unplaced.map(({ status }) => causeOf('Scheduled', describeWorkload(status), { code: 'NoExtender' })),
      ...podNotes.causesFor(policy),
    ];
    const causes = { scheduled, rebalancing: rebalancer.causesFor(policy) };
    const status = policyStatusOf(context, { ...report, policy }, causes);
    if (isStored(status, policy.status)) return;
    // An Event gives a time as "in 4m".
    planned.set(key, {
      policy,
      status,
      forEvents: conditionsWith(context, { ...report, policy }, causes, clock.now()),
    });
    writes.add(key);
  });
  const check = (key: string): void => queue.add(key, SETTLE_MS);
  const checkWorkload = (workload: Workload): void => state.resolver.keysFor(workload).forEach(check);
  const checkOwner = (owner: OwnerRecord | undefined): void => {
    if (owner) checkWorkload(state.workloads.workloadOf(owner));
  };
  const everything = checkQueue(context, 'every policy status', () => {
    for (const policy of state.policies.values()) queue.add(keyOf(policy));
  });

  state.policies.changes.add((policy, before, after) => {
    const key = keyOf(policy);
    const status = planned.get(key)?.status;
    if (status && before && after && isEcho(status, before, after)) planned.delete(key);
    else check(key);
  }, signal);
  state.resolver.changes.add((workloads) => void inTurns(clock, workloads, checkWorkload), signal);
  state.scope.changes.add(() => {
    for (const policy of state.policies.clusterWide.values()) check(keyOf(policy));
  }, signal);
  state.pods.changes.add((_, ...pods) => {
    for (const owner of new Set(pods.map((pod) => pod && revisionUidOf(pod))))
      checkOwner(state.workloads.get(owner));
  }, signal);
  state.workloads.changes.add((_, ...owners) => owners.forEach(checkOwner), signal);
  for (const { changes } of [state.membership, state.groups])
    changes.add(() => everything.add('', SETTLE_MS), signal);
  for (const { changes } of [rebalancer, podNotes]) changes.add(check, signal);
  onCurrent(context, () => everything.add(''));
}
