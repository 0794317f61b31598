/** Has each workload assessed again when something that concerns it has changed. Event handlers only enqueue. */
import { isDeepStrictEqual } from 'node:util';
import type { Cause } from '../api/policy-status.js';
import { compareText } from '../kube/text.js';
import { inTurns } from '../kube/turns.js';
import { WorkQueue } from '../kube/work-queue.js';
import type { Context } from '../leader/context.js';
import { checkQueue, onCurrent } from '../leader/queues.js';
import { nameIn, type PolicyRecord } from '../objects/custom-resources.js';
import { haveSameRoom } from '../objects/node.js';
import type { OwnerRecord } from '../objects/owner.js';
import { revisionUidOf } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import { causeOf, type Reason } from '../reasons/reason.js';
import type { Workload } from '../seats/selection.js';
import type { Supply } from '../shortages/supply.js';
import { Listeners } from '../state/listeners.js';
import { holdOf, queuedBehind } from './holds.js';
import { Mover } from './mover.js';
import { isReady, Planner } from './planner.js';

const SETTLE_MS = 250;
const ROOM_MS = 1000;
// A change that may concern every workload waits this long for each, so that a large fleet takes little of the CPU.
const MS_PER_WORKLOAD = 5;
// How soon status shows that a window has closed.
const WINDOW_MS = 30_000;

/** Only so many causes are stored, and `explain` can work out for itself that a workload is queued. */
const rankOf = ({ reason }: Cause): number => Number(reason === 'Queued') - Number(reason === 'Moving');

export class Rebalancer {
  /** A policy's causes may have changed. */
  readonly changes = new Listeners<[policy: string]>();
  private readonly mover: Mover;
  private readonly planner: Planner;
  /** By the workload's UID. */
  private readonly workloads: WorkQueue;
  private readonly policies: WorkQueue;
  private readonly shared: WorkQueue;
  /** For each policy whose workloads have all been assessed, by its UID, what held its moves back then. */
  private readonly holds = new Map<string, Reason | undefined>();
  /** The nodes that may have got room. */
  private freed = new Set<string>();

  constructor(
    private readonly context: Context,
    private readonly supply: Supply,
  ) {
    this.mover = new Mover(context, supply.placeholders, (workload) => this.afterMove(workload));
    const planner = (this.planner = new Planner(context, supply, this.mover));
    this.workloads = checkQueue(context, 'rebalance', (uid) => this.reconcile(uid));
    const options = { name: 'rebalance policy', perSecond: Infinity, concurrency: 1 };
    this.policies = new WorkQueue(context, options, (key) => this.reviewPolicy(key));
    const jobs: Record<string, () => void> = {
      start: () => planner.startNext(({ uid }) => this.followUp(uid)) && this.shared.add('start'),
      ask: () => planner.askForRoom(),
      offer: () => this.offerRoom(),
      refresh: () => [...planner.contenders.keys()].forEach((uid) => this.workloads.add(uid)),
    };
    this.shared = checkQueue(context, 'plan moves', (job) => jobs[job]?.());
    this.listen();
  }

