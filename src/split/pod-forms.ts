/** The pins that a cluster's node groups give, and what a pod asks of a node with a pin and without. */
import type { Shape } from '../api/node-group.js';
import type { Tolerations } from '../api/pod-overrides.js';
import { labelOf } from '../api/selector.js';
import { withoutValues, withValues } from '../objects/container-values.js';
import { interner } from '../objects/intern.js';
import type { PodRecord } from '../objects/pod.js';
import type { CompiledPolicy, Entry, Values } from '../seats/compiled-policy.js';
import { type NodeTerm, peakResources, type PodRequirements } from '../seats/fit.js';
import { shortHash } from '../seats/hash.js';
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

/** A pod that waits with values which have since been edited is so seen to be out of date. */
const hashWith = ({ hash }: Pin, values: string | undefined): string =>
  values ? shortHash([hash, values]) : hash;

export function pinsOfEntry(
  state: ClusterState,
  { groups, values }: Pick<Entry, 'groups' | 'values'>,
  hasOwnTerms: boolean,
): Pin[] {
  // A node's name and its hostname label can differ.
  const hostnameOf = (node: string): string => labelOf(state.nodes.get(node)?.labels ?? {}, HOSTNAME) ?? node;
  return pinsOf(
    groups.flatMap((name) => state.groups.get(name) ?? []),
    hasOwnTerms,
    hostnameOf,
  ).map((pin) => (values ? { ...pin, values, hash: hashWith(pin, values.hash) } : pin));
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

/** A pod that has no entry's values, with these. */
export function sized(pod: PodRecord, values: Values | undefined): PodRecord {
  return values ? changeRequirements(pod, withValues(pod.requirements, values.containers)) : pod;
}

/** A pod as it would be without its entry's values. */
export function unsized(state: ClusterState, { owner, workload }: Revision, pod: PodRecord): PodRecord {
  const values = pod.proposal?.values && state.resolver.policyFor(workload)?.compiled?.containers;
  return values ? changeRequirements(pod, withoutValues(pod.requirements, values, owner.template)) : pod;
}

export function withPin(pod: PodRecord, pin: Pin): PodRecord {
  const { affinity, tolerations } = pod.requirements;
  return changeRequirements(
    { ...sized(pod, pin.values), pin: pin.groups },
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
 * to the pod, such as default requests and sidecars.
 */
export function replacementOf(state: ClusterState, revision: Revision, present: PodRecord): PodRecord {
  const { template } = revision.owner;
  const { inject, compiled } = state.resolver.policyFor(revision.workload) ?? {};
  // An open pin, like `inject: SchedulerName`, gives a pod the tolerations of all the groups.
  const named = present.pin || inject ? (compiled?.groups ?? []) : [];
  const injected = [...(present.pin ?? []), ...named.map(({ name }) => name)];
  const pod = unsized(state, revision, present);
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
      // An open pin's first terms are those of its own groups.
      const hasIt = affinity
        ? affinity.length > 0 && !spread
        : areSameTerms(pinnedAffinity(undefined, pin), pinned.slice(0, pin.terms.length));
      // Only a pod without a node has its pin's hash, and the domain that the pin names.
      if (hasIt || hashWith(pin, pod.proposal?.values) === unbound?.pinHash)
        return changeRequirements(replacement, { affinity });
    }
  }
  return replacement;
}

/** What the pod's replacement would ask of a node of this group. */
export function shapeOfReplacement(
  state: ClusterState,
  revision: Revision,
  pod: PodRecord,
  group: string,
  within?: readonly NodeTerm[],
): Shape {
  const { compiled } = state.resolver.policyFor(revision.workload) ?? {};
  const { values } = compiled?.entries[compiled.firstOf([group])?.entry ?? -1] ?? {};
  return shapeOf(state, sized(unpinnedForm(state, revision, pod), values), within);
}
