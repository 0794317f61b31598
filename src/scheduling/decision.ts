/** Which of the offered nodes a pod may have, and why not the others. Deciding changes nothing. */
import { OUT_OF_REACH, OUTSIDE, UNKNOWN_NODE, whatIsAwaited, whyClosed } from '../placement/reasons.js';
import { eligibleVacancies, type Vacancy } from '../placement/vacancies.js';
import { answerOf, tagged } from './fingerprint.js';
import { assess, type Governed, type Held, type Question } from './eligibility.js';
import { Offer, Place } from './candidate-nodes.js';
import { keyOf } from '../objects/resources.js';
import type { View } from '../state/cluster-state.js';

export interface Ruling {
  /** `tied`: it goes where its volume allows. */
  outcome: 'placed' | 'spilled' | 'tied' | 'refused';
  assessment: Governed;
  offer: Offer;
  /** Best first. Empty when the pod is refused, or tied to nodes outside every group. */
  eligible: readonly Vacancy[];
  maySpill: boolean;
}

export type Decision = { outcome: 'free' } | { outcome: 'held'; assessment: Held } | Ruling;

/** `trusted` is false when a spill would rest on a doubtful view or on an incomplete offer. */
export function decide(view: View, question: Question, nodes: readonly string[], trusted = true): Decision {
  const assessment = assess(view, question);
  if (assessment.kind === 'free') return { outcome: 'free' };
  if (assessment.kind === 'held') return { outcome: 'held', assessment };

  const { pod, now } = question;
  const { layout, vacancies, spillAt, tied } = assessment;
  const offer = new Offer(view, layout, nodes, tied ? view.reachOf(pod) : undefined);
  const isOffered = (entry: number): boolean => offer.slotsOf(entry).length > 0;
  const spillIsDue = now >= spillAt;
  const preempted = preemptedVacancy(view, question, assessment, spillIsDue);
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
  if (eligible[0]) return rule(eligible[0].state === 'open' ? 'placed' : 'spilled', eligible);
  const reachable = tied ? vacancies.filter(({ entry }) => isOffered(entry)) : [];
  return rule(tied && (reachable.length > 0 || offer.has(Place.outside)) ? 'tied' : 'refused', reachable);
}

/** The seat that /preempt reserved for the pod, if the policy still allows it. */
function preemptedVacancy(
  view: View,
  { pod, attempt }: Question,
  { layout, vacancies }: Governed,
  spillIsDue: boolean,
): Vacancy | undefined {
  const reservation = attempt ? view.reservations.of(pod.uid) : undefined;
  if (!reservation?.byPreemption) return undefined;
  const reserved = layout.slotOf([reservation.group])?.entry;
  return vacancies.find(
    ({ entry, state }) => entry === reserved && (state === 'open' || (state === 'spill' && spillIsDue)),
  );
}

/** The places whose nodes pass. An attempt is committed to the best entry; a dry run sees them all. */
export function passingPlaces({ outcome, offer, eligible }: Ruling, attempt: boolean): number[] {
  if (outcome === 'tied' && eligible.length === 0) return [Place.outside];
  return (attempt ? eligible.slice(0, 1) : eligible).flatMap(({ entry }) =>
    offer.slotsOf(entry).map(({ index }) => index),
  );
}

export function reasonOfHold(view: View, assessment: Held, attempt: boolean): string {
  return attempt ? tagged(assessment.reason, answerOf(view, assessment, false)) : assessment.reason;
}

/** The reason for each place whose nodes do not pass: one for each entry, never one for each node. */
export function reasonsOf(view: View, ruling: Ruling, { attempt, now }: Question): Map<number, string> {
  const { policy, layout, standing, vacancies, spillAt } = ruling.assessment;
  const notes: string[] = [];
  if (ruling.outcome === 'refused') {
    notes.push(whatIsAwaited(standing, vacancies, (entry) => view.hasNodes(layout, entry)));
    if (now < spillAt && spillAt < Infinity) notes.push(`may spill at ${new Date(spillAt).toISOString()}`);
  }
  const answer =
    attempt && ruling.outcome === 'refused' && answerOf(view, ruling.assessment, ruling.maySpill);
  const say = (why: string): string => {
    const reason = `policy ${keyOf(policy)}: ${[why, ...notes].filter(Boolean).join('; ')}`;
    return answer ? tagged(reason, answer) : reason;
  };
  const reasons = new Map<number, string>([
    [Place.outside, say(OUTSIDE)],
    [Place.unknown, say(UNKNOWN_NODE)],
    [Place.outOfReach, say(OUT_OF_REACH)],
  ]);
  for (const vacancy of vacancies) {
    if (vacancy.state === 'open') continue;
    const reason = say(`${layout.entries[vacancy.entry]?.name} ${whyClosed(standing, vacancy)}`);
    for (const { index } of layout.slotsOf(vacancy.entry)) reasons.set(index, reason);
  }
  return reasons;
}
