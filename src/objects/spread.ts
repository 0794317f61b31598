/** A pod's hard topology spread constraints, and the one of them that is weighed beside its seats. */
import { z } from 'zod';
import { TEMPLATE_HASH } from '../api/annotations.js';
import { isEmptySelector, type Labels, matches } from '../api/selector.js';
import { HOSTNAME } from '../seats/pins.js';
import type { Spread } from '../seats/spread.js';
import { interner } from './intern.js';
import { listOf, requirements, text, textMap } from './schema.js';

export const spreadConstraints = listOf(
  z.object({
    topologyKey: text,
    whenUnsatisfiable: text,
    maxSkew: z.int().nullish(),
    minDomains: z.int().nullish(),
    nodeAffinityPolicy: text,
    nodeTaintsPolicy: text,
    labelSelector: z.object({ matchLabels: textMap, matchExpressions: requirements }).nullish(),
    matchLabelKeys: listOf(z.string()),
  }),
);

// The labels by which a Deployment and an Argo Rollout tell their revisions apart.
const REVISION_LABELS = [TEMPLATE_HASH, `rollouts-${TEMPLATE_HASH}`];

const known = interner<Spread>();

type SpreadConstraints = z.infer<typeof spreadConstraints>;

/** The hard constraints that select the pod itself. Those over hosts come last. */
export function spreadsOf(constraints: SpreadConstraints, labels: Labels): Spread[] {
  return (constraints ?? [])
    .filter(
      ({ topologyKey, whenUnsatisfiable, labelSelector, matchLabelKeys }) =>
        topologyKey &&
        whenUnsatisfiable === 'DoNotSchedule' &&
        labelSelector &&
        // The scheduler counts no pod for an empty selector.
        (!isEmptySelector(labelSelector) || matchLabelKeys?.length) &&
        matches(labelSelector, labels),
    )
    .map(spreadFrom)
    .sort((a, b) => Number(a.topologyKey === HOSTNAME) - Number(b.topologyKey === HOSTNAME));
}

function spreadFrom(constraint: NonNullable<SpreadConstraints>[number]): Spread {
  const { topologyKey, maxSkew, minDomains, labelSelector, matchLabelKeys } = constraint;
  const keys = [
    ...(matchLabelKeys ?? []),
    ...Object.keys(labelSelector?.matchLabels ?? {}),
    ...(labelSelector?.matchExpressions ?? []).flatMap(({ key, operator }) => (operator === 'In' ? key : [])),
  ];
  const spread = {
    topologyKey: topologyKey ?? '',
    maxSkew: maxSkew ?? 1,
    minDomains: minDomains ?? 1,
    honorsAffinity: constraint.nodeAffinityPolicy !== 'Ignore',
    honorsTaints: constraint.nodeTaintsPolicy === 'Honor',
    perRevision: keys.some((key) => REVISION_LABELS.includes(key)),
    sameLabels: [...(matchLabelKeys ?? []), ...Object.keys(labelSelector?.matchLabels ?? {})],
  };
  return known(JSON.stringify(spread), () => spread);
}
