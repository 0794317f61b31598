/**
 * All that is remembered of a policy's workloads: the pins that lately got no node, and why pods were let go without a
 * pin. It is copied to the policy's status, where every replica's webhook and the next leader read it.
 */
import { type FailedPin, forgottenAt, withFailure } from '../api/failed-pins.js';
import type { Unpinned } from '../api/policy-status.js';
import { timestamp } from '../kube/text.js';
import type { WorkQueue } from '../kube/work-queue.js';
import type { Context } from '../leader/context.js';
import { onAnyChange, writeQueue } from '../leader/queues.js';
import { StatusField } from '../leader/status-field.js';
import { nameIn, type PolicyRecord, RETRY_AFTER_SECONDS } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { keyOf, RESOURCES } from '../objects/resources.js';
import { type Reason, word } from '../reasons/reason.js';
import { bypassOf, isExpected, isInForce, MOST_UNPINNED, type Subject } from '../split/unpinned.js';
import type { PinRecord } from './view.js';

const SETTLE_MS = 500;
// Failures are stored late, since a reclaim causes hundreds while the API server is busiest. A time-out is stored
// sooner, or a new leader would repeat the wait.
const FAILURES_MS = 5000;
const WRITES_PER_SECOND = 20;
// Status must stay small. One that a new leader does not find costs its workload one more firm try.
const MOST_FAILED_PINS = 200;
// Long enough for an owner to replace the pods that were stuck.
const SHORTEST_BYPASS_MS = 30_000;

/** These concern one pod or one moment, and so are no reason to expect the same of a replacement. */
const PASSING: Reason['code'][] = ['VolumeOutside', 'EveryEntryFailed'];

export class Records {
  private readonly failedPins: StatusField<'failedPins'>;
  private readonly unpinned: StatusField<'unpinned'>;
  private readonly saves: WorkQueue;

  constructor(private readonly context: Context) {
    const { state, clock, signal } = context;
    this.failedPins = new StatusField<'failedPins'>(context, 'failedPins', (all) =>
      all.slice(-MOST_FAILED_PINS),
    );
    // A bypass has no effect unless it is stored.
    const rankOf = (one: Unpinned): number => (isInForce(one, clock.now()) ? Number(!one.bypassed) : 2);
    this.unpinned = new StatusField<'unpinned'>(context, 'unpinned', (all) =>
      all.length > MOST_UNPINNED
        ? all.toSorted((a, b) => rankOf(a) - rankOf(b)).slice(0, MOST_UNPINNED)
        : all,
    );
    this.saves = writeQueue(context, 'unpinned revisions', WRITES_PER_SECOND, (key) => this.save(key));
    state.pods.changes.add((pod, before, after) => {
      const subject =
        !pod.pin &&
        !pod.unbound?.toPin &&
        (!before || after?.life !== 'active') &&
        this.subjectOf(pod.owner?.uid);
      if (subject && !before && pod.isUnchanged) return this.noteUnchanged(subject, pod);
      if (!subject || this.unpinned.of(subject.policy).length === 0) return;
      const bypass = !before && bypassOf(subject, clock.now());
      if (bypass) this.announce(pod, bypass);
      this.saves.add(keyOf(subject.policy), SETTLE_MS);
    }, signal);
    state.workloads.changes.add((_, __, after) => after ?? this.tidyAll(), signal);
    onAnyChange(context, [state.resolver], () => this.tidyAll());
  }

  of(policy: PolicyRecord): PinRecord {
    return { failedPins: this.failedPins.of(policy), unpinned: this.unpinned.of(policy) };
  }

  /**
   * They count at once on the leader. Under a policy with `containers` every replica's webhook must know them too, so
   * this resolves once they are stored, or after half a second.
   */
  async noteFailures(policy: PolicyRecord, failed: readonly FailedPin[]): Promise<void> {
    const { clock, signal } = this.context;
    const all = failed.reduce(withFailure, this.failedPins.of(policy));
    this.failedPins.set(policy, all);
    const isCostly = failed.some(({ reason }) => reason === 'TimedOut');
    this.saves.add(keyOf(policy), isCostly ? SETTLE_MS : FAILURES_MS);
    if (!policy.compiled?.containers.length) return;
    // If this fails, the queue tries again.
    const saved = this.failedPins.save(policy, all).catch(() => undefined);
    await Promise.race([saved, clock.sleep(SETTLE_MS, signal)]);
  }

