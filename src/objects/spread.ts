/** The one of a pod's topology spread constraints that is weighed beside its seats. */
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

/** The first hard constraint that selects the pod itself. One over hosts is taken only if there is no other. */
export function spreadOf(constraints: z.infer<typeof spreadConstraints>, labels: Labels): Spread | undefined {
  const hard = constraints?.filter(
    ({ whenUnsatisfiable, labelSelector, matchLabelKeys }) =>
      whenUnsatisfiable === 'DoNotSchedule' &&
      labelSelector &&
      // The scheduler counts no pod for an empty selector.
      (!isEmptySelector(labelSelector) || matchLabelKeys?.length) &&
      matches(labelSelector, labels),
  );
  const chosen = hard?.find(({ topologyKey }) => topologyKey !== HOSTNAME) ?? hard?.[0];
  if (!chosen?.topologyKey) return undefined;
  const { topologyKey, maxSkew, minDomains, labelSelector, matchLabelKeys } = chosen;
  const keys = [
    ...(matchLabelKeys ?? []),
    ...Object.keys(labelSelector?.matchLabels ?? {}),
    ...(labelSelector?.matchExpressions ?? []).flatMap(({ key, operator }) => (operator === 'In' ? key : [])),
  ];
  const spread = {
    topologyKey,
    maxSkew: maxSkew ?? 1,
    minDomains: minDomains ?? 1,
    honorsAffinity: chosen.nodeAffinityPolicy !== 'Ignore',
    honorsTaints: chosen.nodeTaintsPolicy === 'Honor',
    perRevision: keys.some((key) => REVISION_LABELS.includes(key)),
  };
  return known(JSON.stringify(spread), () => spread);
}
