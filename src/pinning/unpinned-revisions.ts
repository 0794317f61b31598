/** The leader's record of why pods were let go without a pin. Every replica's webhook reads it from the policy's status. */
import type { Unpinned } from '../api/policy-status.js';
import { timestamp } from '../kube/text.js';
import type { WorkQueue } from '../kube/work-queue.js';
import type { Context } from '../leader/context.js';
import { onCurrent, writeQueue } from '../leader/queues.js';
import { StatusField } from '../leader/status-field.js';
import { nameIn, type PolicyRecord, RETRY_AFTER_SECONDS } from '../objects/custom-resources.js';
import type { OwnerRecord } from '../objects/owner.js';
import type { PodRecord } from '../objects/pod.js';
import { keyOf, RESOURCES } from '../objects/resources.js';
import { type Reason, word } from '../reasons/reason.js';
import { bypassOf, isInForce, MOST_UNPINNED, type Subject } from '../split/unpinned.js';

const SETTLE_MS = 500;
const WRITES_PER_SECOND = 20;
// Long enough for an owner to replace the pods that were stuck.
const SHORTEST_BYPASS_MS = 30_000;

/** These concern one pod or one moment, and so are no reason to expect the same of a replacement. */
const PASSING: Reason['code'][] = ['VolumeOutside', 'EveryEntryFailed'];

/** The fields that the webhook adds, as a refusal to create the pod would name them. */
const INJECTED = {
  NodeAffinity: /scheduling.?gate|kube-apportion\/placement|nodeAffinityPolicy/i,
  SchedulerName: /toleration|scheduler.?name/i,
};

/** As a LimitRange, or a pod's own resources, refuse an entry's. A quota may be used up whatever those are. */
const WRONG_SIZE = /usage per (Container|Pod)|limit to request ratio|spec\.\S*resources/;

export class UnpinnedRevisions {
  private readonly field: StatusField<'unpinned'>;
  private readonly saves: WorkQueue;

  constructor(private readonly context: Context) {
    const { state, clock, signal } = context;
    // A bypass has no effect unless it is stored.
    const rankOf = (one: Unpinned): number => (isInForce(one, clock.now()) ? Number(!one.bypassed) : 2);
    this.field = new StatusField<'unpinned'>(context, 'unpinned', (all) =>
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
      if (!subject || this.field.of(subject.policy).length === 0) return;
      const bypass = !before && bypassOf(subject, clock.now());
      if (bypass) this.announce(pod, bypass);
      this.saves.add(keyOf(subject.policy), SETTLE_MS);
    }, signal);
    state.workloads.changes.add(
      (owner, _, after) => (after ? this.noteRefusedCreation(owner) : this.tidyAll()),
      signal,
    );
    state.resolver.changes.add(() => this.tidyAll(), signal);
    onCurrent(context, () => {
      this.tidyAll();
      for (const owner of state.workloads.owners()) this.noteRefusedCreation(owner);
    });
  }

  /** Whether the revision's pods were lately let go for this reason. */
  isExpected({ policy, revision }: Subject, code: Reason['code']): boolean {
    const known = this.field.of(policy).find(({ revisionUID }) => revisionUID === revision.uid);
    return known?.reason === code && isInForce(known, this.context.clock.now());
  }

  noteLetGo(subject: Subject, pod: PodRecord, why: Reason): void {
    this.announce(pod, { reason: why.code, message: word(why) });
    if (!this.isExpected(subject, why.code)) this.put(subject, why, false);
  }

  /** Has every webhook leave the revision's new pods as they are, for a while. */
  bypass(subject: Subject, why: Reason): void {
    this.put(subject, why, true);
  }

  private put(subject: Subject, why: Reason, bypassed: boolean): void {
    const { policy, revision } = subject;
    const now = this.context.clock.now();
    const all = this.field.of(policy);
    if (bypassOf({ revision, policy: { ...policy, status: { ...policy.status, unpinned: all } } }, now))
      return;
    const retryMs = policy.rebalance?.retryAfterMs ?? RETRY_AFTER_SECONDS * 1000;
    const record = {
      workload: nameIn(policy, revision.workload),
      revisionUID: revision.uid,
      reason: why.code,
      message: word(why),
      ...(!PASSING.includes(why.code) && { retryAt: timestamp(now + retryMs) }),
      ...(bypassed && { bypassed, retryAt: timestamp(now + Math.max(retryMs, SHORTEST_BYPASS_MS)) }),
    };
    this.field.set(policy, [...all.filter(({ revisionUID }) => revisionUID !== revision.uid), record]);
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

  private noteRefusedCreation({ uid, replicaFailure: message }: OwnerRecord): void {
    const subject = message && this.subjectOf(uid);
    if (!subject) return;
    const { inject, compiled } = subject.policy;
    if (
      (inject && INJECTED[inject].test(message)) ||
      (compiled?.containers.length && WRONG_SIZE.test(message))
    )
      this.bypass(subject, { code: 'CreationRefused', because: { code: 'Quoted', message } });
  }

  private subjectOf(uid: string | undefined): Subject | undefined {
    const { workloads, resolver } = this.context.state;
    const revision = workloads.revision(uid);
    const policy = revision && resolver.policyFor(revision.workload);
    return policy && { policy, revision };
  }

  private tidyAll(): void {
    for (const policy of this.context.state.policies.values())
      if (this.field.of(policy).length > 0) this.saves.add(keyOf(policy), SETTLE_MS);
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
    const needed = this.field.of(policy).filter((one) => this.isNeeded(policy, one));
    for (const { retryAt = '' } of needed.filter((one) => isInForce(one, clock.now())))
      this.saves.add(key, Date.parse(retryAt) - clock.now());
    await this.field.save(policy, needed);
  }
}
