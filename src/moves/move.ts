/**
 * A move replaces some pods of one revision by pods in other entries. A surge starts the replacements first, and is
 * stored on the pods that it has released. Otherwise the old pods are evicted first, and it is stored in `status.rounds`.
 */
import type { Surge } from '../api/move.js';
import type { MoveStatus, Round } from '../api/policy-status.js';
import { compareText } from '../kube/text.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import type { Resources } from '../seats/fit.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Revision } from '../state/workload-index.js';

export interface MovingPod {
  name: string;
  uid: string;
  /** The groups that its replacement is meant for. */
  nodeGroupNames: readonly string[];
  /** The node on which room is set aside for `requests`. A move of 0.2.0 may have none. */
  node?: string;
  requests: Resources;
  /** The node of a released pod. */
  from?: string;
}

/** How things stood when a move began. */
export type Origin = Pick<
  Round,
  'startedAt' | 'generation' | 'replicas' | 'expectedMisplaced' | 'unreplacedSince'
>;

export interface Move {
  strategy: MoveStatus['strategy'];
  /** These three are undefined if they have gone, or if a released pod's annotation cannot be read. */
  policy: PolicyRecord | undefined;
  revision: Revision | undefined;
  origin: Origin | undefined;
  pods: MovingPod[];
  surge?: Surge;
}

/** `released` are pods of one namespace that name the same ReplicaSet. */
export function moveOfReleased(state: ClusterState, released: Iterable<PodRecord>): Move {
  const records = [...released].sort((a, b) => compareText(a.name, b.name));
  const { namespace = '', release } = records[0] ?? {};
  const surge = release?.surge;
  const revision = state.workloads.revision(surge?.replicaSet.uid);
  return {
    strategy: 'Surge',
    policy: surge && state.policies.referredTo(namespace, surge.policy),
    revision: revision?.owner.namespace === namespace ? revision : undefined,
    origin: surge && {
      startedAt: surge.startedAt,
      generation: surge.policy.generation,
      replicas: surge.replicas,
      expectedMisplaced: surge.misplaced - records.length,
    },
    pods: records.map(({ name, uid, node: from, release, requirements: { requests } }) => {
      const { nodeGroupNames = [], node } = release?.surge ?? {};
      return { name, uid, nodeGroupNames, node, requests, from };
    }),
    surge,
  };
}

/** Each is read when its turn comes, because the caller may wait for a request in between. */
export function* surgesIn(state: ClusterState): Generator<Move> {
  const { released } = state.podIndex;
  for (const key of [...released.keys()].sort())
    if (released.get(key).size > 0) yield moveOfReleased(state, released.get(key));
}

/** The leader passes its own `rounds`, which are in force even if they could not be stored. */
export function evictionsOf(
  state: ClusterState,
  policy: PolicyRecord,
  rounds = policy.status.rounds,
): Move[] {
  return rounds
    .filter(({ evictions }) => evictions.length > 0)
    .map((round) => ({
      strategy: 'Evict',
      policy,
      revision: state.workloads.revision(round.revisionUID),
      origin: round,
      pods: round.evictions.map(({ pod: name, nodeGroupNames = [], ...rest }) => ({
        name,
        nodeGroupNames,
        ...rest,
      })),
    }));
}

export function movesOf(state: ClusterState, policy: PolicyRecord, rounds?: Round[]): Move[] {
  const isOwn = (move: Move): boolean => move.policy !== undefined && move.surge?.policy.uid === policy.uid;
  return [...[...surgesIn(state)].filter(isOwn), ...evictionsOf(state, policy, rounds)];
}

/** Those of a move's old pods that still exist. */
export const recordsOf = (state: ClusterState, pods: readonly MovingPod[]): PodRecord[] =>
  pods.flatMap(({ uid }) => state.pods.get(uid) ?? []);