  noteLetGo(subject: Subject, pod: PodRecord, why: Reason): void {
    this.announce(pod, { reason: why.code, message: word(why) });
    const all = this.unpinned.of(subject.policy);
    if (!isExpected(all, subject.revision, why.code, this.context.clock.now())) this.put(subject, why, false);
  }

  /** Has every webhook leave the revision's new pods as they are, for a while. */
  bypass(subject: Subject, why: Reason): void {
    this.put(subject, why, true);
  }

  /** One unchanged pod does not prove that our changes are refused: another fault may just have ended. Two do. */
  private noteUnchanged(subject: Subject, pod: PodRecord): void {
    const why: Reason = { code: 'CreationRefused' };
    const isSecond = isExpected(
      this.unpinned.of(subject.policy),
      subject.revision,
      why.code,
      this.context.clock.now(),
    );
    this.noteLetGo(subject, pod, why);
    if (isSecond) this.bypass(subject, why);
  }

  private put(subject: Subject, why: Reason, bypassed: boolean): void {
    const { policy, revision } = subject;
    const now = this.context.clock.now();
    const all = this.unpinned.of(policy);
    if (bypassOf({ revision, policy: { ...policy, status: { ...policy.status, unpinned: all } } }, now))
      return;
    const retryMs = policy.rebalance?.retryAfterMs ?? RETRY_AFTER_SECONDS * 1000;
    // A second unchanged pod must find the record of the first.
    const mustLast = bypassed || why.code === 'CreationRefused';
    const record = {
      workload: nameIn(policy, revision.workload),
      revisionUID: revision.uid,
      reason: why.code,
      message: word(why),
      ...(!PASSING.includes(why.code) && { retryAt: timestamp(now + retryMs) }),
      ...(mustLast && { retryAt: timestamp(now + Math.max(retryMs, SHORTEST_BYPASS_MS)) }),
      ...(bypassed && { bypassed }),
    };
    this.unpinned.set(policy, [...all.filter(({ revisionUID }) => revisionUID !== revision.uid), record]);
    this.saves.add(keyOf(policy));
  }

  private announce(pod: PodRecord, { reason, message }: Pick<Unpinned, 'reason' | 'message'>): void {
    const event = {
      resource: RESOURCES.pods,
      object: pod,
      reason,
      message: `it has no pin, because ${message}`,
    };
    this.context.recorder.record({ ...event, type: 'Warning' });
  }

  private subjectOf(uid: string | undefined): Subject | undefined {
    const { workloads, resolver } = this.context.state;
    const revision = workloads.revision(uid);
    const policy = revision && resolver.policyFor(revision.workload);
    return policy && { policy, revision };
  }

  private tidyAll(): void {
    for (const policy of this.context.state.policies.values())
      if (Object.values(this.of(policy)).flat().length > 0) this.saves.add(keyOf(policy), SETTLE_MS);
  }

  /** A record stays while it is in force, and then for as long as it explains some pod. */
  private isNeeded(policy: PolicyRecord, record: Unpinned): boolean {
    const { state, clock } = this.context;
    if (this.subjectOf(record.revisionUID)?.policy.uid !== policy.uid) return false;
    const pods = [...state.podIndex.byOwner.get(record.revisionUID)];
    return isInForce(record, clock.now()) || pods.some(({ pin, unbound }) => !pin && !unbound?.toPin);
  }

  private async save(key: string): Promise<void> {
    const { state, clock } = this.context;
    const policy = state.policies.get(key);
    if (!policy) return;
    const needed = this.unpinned.of(policy).filter((one) => this.isNeeded(policy, one));
    for (const { retryAt = '' } of needed.filter((one) => isInForce(one, clock.now())))
      this.saves.add(key, Date.parse(retryAt) - clock.now());
    const failed = this.failedPins.of(policy).filter((one) => clock.now() < forgottenAt(one));
    for (const one of failed) this.saves.add(key, forgottenAt(one) - clock.now());
    await Promise.all([this.unpinned.save(policy, needed), this.failedPins.save(policy, failed)]);
  }
}
