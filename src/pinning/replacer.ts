/** Evicts pinned pods that have never had a node and need another pin, so that their owners replace them. */
import { setImmediate as yieldToRequests } from 'node:timers/promises';
import type { TriedPins } from '../api/policy-status.js';
import { wallTimeOf } from '../kube/clock.js';
import { ApiError } from '../kube/errors.js';
import { compareText } from '../kube/text.js';
import { WorkQueue } from '../kube/work-queue.js';
import { type Context, recordOnWorkload } from '../leader/context.js';
import { evict, STALE } from '../leader/eviction.js';
import { onAnyChange, writeQueue } from '../leader/queues.js';
import type { StatusField } from '../leader/status-field.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import { type Reason, word } from '../reasons/reason.js';
import type { Demand } from '../shortages/demand.js';
import type { Supply } from '../shortages/supply.js';
import { PinChooser } from './chooser.js';
import { isRefusedPin, type PinReview, reviewPins, type ReviewQuery } from './review.js';

const SETTLE_MS = 500;
// Room may appear where there was a shortage, and back-offs end.
const RECHECK_MS = 5000;
// Until its replacement is pinned an evicted pod counts nowhere, and a review would promise its next seat again.
const REPLACEMENT_MS = 1000;
// These pods are not running, and each second's delay is a second of somebody's outage.
export const EVICTIONS_PER_SECOND = 200;

interface Wanted {
  pod: PodRecord;
  policy: PolicyRecord | undefined;
  why: Reason;
}

export function announceReplaced(
  context: Context,
  policy: PolicyRecord | undefined,
  pod: PodRecord,
  reason: Reason,
): void {
  const why = word(reason);
  context.log.info({ policy: policy && keyOf(policy), pod: keyOf(pod), why }, 'replaced');
  const workload = context.state.workloads.revision(pod.owner?.uid)?.workload;
  if (workload)
    recordOnWorkload(
      context,
      workload,
      'Normal',
      'Replaced',
      `evicted pod ${pod.name}, which had no node: ${why}`,
    );
  if (policy) context.metrics.replacements.inc({ policy: keyOf(policy) });
}

export class Replacer {
  /** When the scheduler first refused each pod, on the monotonic clock, which its status does not tell if it had a gate. */
  private readonly refusals = new Map<string, number>();
  private wanted = new Map<string, Wanted>();
  /** By revision: no review before this time, on the monotonic clock. */
  private readonly replacing = new Map<string, number>();
  private readonly passes: WorkQueue;
  private readonly evictions: WorkQueue;

  constructor(
    private readonly context: Context,
    private readonly tried: StatusField<'shortages'>,
    private readonly supply: Supply,
  ) {
    const { state, clock, signal } = context;
    this.passes = new WorkQueue(context, { name: 'review pins', perSecond: 2, concurrency: 1 }, () =>
      this.pass(),
    );
    this.evictions = writeQueue(context, 'replace', EVICTIONS_PER_SECOND, (uid) => this.replace(uid));
    const check = (): void => this.passes.add('', SETTLE_MS);
    state.pods.changes.add((pod, before, after) => {
      if (!after?.unbound) this.refusals.delete(pod.uid);
      else if (
        before &&
        before.unbound?.refusal === undefined &&
        isRefusedPin(after) &&
        !this.refusals.has(pod.uid)
      )
        this.refusals.set(pod.uid, clock.monotonic());
      if (pod.release || isRefusedPin(pod) || (before && isRefusedPin(before))) check();
    }, signal);
    const { resolver, groups, membership, workloads, claims, volumes } = state;
    onAnyChange(
      context,
      [resolver, groups, membership, workloads, claims, volumes, supply.shortages, supply.events],
      check,
    );
  }

