/**
 * Workloads and selectors find each other by terms: a namespace, a name in it, or a label in it. Thousands of
 * policies in one namespace therefore cost what they do in many.
 */
import type { ResourceSelector } from '../api/policy.js';
import type { Workload } from '../seats/selection.js';
import { MultiMap } from './multimap.js';

export const nameTerm = (namespace: string, name: string): string => `${namespace}/${name}`;
const labelTerm = (namespace: string, key: string, value: string): string => `${namespace} ${key}=${value}`;

/** The selectors of cluster policies are under the terms of the empty namespace. */
export function termsOf(workload: Workload, namespace = workload.namespace): string[] {
  const { name, labels = {}, child } = workload;
  return [
    namespace,
    nameTerm(namespace, name),
    ...[...Object.entries(labels), ...Object.entries(child?.labels ?? {})].map(([key, value]) =>
      labelTerm(namespace, key, value),
    ),
  ];
}

export class TermIndex<T> extends MultiMap<T> {
  /** Terms of which every workload that the selector selects has one. Of several such lists, the one with the fewest items. */
  rarestTerms({ name, labelSelector }: ResourceSelector, namespace: string): string[] {
    if (name) return [nameTerm(namespace, name)];
    const { matchLabels = {}, matchExpressions = [] } = labelSelector ?? {};
    const choices = [
      ...Object.entries(matchLabels).map(([key, value]) => [labelTerm(namespace, key, value)]),
      ...matchExpressions.flatMap(({ key, operator, values = [] }) =>
        operator === 'In' ? [values.map((value) => labelTerm(namespace, key, value))] : [],
      ),
    ];
    const itemsOf = (terms: string[]): number => terms.reduce((sum, term) => sum + this.get(term).size, 0);
    return choices.sort((a, b) => itemsOf(a) - itemsOf(b))[0] ?? [namespace];
  }
}
