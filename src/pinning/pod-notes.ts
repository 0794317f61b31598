/** Why pinning leaves a pod as it is. Each note is an Event on the pod, and a problem in its policy's status. */
import { plural } from '../kube/text.js';
import type { Context } from '../leader/context.js';
import { nameIn, type PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { keyOf, RESOURCES } from '../objects/resources.js';
import type { Problem } from '../reports/problem.js';
import type { LeaderReason } from '../reports/problems.js';
import { Listeners } from '../state/listeners.js';

type PodReason = Exclude<LeaderReason, 'NoExtender'>;

const STATES: Record<PodReason, string> = {
  PinRefused: 'gated, because the pin was refused',
  PodsGated: 'gated',
  ReplacementRefused: 'not replaced, because the eviction was refused',
};

export class PodNotes {
  readonly changes = new Listeners<[policy: string]>();
  private readonly byPod = new Map<
    string,
    { reason: PodReason; why: string; workload: string; policy?: string }
  >();

  constructor(private readonly context: Context) {
    context.state.pods.changes.add(({ uid, unbound, life }, before, after) => {
      const wasUngated = before?.unbound?.toPin && !unbound?.toPin;
      if (!after || !unbound || life !== 'active' || wasUngated) this.clear(uid);
    }, context.signal);
  }

  set(pod: PodRecord, reason: PodReason, why: string): void {
    const { state, recorder } = this.context;
    const { apiVersion, kind } = RESOURCES.pods;
    const { namespace, name, uid } = pod;
    const about = { apiVersion, kind, namespace, name, uid };
    recorder.record({ about, type: 'Warning', reason, message: `the pod is ${STATES[reason]}: ${why}` });
    const workload = state.workloads.revision(pod.owner?.uid)?.workload;
    if (!workload) return;
    const record = state.resolver.policyFor(workload);
    const policy = record && keyOf(record);
    const before = this.byPod.get(uid);
    if (before?.reason === reason && before.why === why && before.policy === policy) return;
    this.byPod.set(uid, { reason, why, workload: nameIn(record ?? workload, workload), policy });
    for (const key of new Set([before?.policy, policy])) if (key) this.changes.notify(key);
  }

  clear(uid: string): void {
    const policy = this.byPod.get(uid)?.policy;
    this.byPod.delete(uid);
    if (policy) this.changes.notify(policy);
  }

  /** One for each workload and reason, in the words of its first pod. */
  problemsOf(policy: PolicyRecord): Problem[] {
    const found = new Map<string, { reason: PodReason; why: string; workload: string; pods: number }>();
    const policyKey = keyOf(policy);
    for (const note of this.byPod.values()) {
      if (note.policy !== policyKey) continue;
      const key = `${note.reason} ${note.workload}`;
      const earlier = found.get(key) ?? { ...note, pods: 0 };
      found.set(key, { ...earlier, pods: earlier.pods + 1 });
    }
    return [...found.keys()]
      .sort()
      .flatMap((key) => found.get(key) ?? [])
      .map(({ reason, why, workload, pods }) => ({
        condition: 'Scheduled',
        reason,
        workload,
        message: `${workload}: ${plural(pods, 'pod')} ${STATES[reason]}: ${why}`,
      }));
  }
}
