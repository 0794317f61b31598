/** What the replacements of a revision's pods will ask of a node, by the way in which they will be placed. */
import type { NodeRecord } from '../objects/node.js';
import type { PodRecord } from '../objects/pod.js';
import { withTolerations } from '../seats/pins.js';
import { type Placers, placingOf, schedulerCallingUs } from '../seats/placing.js';
import type { Distribution } from '../split/distribution.js';
import { changeRequirements, injectedTolerations, pinnedForms, replacementOf } from '../split/pod-forms.js';
import type { ClusterState } from '../state/cluster-state.js';

/** An extended resource that a running pod requests and no node lists is one that the scheduler is told to ignore. */
function withoutIgnoredResources(state: ClusterState, pod: PodRecord): PodRecord {
  const lists = (node: NodeRecord | undefined, name: string): boolean =>
    node?.allocatable[name] !== undefined;
  const counts = ([name]: [string, number]): boolean =>
    !name.includes('/') ||
    lists(state.nodes.get(pod.node), name) ||
    [...state.nodes.values()].some((node) => lists(node, name));
  const requests = Object.fromEntries(Object.entries(pod.requirements.requests).filter(counts));
  return changeRequirements(pod, { requests });
}

/**
 * Returns a function that gives a running pod's replacement in an entry, once for each pin that it might get there.
 * Undefined if replacements would be placed without the policy.
 */
export function replacementsIn(
  { state, policy, compiled, revision, bound }: Distribution,
  placers: Placers,
): ((pod: PodRecord, entry: number) => PodRecord[]) | undefined {
  // Without the webhook, a policy's inject does nothing.
  const placing = placingOf(placers.hasWebhook ? policy.inject : undefined, revision.owner.template);
  const bare = (pod: PodRecord): PodRecord =>
    withoutIgnoredResources(state, replacementOf(state, revision, pod));
  if (placing === 'Pinned') {
    return (pod, to) => {
      const entry = compiled.entries[to];
      return entry ? pinnedForms(state, entry, bare(pod)) : [];
    };
  }

  // The pods tell the scheduler better than the template does, since another webhook may set it.
  if (!bound.every(({ schedulerName }) => schedulerCallingUs(placers, placing, schedulerName)))
    return undefined;
  const added = placing === 'Redirected' ? injectedTolerations(state, compiled) : [];
  return (pod) => {
    const replacement = { ...bare(pod), pin: undefined };
    const tolerations = withTolerations(replacement.requirements.tolerations, added);
    return [changeRequirements(replacement, { tolerations })];
  };
}
