/**
 * Moves misplaced pods in rounds: evict a few of one workload, then see where their replacements land.
 * One pass at a time covers the whole cluster, so two workloads are never promised the same room.
 */
import { setImmediate as yieldToRequests } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Round } from '../api/policy-status.js';
import type { PolicyRecord } from '../cluster/custom-records.js';
import { Listeners } from '../cluster/listeners.js';
import { keyOf, RESOURCES } from '../cluster/resources.js';
import { plural } from '../kube/text.js';
import { WorkQueue } from '../kube/work-queue.js';
import type { Workload } from '../placement/selection.js';
import { reportPolicy } from '../reports/policy-report.js';
import { Room } from '../reports/room.js';
import { nameOf, reportWorkload } from '../reports/workload-report.js';
import { MOVING, type Note } from './conditions.js';
import { type Context, patchStatus } from './context.js';
import { evict, isStillDue, STALE } from './evictor.js';
import { evictionEvent } from './policy-events.js';
import { onCurrent } from './queues.js';
import { planRound, promiseToWaitingPods, type RoundPlan } from './round-plan.js';
import { reviewRound, withoutEvictions } from './round-review.js';

const SETTLE_MS = 1000;
// Deadlines pass, and disruption budgets, which are not watched, come to allow an eviction.
const RECHECK_MS = 5000;
// With this many of a policy's workloads moving or backing off, no more are started. It also bounds the status.
const MOST_ROUNDS = 50;

export class Rebalancer {
  /** A policy's notes changed. */
  readonly changes = new Listeners<[policy: string]>();
  /** By policy UID. Once we have written a policy's rounds, the view's copy may be behind. */
  private readonly rounds = new Map<string, readonly Round[]>();
  private readonly notes = new Map<string, readonly Note[]>();
  /** The API server's last refusal, by workload UID. */
  private readonly refusals = new Map<string, { note: Note; until: number }>();
  private readonly queue: WorkQueue;
  private room: Room | undefined;

  constructor(
    private readonly context: Context,
    private readonly onEviction: (policy: string) => void,
  ) {
    const { view, log, signal } = context;
    this.queue = new WorkQueue({ name: 'rebalance', log, signal, perSecond: 1, concurrency: 1 }, () =>
      this.pass(),
    );
    const check = (): void => this.queue.add('', SETTLE_MS);
    const sources = [
      view.pods,
      view.nodes,
      view.membership,
      view.deployments,
      view.replicaSets,
      view.statefulSets,
    ];
    for (const { changes } of sources) changes.add(check, signal);
    view.policies.changes.add((_, before, after) => {
      if (before && before.uid !== after?.uid)
        for (const map of [this.rounds, this.notes]) map.delete(before.uid);
      check();
    }, signal);
    onCurrent(context, check);
  }

  notesOn(policy: PolicyRecord): readonly Note[] | undefined {
    return this.notes.get(policy.uid);
  }

  private roundsOf(policy: PolicyRecord): readonly Round[] {
    return this.rounds.get(policy.uid) ?? policy.status.rounds;
  }

  private async pass(): Promise<void> {
    const { view, signal } = this.context;
    const policies = [...view.policies.values()].filter(
      (policy) => policy.maxUnavailable || this.roundsOf(policy).length > 0,
    );
    const mayAct = (): boolean => view.state === 'current' && !signal.aborted;
    for (const [workload, { until }] of this.refusals)
      if (until <= Date.now()) this.refusals.delete(workload);
    for (const policy of policies) {
      if (!mayAct()) return;
      await this.save(
        policy,
        this.roundsOf(policy).flatMap((round) => reviewRound(view, policy, round, Date.now()) ?? []),
      );
      await yieldToRequests();
    }
    this.room = undefined;
    for (const policy of policies) {
      const notes: Note[] = [];
      for (const workload of reportPolicy(view, policy).selected) {
        if (!mayAct()) return;
        const note = await this.rebalance(policy, workload);
        if (note) notes.push({ ...note, message: `${nameOf(workload)}: ${note.message}` });
        await yieldToRequests();
      }
      if (notes.length > 0) this.queue.add('', RECHECK_MS);
      notes.sort((a, b) => Number(b.reason === MOVING) - Number(a.reason === MOVING));
      if (
        isDeepStrictEqual(notes, this.notesOn(policy)) ||
        view.policies.get(keyOf(policy))?.uid !== policy.uid
      )
        continue;
      this.notes.set(policy.uid, notes);
      this.changes.notify(keyOf(policy));
    }
  }

