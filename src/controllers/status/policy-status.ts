import type { PolicyStatus } from '../../api/policy-status.js';
import { clip } from '../../kube/text.js';
import type { PolicyRecord } from '../../objects/custom-resources.js';
import type { OwnerRecord } from '../../objects/owner.js';
import { revisionUidOf } from '../../objects/pod.js';
import { keyOf, RESOURCES } from '../../objects/resources.js';
import { reportMoves } from '../../reports/move-report.js';
import { reportPolicy } from '../../reports/policy-report.js';
import { noExtenderProblems, type Problem, problemsOf } from '../../reports/problems.js';
import { isBalanced } from '../../reports/workload-report.js';
import { type Context, isStored, type Note, patchStatus } from '../context.js';
import type { PodNotes } from '../pinning/pod-notes.js';
import { transitionEvents } from '../policy-events.js';
import { checkQueue, onCurrent, reconciler } from '../queues.js';
import type { Rebalancer } from '../rebalancing/rebalancer.js';
import { conditionsOf } from './conditions.js';

const SETTLE_MS = 500;
const WRITES_PER_SECOND = 20;
// Every watcher of policies receives the whole status at each write, so it lists only so many.
const MOST_WORKLOADS = 50;
const MOST_ENTRY_ROWS = 500;
const MOST_MOVES = 50;

export function policyStatusOf(
  {
    state,
    clock,
    schedulerNames,
    noExtender,
  }: Pick<Context, 'state' | 'clock' | 'schedulerNames' | 'noExtender'>,
  policy: PolicyRecord,
  notes: readonly Note[] | undefined,
  podProblems: readonly Problem[] = [],
): PolicyStatus {
  const report = reportPolicy(state, policy);
  // What only the leader knows comes first, so that the commands find its reason in the stored condition.
  const problems = [
    ...(noExtender ? noExtenderProblems(report) : []),
    ...podProblems,
    ...problemsOf(state, report, schedulerNames),
  ];
  const workloads = report.workloads
    .map(({ status }) => status)
    .sort((a, b) => Number(isBalanced(a)) - Number(isBalanced(b)))
    .slice(0, Math.min(MOST_WORKLOADS, MOST_ENTRY_ROWS / report.entries.length));
  const moves = reportMoves(state, policy, clock.now()).slice(0, MOST_MOVES);
  return {
    observedGeneration: policy.generation,
    schedulerNames,
    ...report.total,
    split: clip(
      report.entries.map(({ name, placed, desired }) => `${name} ${placed}/${desired}`).join(', '),
      80,
    ),
    workloadCount: report.workloads.length,
    workloads,
    moves: moves.length > 0 ? moves : null,
    conditions: conditionsOf(policy, problems, notes, clock.now()),
  };
}

export function keepPolicyStatus(context: Context, rebalancer: Rebalancer, podNotes: PodNotes): void {
  const { state, signal, recorder } = context;
  const queue = reconciler(context, 'policy status', WRITES_PER_SECOND, (key) => {
    const policy = state.policies.get(key);
    if (!policy) return undefined;
    const status = policyStatusOf(context, policy, rebalancer.notesOn(policy), podNotes.problemsOf(policy));
    if (isStored(status, policy.status)) return undefined;
    return async () => {
      if (!(await patchStatus(context, RESOURCES.policies, policy, status))) return;
      for (const event of transitionEvents(policy, status.conditions, context.clock.now()))
        recorder.record(event);
    };
  });
  const check = (key: string): void => queue.add(key, SETTLE_MS);
  const checkOwner = (owner: OwnerRecord | undefined): void => {
    if (owner) state.resolver.keysFor(state.workloads.workloadOf(owner)).forEach(check);
  };
  const everything = checkQueue(context, 'every policy status', () => {
    for (const policy of state.policies.values()) queue.add(keyOf(policy));
  });

  state.policies.changes.add((policy) => check(keyOf(policy)), signal);
  state.resolver.changes.add(
    (namespace) => state.resolver.policiesIn(namespace).forEach((one) => check(keyOf(one))),
    signal,
  );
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
