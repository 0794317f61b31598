/**
 * The phase of a surge, read from the cluster alone, so that every leader and every command finds the same.
 *
 *   Creating -> Scheduling -> Starting -> Evicting, and from any of them -> Undoing
 */
import type { MovePhase, Surge } from '../api/move.js';
import { compareText } from '../kube/text.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { admittedTemplate } from '../split/admitted-template.js';
import { Distribution } from '../split/distribution.js';
import type { Governed } from '../split/eligibility.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Revision } from '../state/workload-index.js';
import { isDoNotEvict } from './misplaced.js';
import { isRollingOut, PENDING_MS, type Progress, progressOf, UNCREATED_MS } from './progress.js';

// A ReplicaSet's first refusal may be a passing one, such as a conflict on a quota.
const REFUSED_CREATION_MS = 5000;
// Cluster Autoscaler gives a node this long to come. A probe also keeps those of other workloads waiting.
const LONGEST_NODE_WAIT_MS = 15 * 60_000;
const USUAL_PROGRESS_SECONDS = 600;
const LONGEST_PROGRESS_SECONDS = 3600;
// A start that is further ahead than this was not written by a leader.
const CLOCK_SKEW_MS = 60_000;

interface Step {
  phase: MovePhase;
  /** What it waits for, or why it is undone. */
  why: string;
  /** When it is undone if it gets no further, in milliseconds since the epoch. */
  deadline?: number;
  /** When the phase changes by the mere passing of time. */
  checkAt?: number;
  /** What must back off: the workload, or the probes of the node groups. Absent if nothing failed. */
  failed?: 'workload' | 'probe';
}

export interface SurgeReview extends Step {
  /** The released pods of one ReplicaSet. They move together. */
  pods: PodRecord[];
  surge: Surge | undefined;
  policy: PolicyRecord | undefined;
  revision: Revision | undefined;
}

const undoing = (why: string, failed?: Step['failed']): Step => ({ phase: 'Undoing', why, failed });

/** The reason to call a surge off, or else the policy that it follows. */
function stillGoverned(state: ClusterState, surge: Surge, revision: Revision): Governed | string {
  const policy = state.resolver.policyFor(revision.workload);
  const { uid, generation } = surge.policy;
  if (revision.orphaned || revision.owner.terminating) return 'its Deployment or ReplicaSet is being deleted';
  if (policy?.uid !== uid) return 'its policy no longer selects it';
  const compiled = state.fit.rulesFor(policy, admittedTemplate(state, revision));
  if (policy.generation !== generation || !compiled || !policy.rebalance) return 'its policy was edited';
  if (isRollingOut(state, revision)) return 'its Deployment is being rolled or deleted';
  if (revision.replicas !== surge.replicas || revision.owner.replicas !== surge.replicas)
    return 'its Deployment was scaled';
  // A lost pod's successor could not be told from a replacement, and must be free to spill.
  const older = [...state.podIndex.byOwner.get(revision.uid)].filter(
    ({ created = 0 }) => created <= surge.newestPod,
  );
  if (older.length < surge.replicas - surge.batchSize) return 'another pod of its Deployment was lost';
  return { kind: 'managed', policy, compiled, revision };
}

function deadlineOf(
  state: ClusterState,
  distribution: Distribution,
  surge: Surge,
  phase?: Progress['phase'],
): number {
  const { compiled, revision, bound, unbound } = distribution;
  const started = Date.parse(surge.startedAt);
  const { minReadySeconds, replicaFailure } = revision.owner;
  if (phase === 'Creating') return started + (replicaFailure ? REFUSED_CREATION_MS : UNCREATED_MS);

  // An autoscaler adds a node only for a pinned pod.
  const isPinned = [...bound, ...unbound].some(({ pin }) => pin);
  const nodeWaitMs = Math.max(
    isPinned ? Math.min(compiled.pinnedWaitMs, LONGEST_NODE_WAIT_MS) : 0,
    PENDING_MS,
  );
  const { progressDeadlineSeconds = USUAL_PROGRESS_SECONDS } = state.workloads.parentOf(revision.owner) ?? {};
  const startSeconds = Math.min(progressDeadlineSeconds, LONGEST_PROGRESS_SECONDS) + minReadySeconds;
  // A pod with a nominated node is waiting for its victims to leave.
  return unbound.reduce(
    (first, { unbound: wait }) =>
      wait?.refusal === undefined || wait.nominatedNode
        ? first
        : Math.min(first, Math.max(wait.refusedSince, started) + nodeWaitMs),
    started + nodeWaitMs + startSeconds * 1000,
  );
}

function stepOf(
  state: ClusterState,
  { pods, surge, revision }: Omit<SurgeReview, keyof Step>,
  now: number,
): Step {
  if (!surge || Date.parse(surge.startedAt) > now + CLOCK_SKEW_MS) return undoing('its move cannot be read');
  if (!revision) return undoing('its ReplicaSet is gone');
  const governed = stillGoverned(state, surge, revision);
  if (typeof governed === 'string') return undoing(governed);
  const held = pods.find((pod) => isDoNotEvict(pod, now));
  if (held) return undoing(`${held.name} now has a do-not-evict annotation`);

  const distribution = new Distribution(state, governed.compiled, revision);
  const progress = progressOf(distribution, now);
  const isPlaced = !progress || progress.phase === 'Starting';
  if (isPlaced && distribution.misplaced > surge.misplaced - pods.length)
    return undoing('a replacement landed in the wrong place', 'workload');
  const deadline = deadlineOf(state, distribution, surge, progress?.phase);
  if (!progress) return { phase: 'Evicting', why: 'its replacement is available', deadline };
  if (now < deadline)
    return { ...progress, deadline, checkAt: Math.min(progress.checkAt ?? deadline, deadline) };
  const gotNoNode = surge.node === undefined && distribution.unbound.some(({ pin }) => pin);
  return undoing(progress.why, gotNoNode ? 'probe' : 'workload');
}

/** `released` are pods of one namespace that name the same ReplicaSet. */
export function reviewSurge(state: ClusterState, released: Iterable<PodRecord>, now: number): SurgeReview {
  const pods = [...released].sort((a, b) => compareText(a.name, b.name));
  const { namespace = '', release } = pods[0] ?? {};
  const surge = release?.surge;
  const named = state.workloads.revision(surge?.replicaSet.uid);
  const parts = {
    pods,
    surge,
    policy: surge && state.policies.referredTo(namespace, surge.policy),
    revision: named?.owner.namespace === namespace ? named : undefined,
  };
  return { ...parts, ...stepOf(state, parts, now) };
}
