import { when } from '../kube/text.js';
import { keyOf } from '../objects/resources.js';
import { word } from '../reasons/reason.js';
import { whatIsAwaited, whyClosed } from '../reasons/seats.js';
import type { Location } from './candidate-nodes.js';
import { type Decision, type ManagedDecision, passingLocations } from './decision.js';
import { fingerprintOf, fingerprintTag } from './fingerprint.js';
import type { NodeWindow } from './window.js';
import type { NodesRequest } from './wire.js';

export interface FilterReply {
  Nodes: { items: readonly unknown[] } | null;
  NodeNames: readonly string[] | null;
  FailedNodes: Record<string, string>;
  /** No preemption on these nodes would change our answer, and this field tells the scheduler so. */
  FailedAndUnresolvableNodes: Record<string, string>;
  Error: string;
}

/** The scheduler drops the body of any reply but a 200, so a reason travels in `Error`. */
export function filterFailure(message: string): FilterReply {
  return { Nodes: null, NodeNames: null, FailedNodes: {}, FailedAndUnresolvableNodes: {}, Error: message };
}

/** The reason for each location whose nodes do not pass: one for each entry, never one for each node. */
function reasonsOf(decision: ManagedDecision): Map<Location, string> {
  const { state, query, policy, compiled, occupancy, vacancies, spillAt } = decision;
  const notes: string[] = [];
  let tag = '';
  if (decision.outcome === 'refused') {
    notes.push(whatIsAwaited(occupancy, vacancies, (entry) => state.hasNodes(compiled, entry)));
    if (query.now < spillAt && spillAt < Infinity) notes.push(`may spill ${when('at', spillAt)}`);
    if (query.attempt) tag = fingerprintTag(fingerprintOf(decision, decision.maySpill));
  }
  const say = (why: string): string =>
    `policy ${keyOf(policy)}: ${[why, ...notes].filter(Boolean).join('; ')}${tag}`;
  const reasons = new Map<Location, string>([
    ['outside', say('the node is in none of its node groups')],
    ['unknown', say('the node is not known to kube-apportion')],
    ['unreachable', say("the pod's volume cannot be used on the node")],
    ['barred', say("other nodes leave more seats placeable under the pod's topology spread")],
  ]);
  for (const vacancy of vacancies.filter(({ status }) => status !== 'open')) {
    const reason = say(`${compiled.entries[vacancy.entry]?.name} ${whyClosed(occupancy, vacancy)}`);
    for (const group of compiled.groupsOf(vacancy.entry)) reasons.set(group, reason);
  }
  return reasons;
}

function positionsLeft(nodeNames: readonly string[], passed: readonly number[]): number[] {
  const passing = new Set(passed);
  return [...nodeNames.keys()].filter((position) => !passing.has(position));
}

export function filterReply(
  window: NodeWindow,
  { nodeNames, nodeObjects }: NodesRequest,
  decision: Decision,
): FilterReply {
  const { attempt } = decision.query;
  // Without a prototype, so that a node may be called anything.
  const failed = Object.create(null) as Record<string, string>;
  let passed: number[] | 'all' = decision.kind === 'free' ? 'all' : [];

  if (decision.kind === 'held') {
    const reason = word(decision.reason) + (attempt ? fingerprintTag(fingerprintOf(decision, false)) : '');
    for (const name of nodeNames) failed[name] = reason;
  } else if (decision.kind === 'managed') {
    const { candidates } = decision;
    const committed = attempt && decision.outcome !== 'refused';
    passed = passingLocations(decision)
      .flatMap((location) => (committed ? window.take(candidates, location) : candidates.take(location)))
      .sort((a, b) => a - b);
    // Nobody reads the reasons when a pod gets a node, and naming 5,000 nodes slows the scheduler by a third.
    const named = committed ? candidates.unknown : positionsLeft(nodeNames, passed);
    const reasons = named.length > 0 ? reasonsOf(decision) : undefined;
    for (const position of named)
      failed[nodeNames[position] ?? ''] = reasons?.get(candidates.at(position)) ?? '';
  }

  const pick = <T>(all: readonly T[]): readonly T[] =>
    passed === 'all' ? all : passed.map((position) => all[position] as T);
  return {
    Nodes: nodeObjects ? { items: pick(nodeObjects) } : null,
    NodeNames: nodeObjects ? null : pick(nodeNames),
    FailedNodes: {},
    FailedAndUnresolvableNodes: failed,
    Error: '',
  };
}
