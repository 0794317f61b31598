import { committedPods } from '../split/occupancy.js';
import type { Location } from './candidate-nodes.js';
import type { Decision } from './decision.js';
import { scoreGroups } from './scores.js';
import type { PodRequest } from './wire.js';

export function prioritizeReply(
  { nodeNames }: PodRequest,
  decision: Decision,
): { Host: string; Score: number }[] {
  if (decision.kind !== 'managed') return nodeNames.map((Host) => ({ Host, Score: 0 }));
  const { state, compiled, revision, eligible, candidates } = decision;
  const pods = committedPods(state, compiled, revision.uid);
  const entries = eligible.map(({ entry }) => candidates.groupsOf(entry));
  const scores: Map<Location, number> = scoreGroups(entries, (group) => pods.get(group) ?? 0);
  return nodeNames.map((Host, position) => ({ Host, Score: scores.get(candidates.at(position)) ?? 0 }));
}
