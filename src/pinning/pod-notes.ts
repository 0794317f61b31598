/** Why pinning leaves a pod as it is. Each note is an Event on the pod, and a cause in its policy's status. */
import { isDeepStrictEqual } from 'node:util';
import type { Cause } from '../api/policy-status.js';
import type { Context } from '../leader/context.js';
import { nameIn, type PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { keyOf, RESOURCES } from '../objects/resources.js';
import { causeOf, type Reason, word } from '../reasons/reason.js';
import { Listeners } from '../state/listeners.js';

interface Note {
  code: 'PinRefused' | 'PodsGated' | 'ReplacementRefused';
  because: Reason;
  workload: string;
  policy: string | undefined;
}

export class PodNotes {
  readonly changes = new Listeners<[policy: string]>();
  private readonly byPod = new Map<string, Note>();

  constructor(private readonly context: Context) {
    context.state.pods.changes.add(({ uid, unbound, life }, before, after) => {
      const wasUngated = before?.unbound?.toPin && !unbound?.toPin;
      if (!after || !unbound || life !== 'active' || wasUngated) this.clear(uid);
    }, context.signal);
  }

  set(pod: PodRecord, code: Note['code'], because: Reason): void {
    const { state, recorder } = this.context;
    const message = word({ code, because });
    recorder.record({ resource: RESOURCES.pods, object: pod, type: 'Warning', reason: code, message });
    const workload = state.workloads.revision(pod.owner?.uid)?.workload;
    if (!workload) return;
    const policy = state.resolver.policyFor(workload);
    const note = {
      code,
      because,
      workload: nameIn(policy ?? workload, workload),
      policy: policy && keyOf(policy),
    };
    const before = this.byPod.get(pod.uid);
    if (isDeepStrictEqual(before, note)) return;
    this.byPod.set(pod.uid, note);
    for (const key of new Set([before?.policy, note.policy])) if (key) this.changes.notify(key);
  }

  clear(uid: string): void {
    const policy = this.byPod.get(uid)?.policy;
    this.byPod.delete(uid);
    if (policy) this.changes.notify(policy);
  }

  /** One for each workload and code, with the reason of its first pod. Then come the revisions that back off. */
  causesFor(policy: PolicyRecord): Cause[] {
    const found = new Map<string, Note & { pods: number }>();
    for (const note of this.byPod.values()) {
      if (note.policy !== keyOf(policy)) continue;
      const key = `${note.code} ${note.workload}`;
      const earlier = found.get(key) ?? { ...note, pods: 0 };
      found.set(key, { ...earlier, pods: earlier.pods + 1 });
    }
    const notes = [...found.keys()].sort().flatMap((key) => found.get(key) ?? []);
    const backOffs = policy.status.shortages.flatMap(({ workload, tried, retryAt }) => {
      const groups = [...new Set(tried.flatMap(({ nodeGroupNames }) => nodeGroupNames))];
      return retryAt
        ? causeOf('Scheduled', workload, { code: 'EveryPinTried', groups, until: Date.parse(retryAt) })
        : [];
    });
    return [...notes.map((note) => causeOf('Scheduled', note.workload, note)), ...backOffs];
  }
}
