import { isDeepStrictEqual } from 'node:util';
import { inTurns } from '../kube/turns.js';
import { WorkQueue } from '../kube/work-queue.js';
import { type Context, recordOnPolicy } from '../leader/context.js';
import { checkQueue, onCurrent, writeQueue } from '../leader/queues.js';
import { isStored } from '../leader/writes.js';
import type { Rebalancer } from '../moves/rebalancer.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { OwnerRecord } from '../objects/owner.js';
import { revisionUidOf } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import type { Workload } from '../seats/selection.js';
import { planStatus, type StatusPlan } from './status-plan.js';
import { WorkloadEvents } from './workload-events.js';

const SETTLE_MS = 500;
const WRITES_PER_SECOND = 20;
// A fleet's status is dear to count and to store, and changes most while the API server is busiest with pods.
const RESTS_PER_WRITE = 10;
const LONGEST_REST_MS = 5000;
// A policy of thousands of workloads takes a while to count, and must not keep the others waiting.
const PLANS_AT_ONCE = 4;

/** Whether the policy has changed in nothing but taking on this status. */
function isEcho(status: object, before: PolicyRecord, after: PolicyRecord): boolean {
  const inputsOf = ({ uid, generation, status: { rounds, unpinned } }: PolicyRecord): object => ({
    uid,
    generation,
    rounds,
    unpinned,
  });
  return isStored(status, after.status) && isDeepStrictEqual(inputsOf(before), inputsOf(after));
}

/** A status is planned once for each change. A plan waits for its write until a later plan replaces it. */
export function keepPolicyStatus(context: Context, rebalancer: Rebalancer): void {
  const { state, clock, signal } = context;
  const workloadEvents = new WorkloadEvents(context);
  const planned = new Map<string, StatusPlan>();
  const restsUntil = new Map<string, number>();
  const writes = writeQueue(context, 'policy status', WRITES_PER_SECOND, async (key) => {
    const plan = state.sync === 'current' && planned.get(key);
    const began = clock.monotonic();
    if (!plan || !(await context.statusWriter.write(plan.policy, plan.status))) return;
    const now = clock.monotonic();
    restsUntil.set(key, now + Math.min(RESTS_PER_WRITE * (now - began), LONGEST_REST_MS));
    for (const transition of plan.transitions) recordOnPolicy(context, plan.policy, ...transition);
  });
  const options = { name: 'policy status check', perSecond: Infinity, concurrency: PLANS_AT_ONCE };
  const queue = new WorkQueue(context, options, async (key) => {
    const [plan, troubles] = (state.sync === 'current' && (await planStatus(context, key, rebalancer))) || [];
    planned.delete(key);
    if (plan && plan.checkAt < Infinity) queue.add(key, plan.checkAt - clock.now());
    if (plan && !isStored(plan.status, plan.policy.status)) {
      planned.set(key, plan);
      writes.add(key);
    }
    if (plan && troubles) await workloadEvents.tellOfTroubles(plan.policy, troubles);
  });
  const check = (key: string): void =>
    queue.add(key, Math.max(SETTLE_MS, (restsUntil.get(key) ?? 0) - clock.monotonic()));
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
    if (before?.generation !== after?.generation) restsUntil.delete(key);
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
  state.budgets.store.changes.add(({ namespace }, ...budgets) => {
    const [before, after] = budgets.map((one) => [one?.generation, one?.expectedPods].join());
    if (before !== after)
      for (const policy of state.policies.values())
        if (policy.rebalance?.surgeOnDrain && [namespace, ''].includes(policy.namespace))
          check(keyOf(policy));
  }, signal);
  for (const { changes } of [rebalancer, context.notes]) changes.add(check, signal);
  onCurrent(context, () => everything.add(''));
}
