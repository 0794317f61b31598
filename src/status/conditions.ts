import type { Condition } from '../api/policy-status.js';
import { clip, listSome, timestamp } from '../kube/text.js';
import type { Note } from '../leader/context.js';
import { MOVING } from '../moves/move-status.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { CONDITIONS, type Problem } from '../reports/problem.js';

const LONGEST_MESSAGE = 2000;

/** `notes` is undefined until the rebalancer has looked at the policy; the stored condition then stays. */
export function conditionsOf(
  policy: PolicyRecord,
  problems: readonly Problem[],
  notes: readonly Note[] | undefined,
  now: number,
): Condition[] {
  const stored = (type: string): Condition | undefined =>
    policy.status.conditions.find((one) => one.type === type);
  const condition = (
    type: string,
    holds: boolean,
    found: readonly Note[],
    fallback: readonly [string, string],
  ): Condition => {
    const status = holds ? 'True' : 'False';
    const before = stored(type);
    const messages = found.map(({ message }) => message);
    return {
      type,
      status,
      reason: found[0]?.reason ?? fallback[0],
      message: clip(listSome(messages, '; '), LONGEST_MESSAGE) || fallback[1],
      observedGeneration: policy.generation,
      lastTransitionTime:
        before?.status === status ? before.lastTransitionTime : timestamp(now).replace(/\.\d+/, ''),
    };
  };
  const conditions = Object.entries(CONDITIONS).map(([type, fine]) => {
    const found = problems.filter((problem) => problem.condition === type);
    return condition(type, found.length === 0, found, fine);
  });
  if (!policy.rebalance) return conditions;
  const rebalancing = notes
    ? condition('Rebalancing', notes[0]?.reason === MOVING, notes, ['NothingToMove', 'no pod is misplaced'])
    : stored('Rebalancing');
  return rebalancing ? [...conditions, rebalancing] : conditions;
}
