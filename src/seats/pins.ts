/**
 * An entry's node groups as required node affinity. It is made of the groups' selectors and never of their present
 * members, so that an autoscaler can match a node that does not exist yet.
 */
import { isDeepStrictEqual } from 'node:util';
import { OUTSIDE } from '../api/annotations.js';
import type { NodeGroupSpec } from '../api/node-group.js';
import { LABEL_VALUE, type PodOverrides } from '../api/pod-overrides.js';
import { type Requirement, requirementsIn } from '../api/selector.js';
import type { Values } from './compiled-policy.js';
import type { NodeTerm, Toleration } from './fit.js';
import { shortHash } from './hash.js';

export const HOSTNAME = 'kubernetes.io/hostname';

/** Requirements that a node must meet together. */
type Term = readonly Requirement[];

/** One way to tie a pod to an entry, or to a part of it. */
export interface Pin {
  groups: readonly string[];
  /** Alternatives. A pod that has terms of its own needs a copy of those for each. */
  terms: readonly Term[];
  /** Set for an open pin: the other groups that `terms` admit, and the terms of its own groups, which it prefers. */
  fallback?: readonly string[];
  preferred?: readonly Term[];
  overrides: PodOverrides;
  /** Its entry's. The webhook applies them, so a pin fits only a pod that has them already. */
  values?: Values;
  /** The one domain of the pod's topology spread to which `terms` are narrowed. The hash leaves that out. */
  domain?: string;
  /** It is stored on pods. It changes with whatever decides which nodes the pod can have. */
  hash: string;
}

function termsOf(spec: NodeGroupSpec, hostnameOf: (node: string) => string): Term[] {
  const { nodes = [] } = spec;
  // Not matchFields, which takes one name only. A name that cannot be a label's value would spoil the rest.
  const values = nodes.map(hostnameOf).filter((name) => LABEL_VALUE.test(name));
  const listed = values.length > 0 ? [{ key: HOSTNAME, operator: 'In', values }] : [];
  return [requirementsIn(spec), listed].filter(({ length }) => length > 0);
}

/** The one term that means `a` or `b`. There is one if they differ only in the values of one `In`. */
function either(a: Term, b: Term): Term | undefined {
  if (a.length !== b.length) return undefined;
  const [at, ...more] = [...a.keys()].filter((index) => !isDeepStrictEqual(a[index], b[index]));
  if (at === undefined) return a;
  const [left, right] = [a[at], b[at]];
  if (more.length > 0 || left?.operator !== 'In' || right?.operator !== 'In' || left.key !== right.key)
    return undefined;
  return a.with(at, { ...left, values: [...new Set([...(left.values ?? []), ...(right.values ?? [])])] });
}

function merged(terms: readonly Term[]): Term[] {
  const result: Term[] = [];
  for (const term of terms) {
    const unions = result.map((earlier) => either(earlier, term));
    const at = unions.findIndex(Boolean);
    result[at < 0 ? result.length : at] = unions[at] ?? term;
  }
  return result;
}

/**
 * The pins for an entry's groups: one for them all where that can be written, and else one for each part.
 * The API server lets a pod that `hasOwnTerms` gain requirements in each term, but no further term.
 * A group that can have no member is left out.
 */
export function pinsOf(
  groups: readonly { name: string; spec: NodeGroupSpec }[],
  hasOwnTerms: boolean,
  hostnameOf: (node: string) => string,
): Pin[] {
  const pin = (names: string[], terms: Term[], overrides: PodOverrides): Pin => {
    const hash = shortHash([names, terms, overrides.tolerations ?? [], hasOwnTerms]);
    return { groups: names, terms, overrides, hash };
  };
  const parts = groups
    .map(({ name, spec }) => ({
      name,
      terms: merged(termsOf(spec, hostnameOf)),
      overrides: spec.podOverrides ?? {},
    }))
    .filter(({ terms }) => terms.length > 0);
  const pooled = merged(parts.flatMap(({ terms }) => terms));
  const shared = parts[0]?.overrides;
  const canPool = parts.every(({ overrides }) => isDeepStrictEqual(overrides, shared));
  if (shared && canPool && (!hasOwnTerms || pooled.length === 1))
    return [
      pin(
        parts.map(({ name }) => name),
        pooled,
        shared,
      ),
    ];
  return parts.flatMap(({ name, terms, overrides }) =>
    (hasOwnTerms ? terms.map((term) => [term]) : [terms]).map((some) => pin([name], some, overrides)),
  );
}

