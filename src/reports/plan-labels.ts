/**
 * Tells a node group with a wrong label from a pool that is scaled to zero. Neither has nodes, but such a pool's
 * definition stays as it is, or uses labels that other nodes have with another value.
 */
import {
  describeRequirement,
  isEmptySelector,
  matches,
  type Requirement,
  requirementsIn,
} from '../api/selector.js';
import type { GroupRecord } from '../objects/custom-resources.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { PolicyReport } from './policy-report.js';
import { type Problem, problem } from './problem.js';

/** How far the nodes bear a definition out. */
const EVIDENCE = { none: 0, keys: 1, members: 2 };

function isMet({ nodes }: ClusterState, ...matchExpressions: Requirement[]): boolean {
  return [...nodes.values()].some(({ labels }) => matches({ matchExpressions }, labels));
}

function evidenceFor(state: ClusterState, { spec }: GroupRecord): number {
  if (spec.nodes?.some((name) => state.nodes.get(name))) return EVIDENCE.members;
  if (isEmptySelector(spec)) return EVIDENCE.none;
  const requirements = requirementsIn(spec);
  if (isMet(state, ...requirements)) return EVIDENCE.members;
  const isKnown = (one: Requirement): boolean =>
    isMet(state, one) || isMet(state, { key: one.key, operator: 'Exists' });
  return requirements.every(isKnown) ? EVIDENCE.keys : EVIDENCE.none;
}

/** The requirements that no node meets, or all if only their combination is at fault. */
function unmetIn(state: ClusterState, { spec }: GroupRecord): string {
  const all = requirementsIn(spec);
  const unmet = all.filter((one) => !isMet(state, one));
  return (unmet.length > 0 ? unmet : all).map(describeRequirement).join();
}

/** `groupsBefore` are the node groups as they were before the proposal. */
export function* labelProblems(
  { state, policy: { compiled }, total }: PolicyReport,
  groupsBefore: readonly GroupRecord[],
): Generator<Problem> {
  const groups = (compiled?.groups ?? []).flatMap(({ name, entry }) =>
    compiled?.mayGetPods(entry) ? (state.groups.get(name) ?? []) : [],
  );
  // Its pods run, yet on nodes that are labelled in some other way altogether.
  const isForeign = total.placed > 0 && groups.every((one) => evidenceFor(state, one) === EVIDENCE.none);
  for (const group of groups.filter(({ spec }) => !isEmptySelector(spec))) {
    const before = groupsBefore.find(({ name }) => name === group.name);
    const isWorse = before && evidenceFor(state, group) < evidenceFor(state, before);
    if (!isWorse && !isForeign) continue;
    const what = `node group ${group.name} ${isWorse ? 'is redefined to select' : 'selects'} ${unmetIn(state, group)}`;
    yield problem('GroupsReady', 'LabelUnmatched', `${what}, which no node has`);
  }
}
