/** What is wrong with the workloads that a policy selects, or fails to. */
import type { LeftAlone } from '../api/policy-status.js';
import type { ResourceSelector } from '../api/policy.js';
import { describeWorkload, isClusterPolicy } from '../objects/custom-resources.js';
import { hasCustomGroup, isPool } from '../seats/selection.js';
import { MOST_POD_SELECTORS } from '../state/pools.js';
import { adapterFor, whyUnserved } from '../workloads/kinds.js';
import { isUnasked } from './left-alone.js';
import type { PolicyReport } from './policy-report.js';
import { harmlessIf, type Problem, problem } from './problem.js';

function describe({ kind, name, labelSelector }: ResourceSelector): string {
  return `selector ${name ? `${kind}/${name}` : `${kind}${labelSelector ? ' by labels' : ' (all)'}`}`;
}

/** Whether losing the workload to another policy defeats this one. It does not defeat a default, which expects exceptions. */
export function isDefeatedBy({ policy, placings }: PolicyReport, { kind, name }: LeftAlone): boolean {
  return placings.size === 0 || policy.selectors.some((one) => one.kind === kind && one.name === name);
}

function selectorProblem(report: PolicyReport, selector: ResourceSelector): Problem | undefined {
  const { state, policy, selected, unmatched } = report;
  const fault = (reason: string, why: string): Problem =>
    problem('Selecting', reason, `${describe(selector)}: ${why}`);
  const unserved = whyUnserved(selector, policy.namespace);
  if (unserved) return fault('UnsupportedSelector', unserved);
  const unreadable = state.workloads.storeOf(selector)?.unreadable;
  if (unreadable) return fault('Unreadable', unreadable);
  // A kind that exists may happen to have no workloads.
  const isKind = adapterFor(selector) !== undefined || hasCustomGroup(selector.apiVersion);
  const isWholeKind = isKind && !selector.name && !selector.labelSelector;
  if (!unmatched.has(selector) || (isWholeKind && selected.length > 0)) return undefined;
  if (isPool(selector) && !isClusterPolicy(policy))
    return fault(
      'UnsupportedSelector',
      `only a namespace's oldest ${MOST_POD_SELECTORS} pod selectors have a pool`,
    );
  const where = isClusterPolicy(policy) ? "the policy's namespaces" : `namespace ${policy.namespace}`;
  const hint = adapterFor(selector)
    ? ''
    : ` (no ReplicaSet is owned by such an object of ${selector.apiVersion})`;
  const what = `${describe(selector)} matches nothing in ${where}${hint}`;
  return harmlessIf(isWholeKind && !hint, problem('Selecting', 'NoMatch', what));
}

export function* selectionProblems(report: PolicyReport): Generator<Problem> {
  const { state, policy, selected, leftAlone } = report;
  if (isClusterPolicy(policy) && selected.length === 0) {
    const { unreadable } = state.namespaces;
    if (unreadable) yield problem('Selecting', 'Unreadable', `namespaceSelector: ${unreadable}`);
    else if (state.namespaces.size > 0 && state.scope.namespacesOf(policy).length === 0)
      yield problem(
        'Selecting',
        'NoMatch',
        'namespaceSelector matches no namespace that a cluster policy may cover',
      );
  }
  yield* policy.selectors.flatMap((selector) => selectorProblem(report, selector) ?? []);
  for (const one of leftAlone) {
    const workload = describeWorkload(one);
    const about = { reason: one.reason, message: `${workload} ${one.message}`, workload };
    if (isUnasked(one)) yield { condition: 'WorkloadsFit', ...about };
    if (one.reason === 'Superseded' && (!isClusterPolicy(policy) || isDefeatedBy(report, one)))
      yield { condition: 'Selecting', ...about };
  }
}