const OPPOSITES: Record<string, string> = {
  In: 'NotIn',
  NotIn: 'In',
  Exists: 'DoesNotExist',
  DoesNotExist: 'Exists',
};

/** For the nodes outside a policy's groups. It admits any node but those of `closed`. */
export function outsidePin(closed: readonly Pin[] = []): Pin {
  const opposites = closed
    .flatMap(({ terms }) => terms.flatMap((term) => term.slice(0, 1)))
    .map((one) => ({ ...one, operator: OPPOSITES[one.operator] ?? '' }));
  // An empty term would match no node.
  const term = opposites.length > 0 ? opposites : [{ key: 'kube-apportion/none', operator: 'DoesNotExist' }];
  return { groups: [OUTSIDE], terms: [term], overrides: {}, hash: 'outside' };
}

/** Karpenter adds no node for a pod that names a host in any of its terms. */
export const namesHosts = ({ terms }: Pin): boolean => terms.flat().some(({ key }) => key === HOSTNAME);

/** Whether one pod could run under either: its images and its containers would be right for both. */
export function areAlike(a: Pin, b: Pin): boolean {
  return (
    a.overrides.imageRegistry === b.overrides.imageRegistry &&
    a.values?.hash === b.values?.hash &&
    namesHosts(a) === namesHosts(b)
  );
}

/** The pin, opened to another's nodes. Undefined if that takes more than `mostTerms`. */
export function withFallback(pin: Pin, fallback: Pin, mostTerms: number): Pin | undefined {
  const both = [...pin.terms, ...fallback.terms];
  // Karpenter tries the terms in order, so they are merged only if they must be.
  const terms = both.length > mostTerms ? merged(both) : both;
  if (terms.length > mostTerms) return undefined;
  const tolerations = withTolerations(pin.overrides.tolerations ?? [], fallback.overrides.tolerations);
  return {
    ...pin,
    terms,
    fallback: [...(pin.fallback ?? []), ...fallback.groups],
    preferred: pin.preferred ?? pin.terms,
    overrides: { ...pin.overrides, tolerations },
  };
}

export function admits({ hash, fallback }: Pick<Pin, 'hash' | 'fallback'>, other: Pin): boolean {
  return hash === other.hash || other.groups.every((group) => fallback?.includes(group));
}

export function inDomain(pin: Pin, key: string, domain: string): Pin {
  return {
    ...pin,
    domain,
    terms: pin.terms.map((term) => [...term, { key, operator: 'In', values: [domain] }]),
  };
}

const keyOfTerm = ({ matchExpressions, matchFields }: NodeTerm): string =>
  JSON.stringify([matchExpressions, matchFields].map((part) => (part ?? []).map(partsOf)));

export function distinctTerms<T extends NodeTerm>(terms: readonly T[]): T[] {
  return [...new Map(terms.map((term) => [keyOfTerm(term), term])).values()];
}

/** For each term, how many like it come before it. */
function copyNumbers(terms: readonly NodeTerm[]): number[] {
  const seen = new Map<string, number>();
  return terms.map(keyOfTerm).map((key) => {
    const number = seen.get(key) ?? 0;
    seen.set(key, number + 1);
    return number;
  });
}

/**
 * How many terms a pod's pin may have. The API server lets a gated pod's own terms be narrowed, but not added to, so it
 * is the number of whole copies that the pod has of those.
 */