  /** Undefined until all of the policy's workloads have been assessed, and while its first move is about to start. */
  async causesFor(policy: PolicyRecord): Promise<readonly Cause[] | undefined> {
    if (!this.holds.has(policy.uid)) return undefined;
    const open = this.mover.open().filter((one) => one.policy?.uid === policy.uid);
    const contenders = [...this.planner.contenders.values()].filter((one) => one.policy.uid === policy.uid);
    const isAboutToMove = (): boolean => open.length === 0 && contenders.some(isReady);
    if (isAboutToMove()) return undefined;

    const byWorkload = new Map<string, Cause[]>();
    const note = (workload: Workload, reasons: readonly Reason[]): void =>
      void byWorkload.set(
        workload.uid,
        reasons.map((one) => causeOf('Rebalancing', nameIn(policy, workload), one)),
      );
    for (const move of open) {
      const reasons = this.mover.notesOn(move);
      if (move.revision && reasons.length > 0) note(move.revision.workload, reasons);
    }
    await inTurns(this.context.clock, contenders, (one) => {
      const why = isReady(one) ? queuedBehind(policy, open, one.workload) : one.why;
      if (!byWorkload.has(one.workload.uid)) note(one.workload, why ? [why] : []);
    });
    // One may have become ready between the turns.
    if (isAboutToMove()) return undefined;
    const causes = [...byWorkload.values()]
      .flat()
      .sort((a, b) => rankOf(a) - rankOf(b) || compareText(a.workload, b.workload));

    const hold = holdOf(policy, this.context.clock.now());
    // A closed window is no news while there is nothing to move.
    const isTold = hold && (byWorkload.size > 0 || hold.code !== 'OutsideWindow');
    // The first cause is the condition's reason, and only a few fit in its message.
    if (isTold) causes.splice(Number(causes[0]?.reason === 'Moving'), 0, causeOf('Rebalancing', '', hold));
    return causes;
  }

  private listen(): void {
    const { context, planner, supply } = this;
    const { state, signal } = context;
    const checkOwner = (owner: OwnerRecord | undefined): void =>
      owner && this.check(state.workloads.workloadOf(owner));
    const refresh = (): void => {
      planner.forgetView();
      this.shared.add('refresh', Math.max(SETTLE_MS, planner.contenders.size * MS_PER_WORKLOAD));
    };
    const checkNode = (name: string): void => {
      for (const pod of state.podIndex.byNode.get(name)) checkOwner(state.workloads.get(revisionUidOf(pod)));
      this.noteFreed([name], SETTLE_MS);
      refresh();
    };
    state.pods.changes.add((pod, before, after) => {
      for (const uid of new Set([before, after].map((one) => one && revisionUidOf(one))))
        checkOwner(state.workloads.get(uid));
      const hasLeft = after?.life !== 'active' || (before && before.requirements !== after.requirements);
      if (pod.node && hasLeft) this.noteFreed([pod.node], ROOM_MS);
    }, signal);
    state.workloads.changes.add((_, ...owners) => owners.forEach(checkOwner), signal);
    state.resolver.changes.add(
      (workloads) => void inTurns(context.clock, workloads, (one) => this.check(one)),
      signal,
    );
    state.nodes.changes.add(
      ({ name }, before, after) => haveSameRoom(before, after) || checkNode(name),
      signal,
    );
    state.membership.changes.add(checkNode, signal);
    state.groups.changes.add(
      (_, before, after) => isDeepStrictEqual(before?.spec, after?.spec) || refresh(),
      signal,
    );
    for (const { changes } of [state.claims, state.volumes, supply.shortages]) changes.add(refresh, signal);
    supply.placeholders.changes.add(
      ({ requester }) => planner.contenders.has(requester) && this.workloads.add(requester, SETTLE_MS),
      signal,
    );
    state.quotas.store.changes.add(({ namespace }) => this.checkNamespace(namespace, () => true), signal);
    state.policies.changes.add((policy, before, after) => {
      if (before && before.uid !== after?.uid) this.holds.delete(before.uid);
      const pinningOf = (one?: PolicyRecord): unknown => [one?.generation, one?.status.unpinned];
      if (!isDeepStrictEqual(pinningOf(before), pinningOf(after))) refresh();
      if (before?.generation !== after?.generation) this.policies.add(keyOf(policy));
    }, signal);
    onCurrent(context, () => {
      this.holds.clear();
      refresh();
      this.shared.add('ask');
      for (const policy of state.policies.values()) this.policies.add(keyOf(policy));
    });
  }

  private check(workload: Workload): void {
    const { policies, resolver } = this.context.state;
    const mayMove =
      this.planner.contenders.has(workload.uid) ||
      resolver.keysFor(workload).some((key) => policies.get(key)?.rebalance);
    if (mayMove) this.workloads.add(workload.uid, SETTLE_MS);
  }

