/** Where a pod stands with its policy, whatever nodes are on offer. Every other verdict starts from here. */
import { REQUIRE_POLICY } from '../api/annotations.js';
import type { Labels } from '../api/selector.js';
import { clip } from '../kube/text.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import type { CompiledPolicy } from '../placement/compiled-policy.js';
import { type Occupancy, vacanciesOf, type Vacancy } from '../placement/vacancies.js';
import { guessRevisions } from '../sources/hand-written.js';
import type { ClusterState } from '../state/cluster-state.js';
import { fixedSeatOf, type Revision } from '../state/workload-index.js';
import { adapterFor } from '../workloads/kinds.js';

export interface Question {
  pod: PodRecord;
  /** Records drop a pod's labels. They are needed only to find the workload of a pod that was typed by hand. */
  labels?: Labels;
  /** The scheduler will bind the pod on our answer. */
  attempt: boolean;
  /** Milliseconds since the epoch. */
  now: number;
}

export interface Held {
  kind: 'held';
  cause: 'no-policy' | 'unseen-owner' | 'invalid-policy' | 'restart';
  reason: string;
}

export interface Governed {
  kind: 'governed';
  policy: PolicyRecord;
  compiled: CompiledPolicy;
  revision: Revision;
  occupancy: Occupancy;
  podsByGroup: readonly number[];
  vacancies: readonly Vacancy[];
  /** When the pod may spill, in milliseconds since the epoch; Infinity if never. */
  spillAt: number;
  /** The pod's volumes rule out every open entry. */
  tied: boolean;
}

export type Assessment = { kind: 'free' } | Held | Governed;

const held = (cause: Held['cause'], reason: string): Held => ({ kind: 'held', cause, reason });

export function assess(state: ClusterState, question: Question): Assessment {
  const { pod, attempt, now } = question;
  const revision =
    state.resolver.policiesIn(pod.namespace).size > 0 ? revisionOf(state, question) : undefined;
  if (revision === 'unseen') return held('unseen-owner', "kube-apportion has not seen the pod's owner yet");
  const policy = revision && state.resolver.policyFor(revision.workload);
  if (!revision || !policy) {
    if (!pod.requiresPolicy) return { kind: 'free' };
    return held('no-policy', `waiting for a PropagationPolicy to select its workload (${REQUIRE_POLICY})`);
  }
  const { compiled, fault = '' } = policy;
  if (!compiled) return held('invalid-policy', `policy ${keyOf(policy)} is invalid: ${clip(fault, 200)}`);
  if (attempt && state.restartHold.holds(revision.uid)) {
    return held(
      'restart',
      `policy ${keyOf(policy)}: kube-apportion has restarted and is waiting for earlier binds`,
    );
  }

  const { podsByGroup, occupancy } = standingOf(state, compiled, revision, pod);
  const vacancies = vacanciesOf(occupancy);
  const spillAt =
    (pod.created === undefined ? now : pod.created * 1000) + (compiled.spillAfterMs ?? Infinity);
  const open = vacancies.filter(({ status }) => status === 'open').map(({ entry }) => entry);
  const tied = isTiedAwayFrom(state, compiled, pod, open);
  return { kind: 'governed', policy, compiled, revision, occupancy, podsByGroup, vacancies, spillAt, tied };
}

function revisionOf(
  state: ClusterState,
  { pod, labels, attempt }: Question,
): Revision | 'unseen' | undefined {
  const { owner } = pod;
  if (owner && !adapterFor(owner)) return undefined;
  const revision = state.workloads.revision(owner?.uid);
  if (attempt && state.sync !== 'fixed' && owner?.uid && (!revision || revision.orphaned)) return 'unseen';
  if (revision) return revision;
  // A stored pod without an owner is no replica, whatever its labels: it must not wait for a seat.
  if (!labels || (!owner && pod.uid && pod.version > 0)) return undefined;
  const guesses = guessRevisions(state.workloads, pod, labels);
  return guesses.find(({ workload }) => state.resolver.policyFor(workload)) ?? guesses[0];
}

/** Counts the revision's bound and reserved pods, leaving out the pod's own reservation. */
function standingOf(
  state: ClusterState,
  compiled: CompiledPolicy,
  revision: Revision,
  pod: PodRecord,
): Pick<Governed, 'occupancy' | 'podsByGroup'> {
  const { uid } = revision;
  const podsByGroup = compiled.slots.map(() => 0);
  const taken = compiled.entries.map(() => 0);
  const count = (groups: readonly string[], amount: number, bound: boolean): void => {
    const slot = compiled.slotOf(groups);
    if (!slot) return;
    taken[slot.entry] = (taken[slot.entry] ?? 0) + amount;
    if (bound) podsByGroup[slot.index] = (podsByGroup[slot.index] ?? 0) + amount;
  };
  for (const [groups, amount] of state.podIndex.placed.of(uid)) count(groups, amount, true);
  for (const [group, amount] of state.reservations.byGroup.of(uid)) count([group], amount, false);
  const own = state.reservations.of(pod.uid);
  if (own?.revision === uid) count([own.group], -1, false);

  const seats = compiled.seatsFor(revision.workload);
  const fixedSeat = fixedSeatOf(revision, pod);
  const maySpillToMaximum =
    compiled.spillAfterMs !== undefined && compiled.entries.some(({ max }) => max < Infinity);
  const guests =
    fixedSeat !== undefined && maySpillToMaximum ? guestsOf(state, compiled, revision, pod) : undefined;
  return {
    podsByGroup,
    occupancy: { entries: compiled.entries, seats, replicas: revision.replicas, taken, fixedSeat, guests },
  };
}

/** The one count that reads each of a revision's pods, which is why it is made only where it is needed. */
function guestsOf(
  state: ClusterState,
  compiled: CompiledPolicy,
  revision: Revision,
  asking: PodRecord,
): number[] {
  const seats = compiled.seatsFor(revision.workload);
  const guests = compiled.entries.map(() => 0);
  for (const pod of state.podIndex.byOwner.get(revision.uid)) {
    const reserved = pod.uid === asking.uid ? undefined : state.reservations.of(pod.uid);
    const entry = (reserved ? compiled.slotOf([reserved.group]) : state.slotOf(compiled, pod.node))?.entry;
    if (entry !== undefined && entry !== seats.ownerOf(fixedSeatOf(revision, pod) ?? 0))
      guests[entry] = (guests[entry] ?? 0) + 1;
  }
  return guests;
}

/**
 * Whether the pod's volumes can reach no node of the entries. Entries without nodes may get some in a volume's
 * zone, so they rule out only a volume that is on one particular node.
 */
export function isTiedAwayFrom(
  state: ClusterState,
  compiled: CompiledPolicy,
  pod: PodRecord,
  entries: readonly number[],
): boolean {
  const reaches = state.reachOf(pod);
  if (!reaches || entries.length === 0) return false;
  let hasNodes = false;
  for (const entry of entries) {
    for (const node of state.nodesOf(compiled, entry)) {
      if (reaches(node)) return false;
      hasNodes = true;
    }
  }
  return hasNodes || state.volumesOf(pod).some(({ local }) => local);
}
