/** Tells a workload's team why its pods wait or have spilled, in Events on the workload. Moves tell of themselves. */
import { inTurns } from '../kube/turns.js';
import { type Context, recordOnWorkload } from '../leader/context.js';
import { nameIn, type PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { word } from '../reasons/reason.js';
import type { Problem } from '../reports/problem.js';
import { callsUs } from '../seats/placing.js';
import type { Workload } from '../seats/selection.js';
import { policyOf } from '../split/governed.js';
import { entryOf, occupancyOf } from '../split/occupancy.js';
import { MultiMap } from '../state/multimap.js';

/** A move passes through these by itself, or waits for something that concerns the whole policy. */
const UNTOLD = ['Moving', 'Rechecking', 'PodsNotReady', 'RolloutInProgress', 'Queued'];

/** The troubles of one policy's workloads, as last counted. */
export interface Troubles {
  workloads: Iterable<Workload>;
  problems: readonly Problem[];
}

export class WorkloadEvents {
  /** By the policy's UID, each workload's name with a reason. A change of numbers alone is no news. */
  private readonly told = new Map<string, Set<string>>();

  constructor(private readonly context: Context) {
    const { state, signal } = context;
    state.policies.changes.add(({ uid }, _, after) => after ?? this.told.delete(uid), signal);
    state.pods.changes.add((pod, before, after) => {
      if (before?.unbound && after?.node) this.tellOfSpill(pod);
    }, signal);
  }

  async tellOfTroubles(policy: PolicyRecord, { workloads, problems }: Troubles): Promise<void> {
    const before = this.told.get(policy.uid);
    const keyOf = ({ workload, reason }: Problem): string => `${workload} ${reason}`;
    const [told, news] = [new Set<string>(), new MultiMap<Problem>()];
    this.told.set(policy.uid, told);
    await inTurns(this.context.clock, problems, (one) => {
      if (!one.workload || UNTOLD.includes(one.reason)) return;
      told.add(keyOf(one));
      if (!before?.has(keyOf(one))) news.add(one.workload, one);
    });
    await inTurns(this.context.clock, workloads, (workload) => {
      const name = nameIn(policy, workload);
      for (const { reason, message } of news.get(name))
        recordOnWorkload(this.context, workload, 'Warning', reason, message.slice(`${name}: `.length));
    });
  }

  private tellOfSpill(pod: PodRecord): void {
    const { state, schedulerNames, noExtender } = this.context;
    const governed = policyOf(state, { pod, attempt: false });
    if (governed.kind !== 'managed' || governed.compiled.spillAfterMs === undefined) return;
    const isOurs =
      governed.placing === 'Pinned' ? pod.pin : !noExtender && callsUs(schedulerNames, pod.schedulerName);
    if (!isOurs) return;
    const { entries, seats, replicas, taken } = occupancyOf(governed, pod);
    const shares = seats.splitNearest(replicas, taken);
    const entry = entryOf(state, governed.compiled, pod);
    const behind = entries.filter((_, at) => (taken[at] ?? 0) < (shares[at] ?? 0)).map(({ name }) => name);
    if (behind.length === 0 || (taken[entry] ?? 1) <= (shares[entry] ?? 0)) return;
    const message = word({ code: 'Spilled', to: entries[entry]?.name, from: behind });
    recordOnWorkload(this.context, governed.revision.workload, 'Normal', 'Spilled', message);
  }
}
