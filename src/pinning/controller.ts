/**
 * Carries out each revision's plan. Event handlers only enqueue its key. Pod events come in order, so by the time a pod
 * is seen, so is the end of the pod that it replaces.
 */
import { isDeepStrictEqual } from 'node:util';
import { WorkQueue } from '../kube/work-queue.js';
import type { Context } from '../leader/context.js';
import { type PodRecord, revisionUidOf } from '../objects/pod.js';
import { RESOURCES } from '../objects/resources.js';
import { type Reason, word } from '../reasons/reason.js';
import type { Supply } from '../shortages/supply.js';
import { GateLifter } from './gate-lifter.js';
import { Memory } from './memory.js';
import { isRefusedPin, planNewPods, planRefusedPods } from './plan.js';
import { Records } from './record.js';
import { Replacer } from './replacer.js';
import { Seating } from './reserve.js';
import { Room, ROOM_MS } from './room.js';
import type { Action, Pinning, PodAction, View } from './view.js';

// Revisions and namespaces take turns, so that neither a burst nor a slow admission webhook holds up other workloads.
const PODS_IN_A_TURN = 16;
const WORKERS = 32;
const SETTLE_MS = 100;
// Time for an owner to replace an evicted pod, and for a bypass to reach the other replicas.
const REPLACEMENT_MS = 1000;

export class PinController {
  private readonly queue: WorkQueue;
  /** Its two keys stand for the revisions that wait for room, and for all that have a pod without a node. */
  private readonly wakeUps: WorkQueue;
  private readonly memory: Memory;
  private readonly records: Records;
  private readonly lifter: GateLifter;
  private readonly replacer: Replacer;
  private readonly awaitingRoom = new Set<string>();
  private room: Room | undefined;

  constructor(
    private readonly context: Context,
    private readonly supply: Supply,
  ) {
    const { state } = context;
    this.memory = new Memory(context);
    this.records = new Records(context);
    this.lifter = new GateLifter(context, this.memory, this.records);
    this.replacer = new Replacer(context, this.memory, this.records, (pod) => this.afterEviction(pod));
    const namespaceOf = (key: string): string | undefined => {
      const [pod] = state.podIndex.unbound.get(key);
      return pod?.namespace;
    };
    const options = { name: 'pin', perSecond: Infinity, concurrency: WORKERS };
    this.queue = new WorkQueue(context, { ...options, namespaceOf }, (key) => this.reconcile(key));
    this.wakeUps = new WorkQueue(context, { ...options, name: 'review pins' }, (which) => {
      this.room = undefined;
      for (const key of which === 'room' ? this.awaitingRoom : state.podIndex.unbound.keys())
        this.queue.add(key);
    });
    this.listen();
    this.wakeUps.add('all');
  }

  private listen(): void {
    const { state, signal } = this.context;
    const { shortages, events, placeholders } = this.supply;
    const check = (key = '', delayMs = SETTLE_MS): void => {
      if (state.podIndex.unbound.get(key).size > 0) this.queue.add(key, delayMs);
    };
    const checkAll = (): void => this.wakeUps.add('all', ROOM_MS);
    const checkRoom = (): void => void (this.awaitingRoom.size > 0 && this.wakeUps.add('room', ROOM_MS));
    const afterEdit = (): void => {
      this.room = undefined;
      this.memory.endBackOffs();
      this.wakeUps.add('all');
    };

    state.pods.changes.add((pod, before, after) => {
      const hasEnded = after?.life !== 'active';
      if (pod.unbound?.toPin && !hasEnded) return check(pod.owner?.uid, 0);
      if (before?.unbound?.toPin) placeholders.request(pod.uid, pod.namespace, []);
      const hasStoppedWaiting = before?.unbound && !after?.unbound;
      if (hasEnded || hasStoppedWaiting) checkRoom();
      const wasOpen = hasStoppedWaiting && before.unbound?.fallback;
      if (hasEnded || wasOpen || pod.release || isRefusedPin(pod)) check(revisionUidOf(pod));
    }, signal);
    state.workloads.changes.add((changed, before) => {
      for (const { uid } of state.workloads.revisionsOf(changed)) check(uid, before ? SETTLE_MS : 0);
    }, signal);
    state.nodes.changes.add(() => {
      this.room = undefined;
      checkRoom();
    }, signal);
    state.groups.changes.add(
      (_, before, after) => isDeepStrictEqual(before?.spec, after?.spec) || afterEdit(),
      signal,
    );
    state.resolver.changes.add(afterEdit, signal);
    state.policies.changes.add((_, before) => {
      for (const { sentBack, revisionUID } of before?.status.rounds ?? []) if (sentBack) check(revisionUID);
    }, signal);
    placeholders.changes.add(({ requester }) => check(state.pods.get(requester)?.owner?.uid), signal);
    events.changes.add(({ owner }) => check(owner?.uid), signal);
    for (const { changes } of [state.claims, state.volumes, state.membership, shortages])
      changes.add(checkAll, signal);
    state.syncChanges.add(checkAll, signal);
  }

