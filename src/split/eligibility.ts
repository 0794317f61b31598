/** Which entries a pod may go to, whatever the nodes. The extender and `explain` start here. */
import { isClusterPolicy } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import { entriesOf, type Occupancy, vacanciesOf, type Vacancy, withStatus } from '../seats/vacancies.js';
import type { ClusterState } from '../state/cluster-state.js';
import { caughtUpAt } from '../state/lag.js';
import { type Governed, policyOf, type PolicyQuery, type Ungoverned } from './governed.js';
import { occupancyOf } from './occupancy.js';
import { surgesAwaiting } from './released-pods.js';

export interface Query extends PolicyQuery {
  /** Milliseconds since the epoch. */
  now: number;
  /** Set if the nodes are offered for preemption. On some, that may violate a disruption budget. */
  preemption?: { violatesBudget: boolean };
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

export type Eligibility = Ungoverned | Managed;

// Long enough for a replacement's first attempt. After it, a nominated node keeps the pod from spilling.
const PREEMPTION_MS = 10_000;

export function eligibilityOf(state: ClusterState, query: Query): Eligibility {
  const { pod, attempt, now } = query;
  const mayLag = state.sync === 'behind' || now < caughtUpAt(pod);
  const governed = policyOf(state, mayLag ? query : { ...query, attempt: false });
  if (governed.kind !== 'managed') return governed;
  const { policy, revision } = governed;
  if (attempt && state.restartHold.holds(revision.uid))
    return { kind: 'held', reason: { code: 'Restarted', policy: keyOf(policy) } };

  const occupancy = occupancyOf(governed, pod);
  const vacancies = vacanciesOf(occupancy);
  const spillAt = (pod.created === undefined ? now : pod.created * 1000) + spillDelayOf(governed);
  const tied = isTiedAwayFrom(governed, pod, entriesOf(withStatus(vacancies, 'open')));
  return { ...governed, query, occupancy, vacancies, spillAt, tied };
}

/** A cluster policy is only a default, so a pod that has a seat and no node in any entry may spill beyond its groups. */
export function maySpillOutside({ policy, query, vacancies, tied }: Managed): boolean {
  const hasSeat = vacancies.some(({ status }) => status !== 'capped');
  return isClusterPolicy(policy) && hasSeat && !tied && !query.pod.requiresPolicy;
}

function spillDelayOf({ state, policy, compiled, revision }: Governed): number {
  const { spillAfterMs } = compiled;
  if (spillAfterMs === undefined || surgesAwaiting(state, revision).length > 0) return Infinity;
  // The scheduler preempts only for a pod that has been refused every node.
  const mustPreempt = policy.status.rounds.some(
    ({ revisionUID, evictions }) =>
      revisionUID === revision.uid && evictions.some(({ preempts }) => preempts),
  );
  return mustPreempt ? Math.max(spillAfterMs, PREEMPTION_MS) : spillAfterMs;
}

/**
 * Whether the pod's volumes can reach no node of the entries. Entries without nodes may get some in a volume's
 * zone, so they rule out only a volume that is on one particular node.
 */
export function isTiedAwayFrom(
  { state, compiled }: Governed,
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
