/** A move has not paid off until its pods have kept their nodes for a while. Spot that comes and goes fails that test. */
import type { Context } from '../leader/context.js';
import type { PodRecord } from '../objects/pod.js';
import { isFailing } from '../seats/constraints.js';
import type { Move } from './move.js';

const PROBATION_MS = 10 * 60_000;

interface Trial {
  move: Move;
  pod: PodRecord;
  /** The workload's failed moves in a row before this one. */
  failures: number;
  until: number;
}

export class Probation {
  /** By the workload's UID. */
  private readonly trials = new Map<string, Trial[]>();

  constructor(private readonly context: Context) {}

  /** For a move that has succeeded. */
  begin(move: Move, failuresBefore: number): void {
    const { state, clock } = this.context;
    const { revision, origin } = move;
    if (!revision || !origin) return;
    const earlier = this.trials.get(revision.workload.uid) ?? [];
    const failures = Math.max(failuresBefore, earlier.at(-1)?.failures ?? 0);
    const started = Math.floor(Date.parse(origin.startedAt) / 1000);
    const isTarget = (group: string): boolean => move.pods.some((one) => one.nodeGroupNames.includes(group));
    const moved = [...state.podIndex.byOwner.get(revision.uid)].filter(
      ({ node = '', created = 0 }) => created >= started && state.membership.groupsOf(node)?.some(isTarget),
    );
    const until = clock.monotonic() + PROBATION_MS;
    this.trials.set(revision.workload.uid, [
      ...earlier,
      ...moved.map((pod) => ({ move, pod, failures, until })),
    ]);
  }

  /** Ends the trials that are over. Returns one for each workload that has lost a pod with its node. */
  takeLosses(): Trial[] {
    const { state, clock } = this.context;
    const isRunning = ({ pod }: Trial): boolean => state.pods.get(pod.uid)?.life === 'active';
    const hasLostNode = ({ pod }: Trial): boolean => {
      const node = state.nodes.get(pod.node);
      return !node || isFailing(node);
    };
    return [...this.trials].flatMap(([workload, all]) => {
      const trials = all.filter(({ until }) => clock.monotonic() < until);
      const loss = trials.findLast((one) => !isRunning(one) && hasLostNode(one));
      const left = loss ? [] : trials.filter(isRunning);
      if (left.length > 0) this.trials.set(workload, left);
      else this.trials.delete(workload);
      return loss ?? [];
    });
  }
}
