/** Which schedulers call the extender. */

export const DEFAULT_SCHEDULER = 'default-scheduler';

/** With no `schedulerNames`, any scheduler is taken to call us. */
export function callsUs(schedulerNames: readonly string[], scheduler: string): boolean {
  return schedulerNames.length === 0 || schedulerNames.includes(scheduler);
}

/** A pod's scheduler under `inject: SchedulerName`. One that its author chose is kept. */
export function injectedScheduler(schedulerNames: readonly string[], own: string): string {
  return own === DEFAULT_SCHEDULER ? (schedulerNames[0] ?? own) : own;
}
