/** How long a revision remembers the pins under which its pods waited in vain. */
import type { TriedPins } from '../api/policy-status.js';
import { asksAtLeast } from '../seats/shape.js';
import type { Outlook } from '../shortages/outlook.js';
import { shapeOfReplacement } from '../split/pod-forms.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Revision } from '../state/workload-index.js';

// Replacements that have not come by then, as under a quota, try their own entry afresh.
const UNREPLACED_MS = 2 * 60_000;
// A pod that cannot use the nodes that probes get lacks something that its shape does not show. Each costs money.
export const MOST_RELIEFS = 4;

export function triedBy({ uid }: Revision, all: readonly TriedPins[]): TriedPins | undefined {
  return all.find(({ revisionUID }) => revisionUID === uid);
}

/** The pins that were tried, less those that deserve another try. */
export function remainderOf(
  state: ClusterState,
  outlook: Outlook,
  revision: Revision,
  known: TriedPins | undefined,
  now: number,
): TriedPins | undefined {
  if (!known) return undefined;
  const updatedAt = Date.parse(known.updatedAt);
  const unbound = [...state.podIndex.unbound.get(revision.uid)];
  const replaced =
    unbound.length === 0 && state.podIndex.byOwner.get(revision.uid).size >= revision.owner.replicas;
  const givenUp = !unbound.some(({ pin }) => pin) && now > updatedAt + UNREPLACED_MS;
  if (replaced || givenUp) return undefined;
  const { retryAt, ...rest } = known;
  if (retryAt && now >= Date.parse(retryAt)) return { ...rest, tried: [] };
  const isRelieved = (group: string): boolean =>
    outlook
      .reliefsOf(group)
      .some(
        ({ shape, at }) =>
          at > updatedAt &&
          unbound.some((pod) => asksAtLeast(shape, shapeOfReplacement(state, revision, pod, group))),
      );
  const { reliefs = 0 } = known;
  const tried = known.tried.filter(({ nodeGroupNames }) => !nodeGroupNames.some(isRelieved));
  return reliefs < MOST_RELIEFS && tried.length < known.tried.length
    ? { ...known, tried, reliefs: reliefs + 1 }
    : known;
}
