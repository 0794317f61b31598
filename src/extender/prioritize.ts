import type { Decision } from '../cluster/decision.js';
import { scoreSlots } from '../placement/scores.js';

export interface HostPriority {
  Host: string;
  Score: number;
}

export function prioritizeReply(nodeNames: readonly string[], decision: Decision): HostPriority[] {
  if (!('offer' in decision)) return nodeNames.map((Host) => ({ Host, Score: 0 }));
  const { assessment, eligible, offer } = decision;
  const scores = scoreSlots(assessment.layout, eligible, assessment.podsBySlot, (slot) => offer.has(slot));
  return nodeNames.map((Host, position) => {
    const place = offer.placeAt(position);
    return { Host, Score: place < 0 ? 0 : (scores[place] ?? 0) };
  });
}
