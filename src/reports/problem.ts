import type { WorkloadName } from '../api/policy-status.js';
import { describeWorkload } from '../objects/custom-resources.js';

/** Each condition, with the reason and message that it has when no problem makes it False. */
export const CONDITIONS = {
  Valid: ['Valid', 'the spec is valid'],
  GroupsReady: ['GroupsReady', 'every node group has nodes, and no two entries share one'],
  Selecting: ['Selecting', 'every selector matches, and no other policy takes precedence'],
  Scheduled: ['Scheduled', 'no pod is being refused'],
  ScaleDownOrdered: ['ScaleDownOrdered', "no pod has somebody else's deletion cost"],
  MinimumsMet: ['MinimumsMet', 'every entry has its minimum of every workload'],
  Balanced: ['Balanced', 'every entry has its share of every workload'],
  WorkloadsFit: ['WorkloadsFit', "no workload's own constraints rule out an entry"],
} as const;

export interface Problem {
  condition: keyof typeof CONDITIONS;
  reason: string;
  message: string;
  /** The workload that it is about, as the message names it. */
  workload?: string;
  /** It calls for nothing to be done, so `status --problems` leaves it out. */
  harmless?: true;
}

export function problem(condition: Problem['condition'], reason: string, message: string): Problem {
  return { condition, reason, message };
}

/** Puts the workload's name to a problem that was found with it. */
export function about(name: WorkloadName, { condition, reason, message, harmless }: Problem): Problem {
  const workload = describeWorkload(name);
  // With a spread first, V8 gives each copy a hidden class of its own, and reading thousands of those is slow.
  return { condition, reason, message: `${workload}: ${message}`, workload, ...(harmless && { harmless }) };
}

export const harmlessIf = (isHarmless: boolean, problem: Problem): Problem =>
  isHarmless ? { ...problem, harmless: true } : problem;
