/** What a policy's own settings hold back: a pause, its windows, and its limit on moves at a time. */
import type { PolicyRecord } from '../objects/custom-resources.js';
import { nameOf } from '../objects/resources.js';
import { opensAt } from '../objects/windows.js';
import type { Reason } from '../reasons/reason.js';
import type { Workload } from '../seats/selection.js';
import type { Move } from './move.js';

/** Why none of the policy's moves starts now. A drain heeds all but `OutsideWindow`. */
export function holdOf({ rebalance }: PolicyRecord, now: number): Reason | undefined {
  if (!rebalance) return undefined;
  const { paused, windows } = rebalance;
  if (paused) return { code: 'Paused' };
  if (windows.fault) return { code: 'InvalidWindow', fault: windows.fault };
  const at = opensAt(windows, now);
  return now < at ? { code: 'OutsideWindow', at } : undefined;
}

/** How many more of the policy's pods may move, beside these open moves. */
export function freeSlots({ rebalance }: PolicyRecord, open: readonly Move[]): number {
  return open.reduce((free, { pods }) => free - pods.length, rebalance?.maxConcurrent ?? 0);
}

/** It names no workload of another namespace, which may be another team's. */
export function queuedBehind(
  { rebalance }: PolicyRecord,
  open: readonly Move[],
  { namespace }: Workload,
): Reason {
  const isOwn = ({ revision }: Move): boolean => revision?.workload.namespace === namespace;
  return {
    code: 'Queued',
    most: rebalance?.maxConcurrent ?? 0,
    behind: open
      .filter(isOwn)
      .flatMap(({ revision }) => (revision ? nameOf(revision.workload) : []))
      .sort(),
    elsewhere: open.reduce((pods, move) => pods + (isOwn(move) ? 0 : move.pods.length), 0),
  };
}
