import { word } from '../reasons/reason.js';
import { shortHash } from '../seats/hash.js';
import { type Eligibility, maySpillOutside } from '../split/eligibility.js';

/**
 * A short hash of everything that decides which nodes a pod may have. Refusals end with it, so the scheduler
 * stores it in the pod's status, and any replica can tell later whether that refusal still stands.
 */
export function fingerprintOf(eligibility: Eligibility, maySpill: boolean, withNodes = true): string {
  let facts: unknown = eligibility.kind === 'held' ? word(eligibility.reason) : eligibility.kind;
  if (eligibility.kind === 'managed') {
    const { state, compiled, vacancies, tied } = eligibility;
    const allowed = vacancies.filter(({ status }) => status === 'open' || (maySpill && status === 'spill'));
    const entries = allowed.map(({ entry }) => entry).sort((a, b) => a - b);
    // Earlier entries count too, because they take the nodes that they share with an allowed one.
    const groups = compiled.groups
      .filter(({ entry }) => entry <= (entries.at(-1) ?? -1))
      .map(({ entry, name }) => [entry, name, withNodes && state.membership.digestOf(name)]);
    facts = [tied || (maySpill && maySpillOutside(eligibility)), entries, groups];
  }
  return shortHash(facts);
}

export const fingerprintTag = (fingerprint: string): string => ` [answer ${fingerprint}]`;

/** The fingerprint in a scheduler's message; undefined if we had no part in that refusal. */
export const fingerprintIn = (message: string): string | undefined =>
  /\[answer ([0-9a-f]{8})\]/.exec(message)?.[1];
