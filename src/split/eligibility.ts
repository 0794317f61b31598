/** Which entries a pod may go to, whatever the nodes. The extender, the controllers and `explain` all start here. */
import { REQUIRE_POLICY } from '../api/annotations.js';
import { clip } from '../kube/text.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { PodOwnership, PodRecord } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import type { CompiledPolicy } from '../seats/compiled-policy.js';
import { entriesOf, type Occupancy, vacanciesOf, type Vacancy, withStatus } from '../seats/vacancies.js';
import type { ClusterState } from '../state/cluster-state.js';
import { caughtUpAt } from '../state/lag.js';
import type { Revision } from '../state/workload-index.js';
import { adapterFor } from '../workloads/kinds.js';
import { templateOfPod } from './admitted-template.js';
import { occupancyOf } from './occupancy.js';
import { surgesAwaiting } from './released-pods.js';

export interface Query {
  pod: PodRecord;
  /** The scheduler will bind the pod on our answer. */
  attempt: boolean;
  /** Milliseconds since the epoch. */
  now: number;
  /** For a pod that was typed by hand, whose owner reference leads nowhere. */
  guessedRevision?: Revision;
  /** Set if the nodes are offered for preemption. On some, that may violate a disruption budget. */
  preemption?: { violatesBudget: boolean };
}

/** The pod may have no node for now. */
interface Held {
  kind: 'held';
  cause: 'no-policy' | 'unseen-owner' | 'invalid-policy' | 'restart';
  reason: string;
}

/** The pod follows a valid policy. */
export interface Governed {
  kind: 'managed';
  policy: PolicyRecord;
  /** Without the seats that the pod's own constraints rule out. */
  compiled: CompiledPolicy;
  revision: Revision;
}

/** A governed pod, with the seats that it finds. */
export interface Managed extends Governed {
  query: Query;
  occupancy: Occupancy;
  vacancies: readonly Vacancy[];
  /** When the pod may spill, in milliseconds since the epoch; Infinity if never. */
  spillAt: number;
  /** The pod's volumes rule out every open entry. */
  tied: boolean;
}

/** A free pod has no policy, and may have any node. */
export type Eligibility = { kind: 'free' } | Held | Managed;

// Long enough for a replacement's first attempt. After it, a nominated node keeps the pod from spilling.
const PREEMPTION_MS = 10_000;

const held = (cause: Held['cause'], reason: string): Held => ({ kind: 'held', cause, reason });

/**
 * The policy that a pod follows, for the extender, the webhook and pinning alike. This counts nothing.
 * With `attempt`, a pod whose owner or namespace may yet be seen is held instead of taken to have no policy.
 */
export function policyOf(
  state: ClusterState,
  query: Omit<Query, 'now'>,
): Exclude<Eligibility, Managed> | Governed {
  const { pod } = query;
  const revision = revisionOf(state, query);
  if (revision === 'unseen') return held('unseen-owner', "kube-apportion has not seen the pod's owner yet");
  const policy = revision && state.resolver.policyFor(revision.workload);
  if (!revision || !policy) {
    const isLeftAlone = revision && state.resolver.keysFor(revision.workload).length > 0;
    if (!pod.requiresPolicy || isLeftAlone) return { kind: 'free' };
    return held('no-policy', `waiting for a PropagationPolicy to select its workload (${REQUIRE_POLICY})`);
  }
  if (policy.fault)
    return held('invalid-policy', `policy ${keyOf(policy)} is invalid: ${clip(policy.fault, 200)}`);
  const compiled = state.fit.rulesFor(policy, templateOfPod(revision, pod));
  return compiled ? { kind: 'managed', policy, compiled, revision } : { kind: 'free' };
}

export function eligibilityOf(state: ClusterState, query: Query): Eligibility {
  const { pod, attempt, now } = query;
  const mayLag = state.sync === 'behind' || now < caughtUpAt(pod);
  const governed = policyOf(state, mayLag ? query : { ...query, attempt: false });
  if (governed.kind !== 'managed') return governed;
  const { policy, compiled, revision } = governed;
  if (attempt && state.restartHold.holds(revision.uid)) {
    const reason = `policy ${keyOf(policy)}: kube-apportion has restarted and is waiting for earlier binds`;
    return held('restart', reason);
  }

  const occupancy = occupancyOf(state, compiled, revision, pod);
  const vacancies = vacanciesOf(occupancy);
  const spillAt = (pod.created === undefined ? now : pod.created * 1000) + spillDelayOf(state, governed);
  const tied = isTiedAwayFrom(state, compiled, pod, entriesOf(withStatus(vacancies, 'open')));
  return { kind: 'managed', query, policy, compiled, revision, occupancy, vacancies, spillAt, tied };
}

function spillDelayOf(state: ClusterState, { policy, compiled, revision }: Governed): number {
  const { spillAfterMs } = compiled;
  if (spillAfterMs === undefined || surgesAwaiting(state, revision).length > 0) return Infinity;
  // The scheduler preempts only for a pod that has been refused every node.
  const mustPreempt = policy.status.rounds.some(
    ({ revisionUID, evictions }) =>
      revisionUID === revision.uid && evictions.some(({ preempts }) => preempts),
  );
  return mustPreempt ? Math.max(spillAfterMs, PREEMPTION_MS) : spillAfterMs;
}

/** False if `policyOf` would neither find a policy for a new pod, nor wait for one to show. It reads less of the pod. */
export function mayHavePolicy(state: ClusterState, pod: PodOwnership): boolean {
  const revision = revisionOf(state, { pod, attempt: true });
  return revision === 'unseen' || Boolean(revision && state.resolver.policyFor(revision.workload));
}

function revisionOf(
  state: ClusterState,
  query: Pick<Query, 'attempt' | 'guessedRevision'> & { pod: PodOwnership },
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
