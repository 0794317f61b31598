/**
 * The scheduler matches a node selector far more cheaply than the same rule as node affinity, so a pin is written as
 * one where it can be. It is read back as affinity, so that nothing else need know of the two forms.
 */
import { labelOf, type Labels } from '../api/selector.js';
import type { Constraints } from '../seats/fit.js';
import { type Pin, pinnedAffinity } from '../seats/pins.js';

// Each key is read into each of a pod's terms, and anyone can write the annotation.
const MOST_KEYS = 16;

/** What a pod's node selector must gain. Undefined unless the pin is firm, and made of exact labels that the pod does not name. */
export function asNodeSelector({ terms, fallback }: Pin, own: Labels): Labels | undefined {
  const [term = [], ...others] = terms;
  const labels = new Map<string, string>();
  for (const { key, operator, values } of term) {
    const [value, ...more] = operator === 'In' ? (values ?? []) : [];
    if (value !== undefined && more.length === 0 && labelOf(own, key) === undefined) labels.set(key, value);
  }
  return !fallback && others.length === 0 && labels.size === term.length && labels.size <= MOST_KEYS
    ? Object.fromEntries(labels)
    : undefined;
}

type Selection = Pick<Constraints, 'nodeSelector' | 'affinity'>;

/** Moves the pin's part of a node selector into the affinity. `keys` is the annotation that names that part. */
export function withPinAsAffinity(selection: Selection, keys: string | undefined): Selection {
  if (!keys) return selection;
  const named = new Set(keys.split(',', MOST_KEYS));
  const labels = Object.entries(selection.nodeSelector);
  const term = labels.flatMap(([key, value]) =>
    named.has(key) ? { key, operator: 'In', values: [value] } : [],
  );
  if (term.length === 0) return selection;
  return {
    nodeSelector: Object.fromEntries(labels.filter(([key]) => !named.has(key))),
    affinity: pinnedAffinity(selection.affinity, { terms: [term] }),
  };
}