  /** Without a namespace, all are meant. */
  private checkNamespace(namespace: string | undefined, isConcerned: (why?: Reason) => boolean): void {
    for (const [uid, { workload, why }] of this.planner.contenders)
      if (workload.namespace === (namespace ?? workload.namespace) && isConcerned(why))
        this.workloads.add(uid, SETTLE_MS);
  }

  private noteFreed(nodes: readonly string[], delayMs: number): void {
    if (this.planner.contenders.size === 0 || nodes.length === 0) return;
    for (const node of nodes) this.freed.add(node);
    this.shared.add('offer', delayMs);
  }

  /** Its workload is assessed before its slot is given away, so that it can compete for that. */
  private afterMove(workload: Workload | undefined): void {
    this.planner.forgetView();
    if (workload) this.workloads.add(workload.uid);
    // A move that did not start has changed no quota, but was counted against one.
    this.checkNamespace(workload?.namespace, (why) => why?.code === 'QuotaExceeded');
    this.shared.add('start', SETTLE_MS);
  }

  private offerRoom(): void {
    const { planner, freed } = this;
    this.freed = new Set();
    for (const { policy } of planner.offer(freed)) this.changes.notify(keyOf(policy));
    this.shared.add('start');
    // Room that is set aside for a waiting pod can come free without any event on its node.
    this.noteFreed(
      planner.view.capacity.booked.filter((node) => freed.has(node)),
      ROOM_MS,
    );
  }

  /** Assesses all of its workloads when it is first seen, and whenever a window has opened or closed. */
  private async reviewPolicy(key: string): Promise<void> {
    const { state, clock } = this.context;
    const policy = state.policies.get(key);
    if (!policy || state.sync !== 'current') return;
    this.mover.rounds.tidy(policy);
    if (!policy.rebalance) return;
    const hold = holdOf(policy, clock.now());
    if (policy.rebalance.windows.all.length > 0)
      this.policies.add(key, Math.min((hold?.at ?? Infinity) - clock.now(), WINDOW_MS));
    if (this.holds.has(policy.uid) && isDeepStrictEqual(hold, this.holds.get(policy.uid))) return;
    await inTurns(clock, state.resolver.candidatesFor(policy), ({ uid }) => this.reconcile(uid));
    this.holds.set(policy.uid, hold);
    this.changes.notify(key);
  }

  private reconcile(uid: string): void {
    const { context, planner, mover } = this;
    const [{ workload } = { workload: undefined }] = context.state.workloads.revisionsOf({ uid });
    const policy = workload && context.state.resolver.policyFor(workload);
    const before = planner.contenders.get(uid);
    if (before && before.policy.uid !== policy?.uid) {
      planner.contenders.delete(uid);
      mover.rounds.tidy(before.policy, before.workload);
    }
    if (policy) {
      mover.probation.review(policy, workload);
      mover.rounds.tidy(policy, workload);
      planner.assess(policy, workload);
    }
    if (before) this.changes.notify(keyOf(before.policy));
    if (before?.plan?.demands?.length) this.shared.add('ask', SETTLE_MS);
    this.followUp(uid);
  }

  /** Sets off whatever the workload's assessment calls for. */
  private followUp(uid: string): void {
    const { planner, shared } = this;
    const contender = planner.contenders.get(uid);
    if (!contender) return;
    const { policy, why, plan } = contender;
    const { checkAt = Infinity } = why ?? {};
    if (checkAt < Infinity) this.workloads.add(uid, checkAt - this.context.clock.now());
    for (const placeholder of plan?.useless?.splice(0) ?? []) this.supply.placeholders.discard(placeholder);
    if (isReady(contender)) shared.add('start', SETTLE_MS);
    if (plan?.demands?.length || this.supply.placeholders.of(uid).length > 0) shared.add('ask', SETTLE_MS);
    if (plan?.lacks) this.noteFreed(planner.view.capacity.booked, ROOM_MS);
    this.changes.notify(keyOf(policy));
  }
}
