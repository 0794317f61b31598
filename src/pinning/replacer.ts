/** Evicts the pods that a plan gives up, so that their owners replace them. They have never had a node. */
import { doubled } from '../kube/backoff.js';
import { isRefusal } from '../kube/errors.js';
import type { WorkQueue } from '../kube/work-queue.js';
import { type Context, recordOnWorkload } from '../leader/context.js';
import { evict, type Evictor, type Refusal, STALE } from '../leader/eviction.js';
import { podWriteQueue } from '../leader/queues.js';
import { type PodRecord, storedPodRecord } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import { word } from '../reasons/reason.js';
import { adapterFor } from '../workloads/kinds.js';
import type { Memory } from './memory.js';
import { untrackRequest } from './patches.js';
import type { Records } from './record.js';
import type { Replacing } from './view.js';

// These pods are not running, and each second's delay is a second of somebody's outage.
const EVICTIONS_PER_SECOND = 200;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 5 * 60_000;

/**
 * A Job counts an evicted pod as failed unless its finalizer is removed first. A pod that then stayed would run uncounted,
 * so the eviction is tried as a dry run before that.
 * `mayFail` says that the Job can afford the failure if admission keeps the finalizer on.
 */
export async function evictWaiting(
  evictor: Evictor,
  pod: PodRecord,
  mayFail = false,
): Promise<Refusal | undefined> {
  if (!adapterFor(pod.controller)?.runsToCompletion) return evict(evictor, pod, false);
  const refusal = await evict(evictor, pod, true);
  if (refusal) return refusal;
  const { version } = await evictor.client
    .json({ ...untrackRequest(pod), signal: evictor.signal })
    .then(storedPodRecord, (error: unknown) => {
      if (mayFail && isRefusal(error)) return pod;
      throw error;
    });
  return evict(evictor, { ...pod, version }, false);
}

export class Replacer {
  private readonly queue: WorkQueue;

  /** `onDone` hears of each pod whose eviction is over, whatever came of it. */
  constructor(
    private readonly context: Context,
    private readonly memory: Memory,
    private readonly records: Records,
    onDone: (pod: PodRecord) => void,
  ) {
    this.queue = podWriteQueue(context, 'replace', EVICTIONS_PER_SECOND, async (uid) => {
      const pod = context.state.pods.get(uid);
      const attempts = pod?.unbound && pod.life === 'active' ? memory.of(pod) : undefined;
      if (!pod || !attempts?.leaving) return;
      const refusal = pod.unbound?.nominatedNode ? STALE : await this.carryOut(pod, attempts.leaving);
      attempts.leaving = undefined;
      if (refusal && refusal !== STALE) {
        context.notes.onPod(pod, 'ReplacementRefused', refusal);
        attempts.evictAt =
          context.clock.monotonic() + doubled(FIRST_RETRY_MS, attempts.failures++, LONGEST_RETRY_MS);
      }
      onDone(pod);
    });
  }

  /** Returns how long it is until the pod can be replaced, if its last eviction was refused. */
  replace(pod: PodRecord, action: Replacing): number | undefined {
    const attempts = this.memory.of(pod);
    const waitMs = (attempts.evictAt ?? 0) - this.context.clock.monotonic();
    if (waitMs > 0) return waitMs;
    attempts.leaving = action;
    return void this.queue.add(pod.uid);
  }

  private async carryOut(pod: PodRecord, { why, failed }: Replacing): Promise<Refusal | undefined> {
    const { context } = this;
    const { state, log, metrics } = context;
    const workload = state.workloads.revision(pod.owner?.uid)?.workload;
    const policy = workload && state.resolver.policyFor(workload);
    if (policy && failed) await this.records.noteFailures(policy, failed);
    const { retriesLeft = 0 } = state.workloads.get(pod.controller?.uid) ?? {};
    const waiting = state.podIndex.unbound.get(pod.owner?.uid ?? '').size;
    const refusal = await evictWaiting(context, pod, waiting <= retriesLeft);
    if (refusal) return refusal;
    log.info({ policy: policy && keyOf(policy), pod: keyOf(pod), why: word(why) }, 'replaced');
    const message = `evicted pod ${pod.name}, which had no node: ${word(why)}`;
    if (workload) recordOnWorkload(context, workload, 'Normal', 'Replaced', message);
    if (policy) metrics.replacements.inc({ policy: keyOf(policy) });
    return undefined;
  }
}