  private async pass(): Promise<void> {
    const { state, clock, signal } = this.context;
    const { shortages, prober } = this.supply;
    const known = new Map<string, TriedPins>();
    /** By the policy's UID. */
    const toSave = new Map<string, { policy: PolicyRecord; tried: TriedPins[] }>();
    for (const policy of state.policies.values()) {
      for (const tried of this.tried.of(policy)) known.set(tried.revisionUID, tried);
      toSave.set(policy.uid, { policy, tried: [] });
    }
    const refused = state.podIndex.unbound.all().filter(isRefusedPin);
    const revisions = new Set([...known.keys(), ...refused.flatMap(({ owner }) => owner?.uid ?? [])]);

    for (const [uid, until] of this.replacing) if (until <= clock.monotonic()) this.replacing.delete(uid);
    const chooser = new PinChooser(state, shortages);
    const refusedSince = ({ uid, unbound }: PodRecord): number => {
      const start = wallTimeOf(clock, 0);
      const seen =
        this.refusals.get(uid) ?? Math.min((unbound?.refusedSince ?? 0) - start, clock.monotonic());
      this.refusals.set(uid, seen);
      return start + seen;
    };
    const wanted = new Map<string, Wanted>();
    const allDemands: Demand[][] = [];
    for (const uid of [...revisions].sort(compareText)) {
      await yieldToRequests();
      if (state.sync !== 'current' || signal.aborted) return;
      const revision = state.workloads.revision(uid);
      if (!revision) continue;
      const now = clock.now();
      const query = { revision, tried: known.get(uid), refusedSince, now };
      const { evictions, tried, failedWaits, demands, checkAt } =
        this.standingReview(query) ?? reviewPins(state, chooser, query);
      const policy = state.resolver.policyFor(revision.workload);
      if (policy && tried) toSave.get(policy.uid)?.tried.push(tried);
      for (const wait of failedWaits) shortages.report(wait);
      allDemands.push(demands);
      for (const [pod, why] of evictions) wanted.set(pod.uid, { pod, policy, why });
      this.passes.add('', Math.min(checkAt - now, RECHECK_MS));
    }

    prober.demand('pins', allDemands.flat());
    // Stored before the evictions, so that the next leader does not send the replacements to the same place.
    for (const { policy, tried } of toSave.values()) {
      if (!(await this.tried.trySave(policy, tried))) this.passes.add('', RECHECK_MS);
    }
    for (const uid of this.wanted.keys()) if (!wanted.has(uid)) this.context.notes.clear(uid, 'Scheduled');
    this.wanted = wanted;
    for (const uid of wanted.keys()) this.evictions.add(uid);
  }

  /** The revision's last review, while its evictions are being replaced. */
  private standingReview({ revision, tried, now }: ReviewQuery): PinReview | undefined {
    const until = this.replacing.get(revision.uid);
    if (until === undefined) return undefined;
    const checkAt = now + until - this.context.clock.monotonic();
    const pods = [...this.context.state.podIndex.unbound.get(revision.uid)];
    const left = pods.flatMap(({ uid }) => this.wanted.get(uid) ?? []);
    const evictions = new Map(left.map(({ pod, why }) => [pod, why]));
    return { evictions, tried, failedWaits: [], demands: [], checkAt };
  }

  private async replace(uid: string): Promise<void> {
    const { context } = this;
    const wanted = this.wanted.get(uid);
    if (!wanted || context.state.pods.get(uid) !== wanted.pod) return;
    const { pod, policy } = wanted;
    const revision = pod.owner?.uid ?? '';
    this.replacing.set(revision, context.clock.monotonic() + REPLACEMENT_MS);
    const refusal = await evict(context, pod, false);
    if (refusal === STALE) return;
    if (refusal) {
      this.replacing.delete(revision);
      if (context.state.pods.get(uid)?.unbound) context.notes.onPod(pod, 'ReplacementRefused', refusal);
      // As for any write that is forbidden, the queue backs off for up to minutes.
      throw new ApiError(403, word(refusal));
    }
    announceReplaced(context, policy, pod, wanted.why);
  }
}
