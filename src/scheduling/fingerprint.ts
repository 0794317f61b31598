import { stableHash } from '../placement/hash.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Assessment } from './eligibility.js';

/**
 * A short tag for everything that decides which nodes a pod may have. Refusals end with it, so the scheduler
 * stores it in the pod's status, and any replica can tell later whether that refusal still stands.
 */
export function fingerprintOf(
  state: ClusterState,
  assessment: Assessment,
  maySpill: boolean,
  withNodes = true,
): string {
  let facts: unknown = assessment.kind === 'held' ? assessment.reason : assessment.kind;
  if (assessment.kind === 'governed') {
    const { compiled, vacancies, tied } = assessment;
    const allowed = vacancies.filter(({ status }) => status === 'open' || (maySpill && status === 'spill'));
    const entries = allowed.map(({ entry }) => entry).sort((a, b) => a - b);
    // Earlier entries count too, because they take the nodes that they share with an allowed one.
    const slots = compiled.slots.filter(({ entry }) => entry <= (entries.at(-1) ?? -1));
    facts = [
      tied,
      entries,
      slots.map(({ entry, group }) => [entry, group, withNodes && state.membership.digestOf(group)]),
    ];
  }
  return stableHash(JSON.stringify(facts)).toString(16).padStart(8, '0');
}

export const withFingerprint = (reason: string, fingerprint: string): string =>
  `${reason} [answer ${fingerprint}]`;

/** The answer in a scheduler's message; undefined if we had no part in that refusal. */
export const fingerprintIn = (message: string): string | undefined =>
  /\[answer ([0-9a-f]{8})\]/.exec(message)?.[1];