export function mostTermsFor(own: readonly NodeTerm[] | undefined): number {
  if (!own?.length) return Infinity;
  const numbers = copyNumbers(own);
  const distinct = numbers.filter((number) => number === 0).length;
  const copies = Math.floor(own.length / distinct);
  return numbers.every((number) => number < copies) ? copies : 1;
}

/** A pod's own terms, each copy narrowed to one of the pin's. */
export function pinnedAffinity(
  own: readonly NodeTerm[] | null | undefined,
  { terms }: Pick<Pin, 'terms'>,
): NodeTerm[] {
  if (!own?.length) return terms.map((matchExpressions) => ({ matchExpressions }));
  const numbers = copyNumbers(own);
  return own.map((term, at) => {
    const added = terms[numbers[at] ?? 0] ?? terms.at(-1) ?? [];
    // An empty term matches no node, and would match some if anything were added to it.
    return term.matchExpressions?.length || term.matchFields?.length
      ? { ...term, matchExpressions: [...(term.matchExpressions ?? []), ...added] }
      : term;
  });
}

/** Whether `one` is `added`, or was merged from it and another. */
const covers = (one: Requirement, added: Requirement): boolean =>
  isDeepStrictEqual(either([one], [added])?.map(partsOf), [partsOf(one)]) ||
  isDeepStrictEqual(partsOf(one), partsOf(added));

/** The terms that `pinnedAffinity` narrowed to this pin of one term, each once. Empty if it did not. */
export function affinityBefore(pinned: readonly NodeTerm[], { terms }: Pin): NodeTerm[] {
  const before = pinned.flatMap((term) => {
    const matchExpressions = [...(term.matchExpressions ?? [])];
    for (const added of terms.flat().reverse()) {
      const at = matchExpressions.findLastIndex((one) => covers(one, added));
      if (at < 0) return [];
      matchExpressions.splice(at, 1);
    }
    return { ...term, matchExpressions };
  });
  return distinctTerms(before);
}

const partsOf = ({ key, operator, values }: Requirement): unknown[] => [key, operator, values ?? []];

/** Whether each term that can match a node has all the requirements of one of the pin's. */
export function isPinnedBy(affinity: readonly NodeTerm[] | undefined, { terms }: Pin): boolean {
  const isNarrowed = ({ matchExpressions, matchFields }: NodeTerm): boolean => {
    const has = (wanted: Requirement): boolean =>
      (matchExpressions ?? []).some((one) => isDeepStrictEqual(partsOf(one), partsOf(wanted)));
    return (!matchExpressions?.length && !matchFields?.length) || terms.some((term) => term.every(has));
  };
  return affinity?.every(isNarrowed) ?? false;
}

export function areSameTerms(a: readonly NodeTerm[], b: readonly NodeTerm[]): boolean {
  return isDeepStrictEqual(a.map(keyOfTerm), b.map(keyOfTerm));
}

const identityOf = ({ key, operator, value, effect }: Toleration): string =>
  JSON.stringify([key || '', operator || 'Equal', value || '', effect || '']);

/** Those of `tolerations` that are not among `others`, each once. */
export function tolerationsBeyond<T extends Toleration>(
  tolerations: readonly T[],
  others: readonly Toleration[],
): T[] {
  const seen = new Set(others.map(identityOf));
  return tolerations.filter((one) => !seen.has(identityOf(one)) && seen.add(identityOf(one)));
}

/**
 * Of two that differ only in their seconds, the longer stays. Adding both would not do, because only the first
 * counts, and the API server has by then given most pods 300 s for a node that is unreachable.
 */
export function withTolerations<T extends Toleration>(own: readonly T[], added: readonly T[] = []): T[] {
  const secondsOf = ({ tolerationSeconds }: Toleration): number => tolerationSeconds ?? Infinity;
  const longestAdded = new Map<string, T>();
  const longest = (one: T): T => {
    const other = longestAdded.get(identityOf(one));
    return other && secondsOf(other) > secondsOf(one) ? other : one;
  };
  for (const one of added) longestAdded.set(identityOf(one), longest(one));
  return [...own, ...tolerationsBeyond(added, own)].map(longest);
}
