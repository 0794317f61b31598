/** Which policy a revision follows, by which rules, and in which way its pods are placed. Every feature starts here. */
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { PodOwnership, PodRecord } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import type { Reason } from '../reasons/reason.js';
import type { CompiledPolicy } from '../seats/compiled-policy.js';
import { type Placing, placingOf } from '../seats/placing.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Revision } from '../state/workload-index.js';
import { adapterFor } from '../workloads/kinds.js';
import { templateOfPod } from './admitted-template.js';

export interface Governed {
  kind: 'managed';
  state: ClusterState;
  policy: PolicyRecord;
  /** Without the seats that the pods' own constraints rule out. */
  compiled: CompiledPolicy;
  revision: Revision;
  placing: Placing;
}

/** A free pod has no policy, and may have any node. A held one may have none for now. */
export type Ungoverned = { kind: 'free' } | { kind: 'held'; reason: Reason };

export interface PolicyQuery {
  pod: PodRecord;
  /** The pod will be bound or pinned on our answer. So it is held while its owner or namespace may yet be seen. */
  attempt: boolean;
  /** For a pod that was typed by hand, whose owner reference leads nowhere. */
  guessedRevision?: Revision;
}

export function governedBy(
  state: ClusterState,
  policy: PolicyRecord,
  compiled: CompiledPolicy,
  revision: Revision,
): Governed {
  const placing = placingOf(policy.inject, revision.owner.template);
  return { kind: 'managed', state, policy, compiled, revision, placing };
}

/** The policy of one pod. This counts nothing. */
export function policyOf(state: ClusterState, query: PolicyQuery): Ungoverned | Governed {
  const { pod } = query;
  const revision = revisionOf(state, query);
  if (revision === 'unseen') return { kind: 'held', reason: { code: 'UnseenOwner' } };
  const policy = revision && state.resolver.policyFor(revision.workload, pod);
  if (!revision || !policy) {
    const isLeftAlone = revision && state.resolver.keysFor(revision.workload).length > 0;
    return pod.requiresPolicy && !isLeftAlone
      ? { kind: 'held', reason: { code: 'PolicyRequired' } }
      : { kind: 'free' };
  }
  const { fault } = policy;
  if (fault) return { kind: 'held', reason: { code: 'InvalidPolicy', policy: keyOf(policy), fault } };
  const compiled = state.fit.rulesFor(policy, templateOfPod(revision, pod));
  return compiled ? governedBy(state, policy, compiled, revision) : { kind: 'free' };
}

/** False if no policy selects a new pod's workload, and `policyOf` would wait for none to show. It reads less of the pod. */
export function mayHavePolicy(state: ClusterState, pod: PodOwnership): boolean {
  const revision = revisionOf(state, { pod, attempt: true });
  return revision === 'unseen' || Boolean(revision && state.resolver.keysFor(revision.workload).length > 0);
}

function revisionOf(
  state: ClusterState,
  query: Omit<PolicyQuery, 'pod'> & { pod: PodOwnership },
): Revision | 'unseen' | undefined {
  const { owner, namespace } = query.pod;
  if (!state.resolver.hasPoliciesFor(namespace)) return undefined;
  if (query.guessedRevision || !owner || !adapterFor(owner)) return query.guessedRevision;
  const revision = state.workloads.revision(owner.uid);
  const mayYetArrive = query.attempt && state.sync !== 'fixed' && owner.uid;
  const unseen = revision ? revision.orphaned && revision.workload : owner;
  const isAwaited =
    (unseen && !state.workloads.storeOf(unseen)?.unreadable) || state.scope.isUnseen(namespace);
  if (!mayYetArrive || !isAwaited) return revision;
  return state.resolver.policiesThatMaySelect(namespace, owner).next().done ? revision : 'unseen';
}
