/**
 * Replaces the pods that cannot run because of what we made of them, and that we cannot mend. They have never run.
 * Each is evicted only once the webhook will leave its replacement alone, so there is no loop.
 */
import { ApiError } from '../kube/errors.js';
import type { WorkQueue } from '../kube/work-queue.js';
import type { Context } from '../leader/context.js';
import { evict, type Refusal, STALE } from '../leader/eviction.js';
import { onCurrent, writeQueue } from '../leader/queues.js';
import { write } from '../leader/writes.js';
import type { PodRecord } from '../objects/pod.js';
import { type Reason, word } from '../reasons/reason.js';
import { policyOf } from '../split/governed.js';
import { bypassOf, mustHold } from '../split/unpinned.js';
import { adapterFor } from '../workloads/kinds.js';
import { untrackRequest } from './patches.js';
import { announceReplaced, EVICTIONS_PER_SECOND } from './replacer.js';
import { isWidened } from './spread.js';
import type { UnpinnedRevisions } from './unpinned-revisions.js';

// Time for a bypass to be stored, and to reach the other replicas.
const BYPASS_MS = 1000;

export class StuckPods {
  /** By UID. */
  private readonly suspects = new Map<string, Reason>();
  private readonly queue: WorkQueue;

  constructor(
    private readonly context: Context,
    private readonly unpinned: UnpinnedRevisions,
  ) {
    this.queue = writeQueue(context, 'stuck pods', EVICTIONS_PER_SECOND, (uid) => this.replace(uid));
    const { state, signal } = context;
    const check = ({ uid, spread, unbound }: PodRecord): void => {
      if (this.suspects.has(uid) || (spread?.honorsAffinity === false && unbound?.refusal !== undefined))
        this.queue.add(uid);
    };
    state.pods.changes.add((pod, before, after) => {
      const wasUngated = before?.unbound?.toPin && !after?.unbound?.toPin;
      if (!after?.unbound || after.life !== 'active' || wasUngated) this.suspects.delete(pod.uid);
      else check(pod);
    }, signal);
    onCurrent(context, () => state.podIndex.unbound.all().forEach(check));
  }

  /** The pod is stuck if it keeps our gate, or as soon as the scheduler refuses it. */
  suspect({ uid }: PodRecord, why: Reason): void {
    if (!this.context.state.pods.get(uid)?.unbound) return;
    this.suspects.set(uid, why);
    this.queue.add(uid);
  }

  private async replace(uid: string): Promise<void> {
    const { context } = this;
    const { state, clock, notes } = context;
    const pod = state.pods.get(uid);
    const revision = state.workloads.revision(pod?.owner?.uid);
    if (pod?.life !== 'active' || !revision || revision.owner.template.gated) return;
    if (!pod.unbound?.toPin && pod.unbound?.refusal === undefined) return;
    const governed = policyOf(state, { pod, attempt: false });
    const isWide = governed.kind === 'managed' && governed.placing === 'Pinned' && isWidened(governed, pod);
    const why: Reason | undefined =
      this.suspects.get(uid) ?? (isWide ? { code: 'SpreadWidened' } : undefined);
    if (!why || governed.kind === 'held' || (governed.kind === 'managed' && mustHold(governed, pod))) return;
    if (governed.kind === 'managed' && governed.placing === 'Pinned' && !bypassOf(governed, clock.now())) {
      this.unpinned.bypass(governed, why);
      return this.queue.add(uid, BYPASS_MS);
    }

    // Nothing may replace a pod whose controller is not one of ours.
    const adapter = adapterFor(pod.controller);
    if (!adapter) return;
    const refusal = await (adapter.runsToCompletion ? this.evictUncounted(pod) : evict(context, pod, false));
    if (refusal === STALE) return;
    if (!refusal) return announceReplaced(context, state.resolver.policyFor(revision.workload), pod, why);
    notes.onPod(pod, 'ReplacementRefused', refusal);
    throw new ApiError(403, word(refusal));
  }

  /** A Job counts an evicted pod as a failure unless its finalizer goes first. Without that, a pod that stayed would run uncounted. */
  private async evictUncounted(pod: PodRecord): Promise<Refusal | undefined> {
    const { context } = this;
    const refusal = await evict(context, pod, true);
    return refusal ?? evict(context, await write(context, context.state.pods, untrackRequest(pod)), false);
  }
}
