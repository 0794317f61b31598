import { passingPlaces, reasonOfHold, reasonsOf } from '../scheduling/decision.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Verdict } from './seat-allocator.js';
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

function positionsLeft(nodeNames: readonly string[], passed: readonly number[]): number[] {
  const passing = new Set(passed);
  return [...nodeNames.keys()].filter((position) => !passing.has(position));
}

export function filterReply(
  state: ClusterState,
  window: NodeWindow,
  request: NodesRequest,
  verdict: Verdict,
): FilterReply {
  const { nodeNames, nodeObjects } = request;
  const { question, decision } = verdict;
  // Without a prototype, so that a node may be called anything.
  const failed = Object.create(null) as Record<string, string>;
  let passed: number[] | 'all' = [];

  if (decision.outcome === 'free') {
    passed = 'all';
  } else if (decision.outcome === 'held') {
    const reason = reasonOfHold(state, decision.assessment, question.attempt);
    for (const name of nodeNames) failed[name] = reason;
  } else {
    const { offer } = decision;
    const committed = question.attempt && decision.outcome !== 'refused';
    passed = passingPlaces(decision, question.attempt)
      .flatMap((place) => (committed ? window.take(decision, place) : offer.take(place, Infinity, 0)))
      .sort((a, b) => a - b);
    // Nobody reads the reasons when a pod gets a node, and naming 5,000 nodes slows the scheduler by a third.
    const named = committed ? offer.unknown : positionsLeft(nodeNames, passed);
    const reasons = named.length > 0 ? reasonsOf(state, decision, question) : undefined;
    for (const position of named)
      failed[nodeNames[position] ?? ''] = reasons?.get(offer.placeAt(position)) ?? '';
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
