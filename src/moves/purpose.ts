/** Whether an open move still does what it was started for. */
import type { Surge } from '../api/move.js';
import type { PodRecord } from '../objects/pod.js';
import type { Reason } from '../reasons/reason.js';
import { NO_ENTRY } from '../seats/compiled-policy.js';
import { isDraining } from '../seats/constraints.js';
import type { Distribution } from '../split/distribution.js';
import { entryOf } from '../split/occupancy.js';
import { isDoNotEvict, isPinnedInPlace } from './misplaced.js';
import { type Move, type Origin, podsSince, recordsOf } from './move.js';
import { isRollingOut } from './progress.js';

/** An edit or a scale since the move began, after which the counts of its origin say nothing. */
export function changeSince(
  { surge }: Move,
  origin: Origin,
  { policy, revision }: Distribution,
): Reason | undefined {
  const { replicas, owner, workload } = revision;
  if (policy.generation !== origin.generation) return { code: 'PolicyEdited' };
  const wasScaled =
    replicas !== origin.replicas ||
    owner.replicas !== origin.replicas ||
    owner.generation !== (surge?.replicaSetGeneration ?? owner.generation);
  return wasScaled ? { code: 'Scaled', kind: workload.kind } : undefined;
}

/** Whether, by the split as it is now, each released pod is one too many where it runs, and no newer pod is. */
function stillHelps(move: Move, origin: Origin, distribution: Distribution): boolean {
  const { state, compiled, seats, revision, pods } = distribution;
  const entryFor = (pod: PodRecord): number => entryOf(state, compiled, pod);
  const counts = compiled.entries.map(() => 0);
  for (const entry of pods.map(entryFor)) if (entry !== NO_ENTRY) counts[entry] = (counts[entry] ?? 0) + 1;
  const shares = seats.splitNearest(revision.replicas, counts);
  const surplusIn = (entry: number): number => (counts[entry] ?? Infinity) - (shares[entry] ?? 0);
  const released = move.surge ? recordsOf(state, move.pods) : [];
  const placed = podsSince(move, origin, distribution.pods).filter(({ node, pin }) => node ?? pin);
  return (
    released.every((pod) => surplusIn(entryFor(pod)) >= 0) &&
    placed.every((pod) => surplusIn(entryFor(pod)) <= 0)
  );
}

/** What ends a surge whether or not it would help. */
export function whyInterrupted(
  move: Move,
  surge: Surge,
  distribution: Distribution,
  now: number,
): Reason | undefined {
  const { state, policy, revision } = distribution;
  if (!(surge.drain ? policy.rebalance?.surgeOnDrain : policy.rebalance)) return { code: 'PolicyEdited' };
  if (isRollingOut(state, revision)) return { code: 'Rolled' };
  for (const pod of recordsOf(state, move.pods)) {
    const node = state.nodes.get(pod.node);
    if (pod.release?.isPutBack) return { code: 'PutBack' };
    if (isDoNotEvict(pod, now)) return { code: 'Annotated', pod: pod.name };
    if (surge.drain && node && !isDraining(node)) return { code: 'Uncordoned', node: node.name };
  }
  return undefined;
}

/** What has left a move towards the split without a purpose, if anything has. */
export function whyOvertaken(
  move: Move,
  origin: Origin,
  distribution: Distribution,
  change: Reason | undefined,
): Reason | undefined {
  const { surge } = move;
  if (change && !stillHelps(move, origin, distribution)) return change;
  // A lost pod's successor could not be told from a replacement, and must be free to spill.
  const older = distribution.pods.length - podsSince(move, origin, distribution.pods).length;
  return surge && !change && older < origin.replicas - surge.batchSize ? { code: 'PodLost' } : undefined;
}

/** For a move whose replacements have nodes. */
export function whyInVain(distribution: Distribution, move: Move, origin: Origin): Reason | undefined {
  const { pods, reason } = move;
  const made = podsSince(move, origin, distribution.pods);
  const isPinned = (pod: PodRecord): boolean =>
    isPinnedInPlace(distribution, { pod, from: entryOf(distribution.state, distribution.compiled, pod) });
  if (reason === 'Pin' && !made.every(isPinned)) return { code: 'NotPinned' };
  // The first move of a chain leaves the count of misplaced pods as it was.
  const isRight = (pod: PodRecord, entry: number): boolean =>
    distribution.fixedEntryOf(pod) === entry || pods.every(({ name }) => name !== pod.name);
  let hasLandedWell = distribution.revision.adapter.fixedSeat
    ? distribution.occupied.every((entry) => distribution.podsIn(entry).every((pod) => isRight(pod, entry)))
    : distribution.misplaced <= origin.expectedMisplaced;
  // A pod that tolerates every taint can come back to the node that is being drained.
  if (reason === 'Drain')
    hasLandedWell = made.every(({ node }) => pods.every(({ oldNode }) => oldNode !== node));
  return hasLandedWell ? undefined : { code: 'WrongPlace' };
}
