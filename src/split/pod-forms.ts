/** The pins that a cluster's node groups give, and what a pod asks of a node with a pin and without. */
import type { Shape } from '../api/node-group.js';
import type { Tolerations } from '../api/pod-overrides.js';
import { labelOf } from '../api/selector.js';
import { interner } from '../objects/intern.js';
import type { PodRecord } from '../objects/pod.js';
import type { CompiledPolicy, Entry } from '../seats/compiled-policy.js';
import { type NodeTerm, peakResources, type PodRequirements } from '../seats/fit.js';
import {
  affinityBefore,
  areSameTerms,
  HOSTNAME,
  inDomain,
  type Pin,
  pinnedAffinity,
  pinsOf,
  tolerationsBeyond,
  withTolerations,
} from '../seats/pins.js';
import { shapeFrom } from '../seats/shape.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Revision } from '../state/workload-index.js';

export function pinsOfEntry(
  state: ClusterState,
  { groups }: Pick<Entry, 'groups'>,
  hasOwnTerms: boolean,
): Pin[] {
  // A node's name and its hostname label can differ.
  const hostnameOf = (node: string): string => labelOf(state.nodes.get(node)?.labels ?? {}, HOSTNAME) ?? node;
  return pinsOf(
    groups.flatMap((name) => state.groups.get(name) ?? []),
    hasOwnTerms,
    hostnameOf,
  );
}

/** What `inject: SchedulerName` adds: those of all the policy's groups, since the pod's own is not known yet. */
export function injectedTolerations(state: ClusterState, { groups }: CompiledPolicy): Tolerations {
  return state.tolerationsOf(groups.map(({ name }) => name));
}

// Capacity remembers a search by the identity of the requirements.
const known = interner<PodRequirements>();

export function changeRequirements(pod: PodRecord, changes: Partial<PodRequirements>): PodRecord {
  const changed = { ...pod.requirements, ...changes };
  return { ...pod, requirements: known(JSON.stringify(changed), () => changed) };
}

export function withPin(pod: PodRecord, pin: Pin): PodRecord {
  const { affinity, tolerations } = pod.requirements;
  return changeRequirements(
    { ...pod, pin: pin.groups },
    {
      affinity: pinnedAffinity(affinity, pin),
      tolerations: withTolerations(tolerations, pin.overrides.tolerations),
    },
  );
}

/** A pod with each of the pins that it might get in an entry. */
export function pinnedForms(state: ClusterState, entry: Entry, pod: PodRecord): PodRecord[] {
  return pinsOfEntry(state, entry, Boolean(pod.requirements.affinity?.length)).map((pin) =>
    withPin(pod, pin),
  );
}

/**
 * A pod's replacement before anything is injected: what the template asks for, and what admission plugins added
 * to the pod, such as default requests and sidecars. `injected` names the groups whose tolerations the pod may have.
 */
export function replacementOf(
  state: ClusterState,
  { owner }: Revision,
  pod: PodRecord,
  injected = pod.pin ?? [],
): PodRecord {
  const { template } = owner;
  const { affinity, tolerations, requests } = pod.requirements;
  return changeRequirements(pod, {
    affinity: pod.pin ? template.affinity : affinity,
    tolerations: withTolerations(
      template.tolerations,
      tolerationsBeyond(tolerations, state.tolerationsEverOf(injected)),
    ),
    // A pod may have been resized in place.
    requests: peakResources([requests, template.requests]),
  });
}

/** Of a pod that has no pin. `within` narrows it further. */
export function shapeOf(state: ClusterState, pod: PodRecord, within?: readonly NodeTerm[]): Shape {
  return shapeFrom(pod.requirements, [...state.volumesOf(pod).map(({ terms }) => terms), within]);
}

/**
 * A pinned pod tells its own affinity better than its template does: another webhook may have added it, and a
 * StatefulSet's partition keeps an older template. The template speaks only where the pin is out of date.
 */
export function unpinnedForm(state: ClusterState, revision: Revision, pod: PodRecord): PodRecord {
  const replacement = replacementOf(state, revision, pod);
  const { pin: groups, requirements, spread, unbound } = pod;
  if (!groups) return replacement;
  const { affinity: pinned = [] } = requirements;
  for (const hasOwnTerms of [false, true]) {
    for (const pin of pinsOfEntry(state, { groups }, hasOwnTerms)) {
      const whole = unbound?.domain && spread ? inDomain(pin, spread.topologyKey, unbound.domain) : pin;
      const affinity = hasOwnTerms ? affinityBefore(pinned, whole) : undefined;
      // Only a pod without a node has its pin's hash.
      if (pin.hash === unbound?.pinHash || areSameTerms(pinnedAffinity(affinity, pin), pinned))
        return changeRequirements(replacement, { affinity });
    }
  }
  return replacement;
}

export function shapeOfReplacement(
  state: ClusterState,
  revision: Revision,
  pod: PodRecord,
  within?: readonly NodeTerm[],
): Shape {
  return shapeOf(state, unpinnedForm(state, revision, pod), within);
}
