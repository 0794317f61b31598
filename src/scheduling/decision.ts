/** Which of the offered nodes a pod may have, and why not the others. Deciding changes nothing. */
import { keyOf } from '../objects/resources.js';
import { OUT_OF_REACH, OUTSIDE, UNKNOWN_NODE, whatIsAwaited, whyClosed } from '../placement/reasons.js';
import { eligibleVacancies, type Vacancy } from '../placement/vacancies.js';
import type { ClusterState } from '../state/cluster-state.js';
import { CandidateNodes, Place } from './candidate-nodes.js';
import { assess, type Governed, type Held, type Question } from './eligibility.js';
import { fingerprintOf, withFingerprint } from './fingerprint.js';

export interface Ruling {
  /** `tied`: it goes where its volume allows. */
  outcome: 'placed' | 'spilled' | 'tied' | 'refused';
  assessment: Governed;
  offer: CandidateNodes;
  /** Best first. Empty when the pod is refused, or tied to nodes outside every group. */
  eligible: readonly Vacancy[];
  maySpill: boolean;
}

export type Decision = { outcome: 'free' } | { outcome: 'held'; assessment: Held } | Ruling;

/** `trusted` is false when a spill would rest on a doubtful view or on an incomplete offer. */
export function decide(
  state: ClusterState,
  question: Question,
  nodes: readonly string[],
  trusted = true,
): Decision {
  const assessment = assess(state, question);
  if (assessment.kind === 'free') return { outcome: 'free' };
  if (assessment.kind === 'held') return { outcome: 'held', assessment };

  const { pod, now } = question;
  const { compiled, vacancies, spillAt, tied } = assessment;
  const offer = new CandidateNodes(state, compiled, nodes, tied ? state.reachOf(pod) : undefined);
  const isOffered = (entry: number): boolean => offer.slotsOf(entry).length > 0;
  const spillIsDue = now >= spillAt;
  const preempted = preemptedVacancy(state, question, assessment, spillIsDue);
  // While its victims are still terminating, a pod waits for their room instead of spilling.
  const maySpill = spillIsDue && trusted && !(preempted && pod.unbound?.nominatedNode);
  const rule = (outcome: Ruling['outcome'], eligible: readonly Vacancy[]): Ruling => ({
    outcome,
    assessment,
    offer,
    eligible,
    maySpill,
  });

  if (preempted && isOffered(preempted.entry)) return rule('placed', [preempted]);
  const eligible = eligibleVacancies(vacancies, isOffered, maySpill);
  if (eligible[0]) return rule(eligible[0].status === 'open' ? 'placed' : 'spilled', eligible);
  const reachable = tied ? vacancies.filter(({ entry }) => isOffered(entry)) : [];
  return rule(tied && (reachable.length > 0 || offer.has(Place.outside)) ? 'tied' : 'refused', reachable);
}

/** The seat that /preempt reserved for the pod, if the policy still allows it. */
function preemptedVacancy(
  state: ClusterState,
  { pod, attempt }: Question,
  { compiled, vacancies }: Governed,
  spillIsDue: boolean,
): Vacancy | undefined {
  const reservation = attempt ? state.reservations.of(pod.uid) : undefined;
  if (!reservation?.byPreemption) return undefined;
  const reserved = compiled.slotOf([reservation.group])?.entry;
  return vacancies.find(
    ({ entry, status }) => entry === reserved && (status === 'open' || (status === 'spill' && spillIsDue)),
  );
}

/** The places whose nodes pass. An attempt is committed to the best entry; a dry run sees them all. */
export function passingPlaces({ outcome, offer, eligible }: Ruling, attempt: boolean): number[] {
  if (outcome === 'tied' && eligible.length === 0) return [Place.outside];
  return (attempt ? eligible.slice(0, 1) : eligible).flatMap(({ entry }) =>
    offer.slotsOf(entry).map(({ index }) => index),
  );
}

export function reasonOfHold(state: ClusterState, assessment: Held, attempt: boolean): string {
  return attempt
    ? withFingerprint(assessment.reason, fingerprintOf(state, assessment, false))
    : assessment.reason;
}

/** The reason for each place whose nodes do not pass: one for each entry, never one for each node. */
export function reasonsOf(
  state: ClusterState,
  ruling: Ruling,
  { attempt, now }: Question,
): Map<number, string> {
  const { policy, compiled, occupancy, vacancies, spillAt } = ruling.assessment;
  const notes: string[] = [];
  if (ruling.outcome === 'refused') {
    notes.push(whatIsAwaited(occupancy, vacancies, (entry) => state.hasNodes(compiled, entry)));
    if (now < spillAt && spillAt < Infinity) notes.push(`may spill at ${new Date(spillAt).toISOString()}`);
  }
  const fingerprint =
    attempt && ruling.outcome === 'refused' && fingerprintOf(state, ruling.assessment, ruling.maySpill);
  const say = (why: string): string => {
    const reason = `policy ${keyOf(policy)}: ${[why, ...notes].filter(Boolean).join('; ')}`;
    return fingerprint ? withFingerprint(reason, fingerprint) : reason;
  };
  const reasons = new Map<number, string>([
    [Place.outside, say(OUTSIDE)],
    [Place.unknown, say(UNKNOWN_NODE)],
    [Place.outOfReach, say(OUT_OF_REACH)],
  ]);
  for (const vacancy of vacancies) {
    if (vacancy.status === 'open') continue;
    const reason = say(`${compiled.entries[vacancy.entry]?.name} ${whyClosed(occupancy, vacancy)}`);
    for (const { index } of compiled.slotsOf(vacancy.entry)) reasons.set(index, reason);
  }
  return reasons;
}
