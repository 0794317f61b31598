/** The ways in which a new pod comes to be placed by its policy. */
import type { PolicySpec } from '../api/policy.js';

/** It is gated and pinned, or sent to the scheduler that calls the extender, or left with the scheduler that it names. */
export type Placing = 'Pinned' | 'Redirected' | 'Unchanged';

/** The ways of placing a pod that are in service. */
export interface Placers {
  /** The schedulers that call us; empty if not known. */
  schedulerNames: readonly string[];
  /** The webhook is served, so that a policy's `inject` takes effect. */
  hasWebhook: boolean;
  /** The extender is not served, so only pins place pods. */
  noExtender: boolean;
}

/** A template that has our gate needs no webhook. */
export function placingOf(inject: PolicySpec['inject'], template: { gated: boolean } | undefined): Placing {
  if (inject === 'NodeAffinity' || template?.gated) return 'Pinned';
  return inject ? 'Redirected' : 'Unchanged';
}

export const DEFAULT_SCHEDULER = 'default-scheduler';

/** Whether a pod has this name without its author having chosen it. GKE puts the second in place of the first. */
export function isDefaultScheduler(name: string): boolean {
  return name === DEFAULT_SCHEDULER || name === 'gke.io/optimize-utilization-scheduler';
}

/** With no `schedulerNames`, any scheduler is taken to call us. */
export function callsUs(schedulerNames: readonly string[], scheduler: string): boolean {
  return schedulerNames.length === 0 || schedulerNames.includes(scheduler);
}

/** The scheduler through which a new pod that names `own` gets to the extender, if it does. Its author's choice is kept. */
export function schedulerCallingUs(
  { schedulerNames, noExtender }: Omit<Placers, 'hasWebhook'>,
  placing: Placing,
  own: string,
): string | undefined {
  const scheduler = placing === 'Redirected' && isDefaultScheduler(own) ? (schedulerNames[0] ?? own) : own;
  return !noExtender && callsUs(schedulerNames, scheduler) ? scheduler : undefined;
}
