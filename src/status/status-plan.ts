/** What a policy's status should be. */
import {
  type Condition,
  NOTED_CONDITIONS,
  type PolicyStatus,
  type WorkloadStatus,
} from '../api/policy-status.js';
import { pinsMinimums } from '../api/pinned-minimums-migration.js';
import { triedPinsPatch } from '../api/tried-pins-migration.js';
import { clip } from '../kube/text.js';
import { inTurns } from '../kube/turns.js';
import type { Context } from '../leader/context.js';
import { moveStatusOf, reportMoves } from '../moves/move-status.js';
import type { Rebalancer } from '../moves/rebalancer.js';
import { isClusterPolicy, nameIn, type PolicyRecord } from '../objects/custom-resources.js';
import { causeOf } from '../reasons/reason.js';
import { unaskedFirst } from '../reports/left-alone.js';
import { PolicyReport } from '../reports/policy-report.js';
import type { Problem } from '../reports/problem.js';
import { problemsOf } from '../reports/problems.js';
import { problemOfCause } from '../reports/stored-causes.js';
import { conditionsOf, type Transition, transitionsTo } from './conditions.js';
import type { Troubles } from './workload-events.js';

// Every watcher of policies receives the whole status at each write, so it lists only so many.
const MOST_LISTED = 50;
const MOST_ENTRY_ROWS = 500;

export interface StatusPlan {
  policy: PolicyRecord;
  /** A null removes the field. */
  status: { [Field in keyof PolicyStatus]?: PolicyStatus[Field] | null };
  /** With times such as "in 4m". */
  transitions: Transition[];
  /** When it changes by the mere passing of time, in milliseconds since the epoch. */
  checkAt: number;
}

/** Undefined if the policy has gone, or was edited during the count, which has then asked for another. */
export async function planStatus(
  { state, clock, notes, schedulerNames, noExtender, lease }: Context,
  key: string,
  rebalancer: Rebalancer,
): Promise<[StatusPlan, Troubles] | undefined> {
  const counted = state.policies.get(key);
  if (!counted) return undefined;
  const report = new PolicyReport(state, counted, schedulerNames);
  const most = Math.min(MOST_LISTED, Math.floor(MOST_ENTRY_ROWS / (report.entries.length || 1)));
  const listed: [unbalanced: WorkloadStatus[], balanced: WorkloadStatus[]] = [[], []];
  await report.countInTurns(clock, ({ balanced, status }) => {
    const some = listed[balanced ? 1 : 0];
    if (some.length < most) some.push(status);
  });
  const rebalancing = await rebalancer.causesFor(counted);
  const unplaced = noExtender ? [...report.placings].filter(([, placing]) => placing !== 'Pinned') : [];
  const noted = [
    ...unplaced.map(([workload]) => causeOf('Scheduled', nameIn(counted, workload), { code: 'NoExtender' })),
    ...notes.causesFor(counted),
  ];
  const now = clock.now();
  // The status gives times as timestamps, and Events as "in 4m".
  const [stamped, relative]: [Problem[], Problem[]] = [[], []];
  await inTurns(clock, [...noted, ...(rebalancing ?? [])], (cause) => {
    stamped.push(problemOfCause(cause));
    relative.push(problemOfCause(cause, now));
  });
  const policy = state.policies.get(key);
  if (policy?.uid !== counted.uid || policy.generation !== counted.generation) return undefined;

  const problems = problemsOf(report);
  const conditionsFrom = (told: Problem[]): Condition[] =>
    conditionsOf(
      policy,
      [...told.slice(0, noted.length), ...problems],
      rebalancing && told.slice(noted.length),
      now,
    );
  // Until the rebalancer has looked at the policy, its stored causes stay.
  const moving = rebalancing ?? policy.status.causes.filter(({ condition }) => condition === 'Rebalancing');
  const causes = [
    ...NOTED_CONDITIONS.map((type) => noted.filter(({ condition }) => condition === type)),
    policy.rebalance ? moving : [],
  ];
  const moves = reportMoves(state, policy, now).slice(0, MOST_LISTED);
  const split = report.entries.map(({ name, placed, desired }) => `${name} ${placed}/${desired}`);
  const status = {
    observedGeneration: policy.generation,
    schedulerNames,
    lease: lease ?? null,
    ...triedPinsPatch(policy.status),
    ...(pinsMinimums(policy) && { pinsMinimums: true }),
    ...report.total,
    split: clip(split.join(', '), 80),
    workloadCount: report.placings.size,
    workloads: listed.flat().slice(0, most),
    moves: moves.length > 0 ? moves.map((move) => moveStatusOf(move)) : null,
    conditions: conditionsFrom(stamped),
    causes: causes.flatMap((some) => some.slice(0, MOST_LISTED)),
    ...(isClusterPolicy(policy) && {
      ownNamespace: state.scope.ownNamespace,
      leftAloneCount: report.leftAlone.length,
      leftAlone: unaskedFirst(report.leftAlone).slice(0, MOST_LISTED),
    }),
  };
  const waits = [...relative, ...problems.filter(({ condition }) => condition === 'Scheduled')];
  const troubles = { workloads: report.placings.keys(), problems: waits };
  return [
    { policy, status, transitions: transitionsTo(conditionsFrom(relative), policy), checkAt: report.checkAt },
    troubles,
  ];
}
