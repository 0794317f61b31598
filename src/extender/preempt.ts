import { type Decision, passingLocations } from './decision.js';
import type { MetaVictims, PreemptRequest } from './wire.js';

/** The scheduler reads only this shape, whichever it sent. */
export interface PreemptReply {
  NodeNameToMetaVictims: Record<string, MetaVictims>;
}

export function preemptReply({ nodeNames, victims }: PreemptRequest, decision: Decision): PreemptReply {
  const passing = decision.kind === 'managed' ? passingLocations(decision) : [];
  const keeps = (position: number): boolean =>
    decision.kind === 'managed'
      ? passing.includes(decision.candidates.at(position))
      : decision.kind === 'free';
  const kept = victims.flatMap((ofNode, position) =>
    keeps(position) ? [[nodeNames[position] ?? '', ofNode] as const] : [],
  );
  return { NodeNameToMetaVictims: Object.fromEntries(kept) };
}