  private view(): View {
    const { context, memory, records } = this;
    const { state } = context;
    const now = context.clock.now();
    if (!this.room?.isFreshAt(now)) this.room = new Room(state, now);
    return {
      state,
      room: this.room,
      outlook: this.supply.shortages,
      placeholders: this.supply.placeholders,
      now,
      recordOf: (policy) => records.of(policy),
      progressOf: (pod) => memory.progressOf(pod),
      isMisproposed: (revision) => memory.isMisproposed(revision),
    };
  }

  private async reconcile(key: string): Promise<void> {
    const view = this.view();
    const seating = new Seating(this.context);
    const writes: Promise<void>[] = [];
    const restMs = this.memory.restMsOf(key);
    if (restMs <= 0) this.awaitingRoom.delete(key);
    for (const action of planNewPods(view, key)) {
      const write = this.carryOut(key, action, seating);
      if (write && writes.push(write) === PODS_IN_A_TURN) break;
    }
    if (restMs > 0) this.queue.add(key, restMs);
    for (const action of restMs > 0 ? [] : planRefusedPods(view, key)) {
      void this.carryOut(key, action, seating);
      // A plan reads all of the revision's refused pods. The pause lets a burst of them share one plan.
      this.memory.rest(key, SETTLE_MS);
    }
    // A failure of the API server, unlike the refusal of one pod, makes the whole revision back off.
    for (const result of await Promise.allSettled(writes))
      if (result.status === 'rejected') throw result.reason;
    if (writes.length > 0) this.queue.add(key);
  }

  /** Returns the patch that it has sent, if any. */
  private carryOut(key: string, action: Action, seating: Seating): Promise<void> | undefined {
    const { state, notes } = this.context;
    const lookAgain = (ms = Infinity): undefined => void (ms < Infinity && this.queue.add(key, ms));
    if (action.kind === 'bypass') {
      this.records.bypass(action.subject, action.why);
      return state.podIndex.unbound.get(key).size > 0 ? lookAgain(REPLACEMENT_MS) : undefined;
    }
    const { pod, failedWait } = action;
    if (failedWait) this.supply.shortages.report(pod, failedWait);
    if (action.kind === 'pin') return this.pin(action, seating);
    const { pinning, demand } = (action.kind === 'wait' && action.asks) || {};
    this.supply.placeholders.request(pod.uid, pod.namespace, demand ? [demand] : []);
    if (action.kind === 'replace') {
      if (action.isMisproposed) this.memory.noteProposal(key, false);
      const backOffMs = this.replacer.replace(pod, action);
      return lookAgain(backOffMs && action.isMisproposed ? REPLACEMENT_MS : backOffMs);
    }
    if (pinning) seating.hold(pinning);
    else if (action.why) state.reservations.release(pod.uid);
    if (action.kind === 'ungate') return this.lifter.ungate(pod, action);
    if (action.forRoom) this.awaitingRoom.add(key);
    if (!pod.unbound?.toPin && !this.memory.of(pod).stuck) notes.clear(pod.uid, 'Scheduled');
    // A pod that waits for another controller would do so without us.
    if (action.why && action.why.code !== 'PinnedLast') notes.onPod(pod, 'PodsGated', action.why);
    return lookAgain(action.forMs);
  }

  private async pin(action: Pinning & PodAction, seating: Seating): Promise<void> {
    const { query, option, placeholder, failed } = action;
    const { pod, policy, revision } = query;
    if (!placeholder) query.room.book(action);
    this.memory.noteProposal(revision.uid, !action.isForced);
    const patches = seating.reserve(action);
    if (failed) void this.records.noteFailures(policy, failed);
    if (action.isMismatched) {
      const why: Reason = { code: 'ValuesKept', group: pod.proposal?.group };
      const event = { type: 'Warning', reason: why.code, message: word(why) } as const;
      this.context.recorder.record({ resource: RESOURCES.pods, object: pod, ...event });
    }
    if (placeholder) await this.supply.placeholders.handOver(placeholder);
    await this.lifter.pin(query, option.pin, patches);
  }

  /** Until its replacement is pinned an evicted pod counts nowhere, and a plan would promise its room under a maximum again. */
  private afterEviction({ owner }: PodRecord): void {
    const { workloads, resolver } = this.context.state;
    const revision = workloads.revision(owner?.uid);
    if (!revision) return;
    if (resolver.policyFor(revision.workload)?.compiled?.hasMaximum)
      this.memory.rest(revision.uid, REPLACEMENT_MS);
    this.queue.add(revision.uid, SETTLE_MS);
  }
}
