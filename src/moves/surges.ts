/** Starts surges, and takes the step that each one's phase asks for. All that a later leader needs is on the pods. */
import type { MovePhase, Surge } from '../api/move.js';
import type { MoveStatus } from '../api/policy-status.js';
import { hasStatus, messageOf } from '../kube/errors.js';
import { timestamp } from '../kube/text.js';
import type { Context, Note } from '../leader/context.js';
import { evict, type Refusal, STALE } from '../leader/eviction.js';
import { nameIn, type PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import type { Distribution } from '../split/distribution.js';
import { newestAmong } from '../split/released-pods.js';
import { moveEvent } from '../status/policy-events.js';
import { announceEnd, announceEviction } from './announce.js';
import type { BatchStore } from './batches.js';
import { isWorkloadAsKnown } from './last-look.js';
import type { Releasable } from './method.js';
import { describeMove, moveOfSurge, MOVING } from './move-status.js';
import type { SurgeMove } from './plan.js';
import type { Probes } from './probes.js';
import { markReplacements, release, takeBack } from './release.js';
import type { Retries } from './retries.js';
import { reviewSurge, type SurgeReview } from './review.js';
import { backOffAfter } from './surge-back-off.js';

export interface SurgeParts {
  batches: BatchStore;
  probes: Probes;
  retries: Retries;
  checkAt: (time: number) => void;
}

/** A released pod. */
export interface OpenSurge {
  pod: PodRecord;
  surge: Surge;
  /** Its replacement has a node. */
  isPlaced: boolean;
}

const isReleased = (pod: PodRecord | undefined): boolean =>
  pod?.life === 'active' && pod.release !== undefined;

export class Surges {
  /** Releases that the watch has not shown yet, by the pod's UID. */
  private readonly starting = new Map<string, OpenSurge>();
  /** Pods that we have evicted or put back, which the watch still shows as released. */
  private readonly ended = new Set<string>();
  /** The phase at the last review, by the pod's UID. */
  private readonly phases = new Map<string, MovePhase>();

  constructor(
    private readonly context: Context,
    private readonly parts: SurgeParts,
  ) {
    context.state.pods.changes.add(({ uid }, before, after) => {
      this.starting.delete(uid);
      if (!before || !isReleased(before) || isReleased(after)) return;
      this.phases.delete(uid);
      if (!this.ended.delete(uid)) this.noteLoss(before, after);
    }, context.signal);
  }

  open(): OpenSurge[] {
    return [
      ...this.starting.values(),
      ...this.context.state.podIndex.released.all().flatMap((pod) => {
        const surge = pod.release?.surge;
        const phase = this.phases.get(pod.uid);
        return surge ? [{ pod, surge, isPlaced: phase === 'Starting' || phase === 'Evicting' }] : [];
      }),
    ];
  }

  /** Returns the refusal if no pod was released. */
  async start(
    policy: PolicyRecord,
    { revision, bound, misplaced }: Distribution,
    { deployment, templateHash }: Releasable,
    moves: readonly SurgeMove[],
  ): Promise<Refusal | undefined> {
    const { context } = this;
    const common = {
      replicaSet: { name: revision.owner.name, uid: revision.uid },
      deploymentUID: deployment.uid,
      policy: { name: policy.name, uid: policy.uid, generation: policy.generation },
      replicas: revision.replicas,
      startedAt: timestamp(context.clock.now()),
      misplaced,
      batchSize: moves.length,
      newestPod: newestAmong(bound),
    };
    for (const [index, { pod, target }] of moves.entries()) {
      const { nodeGroupNames, node } = target;
      const surge = { ...common, podUID: pod.uid, nodeGroupNames: [...nodeGroupNames], node: node?.name };
      let refusal = await evict(context, pod, true);
      // A budget that has no pod to spare will have one when the replacement is available.
      if (!refusal || refusal.budget?.isMet)
        refusal = await this.release(pod, templateHash, deployment.name, surge);
      if (refusal) return index === 0 ? refusal : undefined;
      const why = 'it is released from its ReplicaSet, and serves until its replacement is available';
      this.announcePhase(
        policy,
        pod,
        moveOfSurge(pod.name, surge, { policy, revision, phase: 'Creating', why }),
      );
    }
    return undefined;
  }

  /** Returns what each surge is doing or waiting for, by its workload's UID. */
  async advance(mayAct: () => boolean): Promise<Map<string, Note>> {
    const { state, clock } = this.context;
    const notes = new Map<string, Note>();
    for (const key of [...state.podIndex.released.keys()]) {
      const pods = [...state.podIndex.released.get(key)].filter(({ uid }) => !this.ended.has(uid));
      if (pods.length === 0 || !mayAct()) continue;
      const review = reviewSurge(state, pods, clock.now());
      const moves = review.pods.map((pod) => {
        const move = moveOfSurge(pod.name, pod.release?.surge, review);
        this.announcePhase(review.policy, pod, move);
        return move;
      });
      const refusal = await this.step(key, review);
      if (review.revision)
        notes.set(
          review.revision.workload.uid,
          refusal ?? { reason: MOVING, message: moves.map(describeMove).join('; ') },
        );
    }
    return notes;
  }

  private noteLoss(pod: PodRecord, after: PodRecord | undefined): void {
    const { context } = this;
    const surge = pod.release?.surge;
    const policy = surge && context.state.policies.referredTo(pod.namespace, surge.policy);
    const why = after?.life === 'active' ? 'somebody else put it back' : 'it ended before it was evicted';
    announceEnd(context, policy, [pod.name], { outcome: 'cancelled', why });
    if (after) return;
    // A pod that fails leaves our watch, but stays in the cluster.
    takeBack(context, pod).catch((error: unknown) =>
      context.log.warn({ pod: keyOf(pod), error: messageOf(error) }, 'a finished pod was not put back'),
    );
  }

  private announcePhase(policy: PolicyRecord | undefined, { uid }: PodRecord, move: MoveStatus): void {
    const { recorder, clock } = this.context;
    if (policy && this.phases.get(uid) !== move.phase) recorder.record(moveEvent(policy, move, clock.now()));
    this.phases.set(uid, move.phase);
  }

  private async release(
    pod: PodRecord,
    templateHash: string,
    deployment: string,
    surge: Surge,
  ): Promise<Refusal | undefined> {
    const { context } = this;
    this.starting.set(pod.uid, { pod, surge, isPlaced: false });
    try {
      await release(context, pod, templateHash, deployment, surge);
    } catch (error) {
      this.starting.delete(pod.uid);
      if (hasStatus(error, 404, 409)) return STALE;
      throw error;
    }
    context.log.info({ pod: keyOf(pod), to: surge.nodeGroupNames, node: surge.node }, 'released');
    return undefined;
  }

  private async step(key: string, review: SurgeReview): Promise<Refusal | undefined> {
    const { retries, checkAt } = this.parts;
    const { phase, pods, deadline = Infinity } = review;
    const attempt = (
      reason: string,
      step: () => Promise<Refusal | undefined>,
    ): Promise<Refusal | undefined> =>
      retries.attempt(
        {
          key: `${reason} ${key}`,
          namespace: pods[0]?.namespace ?? '',
          isOpen: (one) => one.allowsEviction,
          reason,
        },
        step,
      );
    if (phase === 'Undoing') return attempt('UndoRefused', () => this.undo(review));
    if (phase !== 'Evicting') return void checkAt(review.checkAt ?? deadline);

    const refusal = await attempt('EvictionRefused', () => this.finish(review));
    if (!refusal || refusal === STALE) return refusal;
    if (this.context.clock.now() >= deadline) {
      const why = `it could not be evicted: ${refusal.message}`;
      return attempt('UndoRefused', () => this.undo({ ...review, why, failed: 'workload' }));
    }
    checkAt(deadline);
    return refusal;
  }

  /** The watch may show a pod's end before the request for it is answered. */
  private async end({ uid }: PodRecord, how: () => Promise<Refusal | void>): Promise<Refusal | undefined> {
    if (this.ended.has(uid) || !isReleased(this.context.state.pods.get(uid))) return STALE;
    this.ended.add(uid);
    const refusal = await how().catch((error: unknown) => {
      this.ended.delete(uid);
      throw error;
    });
    if (refusal) this.ended.delete(uid);
    return refusal ?? undefined;
  }

  private async finish({ pods, policy, revision }: SurgeReview): Promise<Refusal | undefined> {
    const { context } = this;
    const { state, clock } = context;
    const { batches, probes } = this.parts;
    if (!policy || !revision) return STALE;
    for (const pod of pods) {
      const isDue =
        (await isWorkloadAsKnown(context, policy, revision, 0)) &&
        state.sync === 'current' &&
        reviewSurge(state, pods, clock.now()).phase === 'Evicting';
      const refusal = isDue ? await this.end(pod, () => evict(context, pod, false)) : STALE;
      if (refusal) return refusal;
      const groups = pod.release?.surge?.nodeGroupNames ?? [];
      announceEviction(context, policy, pod, `its replacement in ${groups.join('+')} is available`);
      announceEnd(context, policy, [pod.name], { outcome: 'succeeded' });
      await probes.succeeded(groups, revision.workload);
    }
    const last = batches.find(policy, nameIn(policy, revision.workload));
    if (last) await batches.putOrWarn(policy, { ...last, failures: 0 });
    return undefined;
  }

  private async undo(review: SurgeReview): Promise<Refusal | undefined> {
    const { context } = this;
    const { pods, surge, policy, revision, why, failed } = review;
    // The back-off comes first, so that a crash cannot make us forget the failure.
    await backOffAfter(review, this.parts, context.clock.now());
    if (revision) await markReplacements(context, pods, context.state.podIndex.byOwner.get(revision.uid));
    for (const pod of pods) {
      // Nothing would ever delete a pod that may be given no owner, and whose ReplicaSet is gone.
      const isStranded = surge && !revision && !pod.release?.owned;
      const refusal = await this.end(pod, () =>
        isStranded ? evict(context, pod, false) : takeBack(context, pod),
      );
      if (refusal) return refusal;
      announceEnd(context, policy, [pod.name], { outcome: failed ? 'failed' : 'cancelled', why });
    }
    return undefined;
  }
}
