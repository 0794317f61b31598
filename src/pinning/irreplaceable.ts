/**
 * A Job's or a pool's pod gets no second pin, so its first is open, and any free room would win over the split. Where its
 * own entry has no room, it therefore stays gated while a placeholder has its firm try.
 */
import type { FailedPin } from '../api/failed-pins.js';
import { demandsFor, shortageOf } from '../shortages/demand.js';
import { failureAt, hasFailed, waitsGated } from './choice.js';
import { isBlind } from './options.js';
import type { PinOption, PinQuery, Pinning, PodAction, View } from './view.js';

/** `choose` gives the pod's pin if it does not wait. */
export function planIrreplaceable(
  view: View,
  query: PinQuery,
  options: readonly PinOption[],
  choose: (query: PinQuery) => PodAction,
): PodAction {
  const { room, outlook, compiled, pod, now } = query;
  const action = choose(query);
  if (action.kind !== 'pin' || !waitsGated(query) || isBlind(query)) return action;
  const { option, admitted } = action;
  const { groups } = option.pin;
  const [placeholder] = view.placeholders.of(pod.uid);
  if (placeholder?.node && groups.includes(placeholder.demand.group)) return { ...action, placeholder };
  const others = options.filter(({ entry }) => entry !== option.entry);
  const isUrgent = query.isUrgent && compiled.spillsEarly;
  const isSpilling = (option.spills || isUrgent) && admitted.length === options.length;
  if (others.length === 0 || isSpilling || hasFailed(query, option)) return action;
  const demands = demandsFor(query, pod, groups);
  if (!demands.some((one) => view.placeholders.isContested(one)) && hasRoom(action, others)) return action;

  const giveUp = (reason: FailedPin['reason']): PodAction => {
    const failed = [failureAt(query, option, reason)];
    const next = choose({ ...query, failedPins: [...query.failedPins, ...failed] });
    // Its siblings need not wait either after a time-out, and its replacement must be made for another entry.
    return reason === 'TimedOut' || next.kind === 'replace' ? { ...next, failed } : next;
  };
  const { dueMs, waitedMs } = view.progressOf(pod);
  const forMs = compiled.pinnedWaitMs - dueMs;
  const demand = demands.find((one) => !shortageOf(outlook, one, now));
  // `dueMs` may include time behind another gate under an earlier leader, so a time-out needs half of it seen by this one.
  if (forMs <= 0) return giveUp(waitedMs > compiled.pinnedWaitMs / 2 ? 'TimedOut' : 'Unschedulable');
  if (demands.length === 0 || placeholder?.refusal) return giveUp('Unschedulable');
  if (isUrgent && others.some((one) => room.find(query, one))) return giveUp('Unschedulable');
  if (!demand && compiled.spillsEarly) return giveUp('AutoscalerRefused');
  const why = { code: 'AwaitsRoom', groups } as const;
  return { kind: 'wait', why, forMs, forRoom: true, asks: { pinning: action, demand } };
}

/** Whether the pod would land in its own entry. The scheduler preempts there only if no fallback has free room. */
function hasRoom({ query, option }: Pinning, others: readonly PinOption[]): boolean {
  const isFree = (one: PinOption): boolean => query.room.find(query, one, -Infinity) !== undefined;
  return isFree(option) || (query.room.find(query, option) !== undefined && !others.some(isFree));
}