  private async rebalance(policy: PolicyRecord, workload: Workload): Promise<Note | undefined> {
    const { view } = this.context;
    const { layout, maxUnavailable } = policy;
    if (!layout || !maxUnavailable || view.selections.policyFor(workload)?.uid !== policy.uid)
      return undefined;
    const rounds = this.roundsOf(policy);
    const last = rounds.find((round) => round.workload === nameOf(workload));
    if (last?.evictions.length) return moving(last.evictions.length);
    const report = reportWorkload(view, layout, workload);
    if (report.status.misplaced === 0) return undefined;
    if (last && isBackingOff(last)) {
      return { reason: 'BackingOff', message: `${last.lastFailure}; the next try is at ${last.retryAt}` };
    }
    const refusal = this.refusals.get(workload.uid);
    if (refusal) return refusal.note;
    const others = rounds.filter((round) => round !== last);
    const spent =
      others.length >= MOST_ROUNDS && others.find((round) => !round.evictions.length && !isBackingOff(round));
    if (spent === undefined)
      return { reason: 'Queued', message: `${MOST_ROUNDS} workloads are moving or backing off` };

    const plan = planRound(this.context, report, maxUnavailable, () => this.currentRoom());
    if ('reason' in plan) return plan;
    this.room = undefined;
    const note = await this.carryOut(
      policy,
      plan,
      others.filter((round) => round !== spent),
      last,
    );
    if (note.reason !== MOVING && note !== STALE)
      this.refusals.set(workload.uid, { note, until: Date.now() + RECHECK_MS });
    return note;
  }

  private currentRoom(): Room {
    if (this.room) return this.room;
    const { view } = this.context;
    const room = (this.room = new Room(view));
    for (const policy of view.policies.values()) {
      for (const { node, requests } of this.roundsOf(policy).flatMap(({ evictions }) => evictions))
        room.promise(node, requests);
    }
    promiseToWaitingPods(view, room, Date.now());
    return room;
  }

  private async carryOut(
    policy: PolicyRecord,
    plan: RoundPlan,
    others: readonly Round[],
    last: Round | undefined,
  ): Promise<Note> {
    const { context } = this;
    const { distribution, moves } = plan;
    const { revision, layout } = distribution;
    const elsewhere = this.currentRoom();
    this.room = undefined;
    // A dry run first, so that a budget that allows nothing causes no writes.
    let refusal = moves[0] && (await evict(context, moves[0].pod, true));
    if (refusal) return refusal;

    // Stored before the first eviction, so that a crash cannot make us forget one.
    const round: Round = {
      workload: nameOf(revision.workload),
      revisionUID: revision.set.uid,
      startedAt: new Date().toISOString(),
      generation: policy.generation,
      replicas: revision.set.replicas,
      expectedMisplaced: distribution.misplaced - moves.length,
      evictions: moves.map(({ pod, target }) => ({
        pod: pod.name,
        uid: pod.uid,
        node: target.name,
        requests: pod.needs.requests,
      })),
      failures: last?.failures ?? 0,
    };
    await this.save(policy, [...others, round]);

    let evicted = 0;
    for (const { pod, from, to, target: node } of moves) {
      const promised = elsewhere.promisedOn(node.name);
      const due = await isStillDue(context, {
        policy,
        revision,
        pod,
        node,
        promised,
        alreadyEvicted: evicted,
      });
      refusal = due ? await evict(context, pod, false) : STALE;
      if (refusal) break;
      evicted++;
      const here = layout.entries[from]?.name ?? "a node outside the policy's groups";
      const why = `it was misplaced on ${here}, and ${layout.entries[to]?.name} is behind and has room`;
      context.recorder.record(evictionEvent(policy, pod.name, why));
      context.log.info({ policy: keyOf(policy), pod: keyOf(pod), why }, 'evicted');
      this.onEviction(keyOf(policy));
    }
    await this.save(policy, [
      ...others,
      withoutEvictions(
        round,
        moves.slice(evicted).map(({ pod }) => pod.uid),
      ),
    ]);
    return refusal && evicted === 0 ? refusal : moving(evicted);
  }

  private async save(policy: PolicyRecord, rounds: readonly Round[]): Promise<void> {
    if (isDeepStrictEqual(rounds, this.roundsOf(policy))) return;
    const stored = await patchStatus(this.context, RESOURCES.policies, policy, {
      rounds: rounds.length > 0 ? rounds : null,
    });
    if (stored) this.rounds.set(policy.uid, rounds);
  }
}

function isBackingOff({ retryAt }: Round): boolean {
  return retryAt !== undefined && Date.parse(retryAt) > Date.now();
}

function moving(pods: number): Note {
  return { reason: MOVING, message: `moving ${plural(pods, 'pod')}` };
}
