import { passingPlaces } from '../scheduling/decision.js';
import type { Verdict } from './seat-allocator.js';
import type { MetaVictims, PreemptRequest } from './wire.js';

/** The scheduler reads only this shape, whichever it sent. */
export interface PreemptReply {
  NodeNameToMetaVictims: Record<string, MetaVictims>;
}

export function preemptReply(
  { nodeNames, victims }: PreemptRequest,
  { question, decision }: Verdict,
): PreemptReply {
  const places = 'offer' in decision ? passingPlaces(decision, question.attempt) : [];
  const keeps = (position: number): boolean =>
    'offer' in decision ? places.includes(decision.offer.placeAt(position)) : decision.outcome === 'free';
  const kept = victims.flatMap((ofNode, position) =>
    keeps(position) ? [[nodeNames[position] ?? '', ofNode] as const] : [],
  );
  return { NodeNameToMetaVictims: Object.fromEntries(kept) };
}
