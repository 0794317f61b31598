/** What keeps a pod from every node of an entry even if those were empty. `explain` and `plan --check` both ask this. */
import type { NodeRecord } from '../objects/node.js';
import { lastingTaint } from '../seats/constraints.js';
import { type Constraints, type Resources, whyExcluded, whyUnfit } from '../seats/fit.js';

export type Obstacle =
  | { reason: 'SelectorUnmet' }
  /** As `kubectl taint` writes it. */
  | { reason: 'UntoleratedTaint'; taint: string }
  | { reason: 'PodTooLarge'; why: string };

/** Undefined if there are no nodes, or if one would do when it is up and has room. */
export function obstacleAmong(
  nodes: readonly NodeRecord[],
  pod: Constraints & { requests: Resources },
): Obstacle | undefined {
  const sizeFault = (node: NodeRecord): string | undefined =>
    // A hand-written node may not say how large it is.
    node.allocatable.pods === undefined
      ? undefined
      : whyUnfit({ ...node, ready: true, cordoned: false, taints: [] }, pod, {});
  let obstacle: Obstacle | undefined;
  // The node that comes nearest to fitting gives the answer.
  for (const node of nodes) {
    obstacle ??= { reason: 'SelectorUnmet' };
    if (whyExcluded(node, pod)) continue;
    const taint = lastingTaint(node, pod);
    if (taint) {
      const { key, value, effect } = taint;
      if (obstacle.reason === 'SelectorUnmet')
        obstacle = { reason: 'UntoleratedTaint', taint: `${key}${value ? `=${value}` : ''}:${effect}` };
      continue;
    }
    const why = sizeFault(node);
    if (!why) return undefined;
    obstacle = { reason: 'PodTooLarge', why };
  }
  return obstacle;
}
