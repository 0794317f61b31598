/**
 * Requeues a refused pod when its refusal no longer stands: a change of its annotation makes the scheduler try again.
 * The refusal's fingerprint is in the pod's status, so this works after a restart and for another replica's refusals.
 */
import { REQUEUE } from '../api/annotations.js';
import { type Clock, wallTimeOf } from '../kube/clock.js';
import type { Context } from '../leader/context.js';
import { checkQueue, onAnyChange, reconciler } from '../leader/queues.js';
import { annotatePod } from '../leader/writes.js';
import { type PodRecord, revisionUidOf } from '../objects/pod.js';
import { callsUs } from '../seats/placing.js';
import { eligibilityOf } from '../split/eligibility.js';
import type { ClusterState } from '../state/cluster-state.js';
import { caughtUpAt } from '../state/lag.js';
import { fingerprintIn, fingerprintOf } from './fingerprint.js';

const SETTLE_MS = 100;
const WRITES_PER_SECOND = 100;
// The replica that answers may be behind us and repeat its refusal. The pod is then requeued again after
// 1, 2, 4 ... seconds. Eight times last about as long as the scheduler takes to retry by itself.
const FIRST_REPEAT_MS = 1000;
const MOST_REQUEUES = 8;
// A pod that we have passed keeps its old refusal until it is bound. If that takes longer, its scheduler may be gone.
const BIND_MS = 20_000;

export interface Requeue {
  fingerprint: string;
  /** Counts every requeue of the pod, so that the annotation always changes. */
  serial: number;
  /** Requeues for this fingerprint that have had no effect yet. */
  tries: number;
  /** On the monotonic clock. */
  at: number;
}

export interface RequeuePlan {
  requeue?: Requeue;
  /** The pod's refusal agrees with our state. */
  stands?: true;
  /** When the plan changes by the mere passing of time. */
  checkAt?: number;
}

export function planRequeue(
  state: ClusterState,
  pod: PodRecord,
  remembered: Requeue | undefined,
  clock: Clock,
): RequeuePlan {
  const now = clock.now();
  const { refusal, requeueMark = '' } = pod.unbound ?? {};
  if (refusal === undefined || pod.life !== 'active' || pod.pin) return {};
  const reservation = state.reservations.of(pod.uid);
  const bindDueAt =
    reservation && !reservation.byPreemption ? wallTimeOf(clock, reservation.at + BIND_MS) : 0;
  if (now < bindDueAt) return { checkAt: bindDueAt };
  const eligibility = eligibilityOf(state, { pod, attempt: true, now });
  const stated = fingerprintIn(refusal);
  if (eligibility.kind === 'held' && eligibility.reason.code === 'UnseenOwner')
    return { checkAt: caughtUpAt(pod) };
  if (eligibility.kind === 'free' && !stated && !requeueMark) return {};

  const spillAt = eligibility.kind === 'managed' ? eligibility.spillAt : Infinity;
  const checkAt = now < spillAt ? spillAt : Infinity;
  // A pod that fitted no node needs no word of new nodes: the scheduler retries it for those itself.
  const fingerprint = fingerprintOf(eligibility, now >= spillAt, stated !== undefined);
  const [written = '', serial] = requeueMark.split('/');
  const last = remembered ?? { fingerprint: written, serial: Number(serial) || 0, tries: 0, at: 0 };
  // A refusal has no fingerprint when no node fitted and /filter was never called. The annotation stands in for it.
  if ((stated ?? last.fingerprint) === fingerprint) return { stands: true, checkAt };

  const tries = last.fingerprint === fingerprint ? last.tries : 0;
  if (tries >= MOST_REQUEUES) return { checkAt };
  const dueAt = tries === 0 ? now : wallTimeOf(clock, last.at + FIRST_REPEAT_MS * 2 ** (tries - 1));
  if (dueAt > now) return { checkAt: Math.min(checkAt, dueAt) };
  return { requeue: { fingerprint, serial: last.serial + 1, tries: tries + 1, at: clock.monotonic() } };
}

export function requeueRefusedPods(context: Context): void {
  const { state, clock, signal } = context;
  const requeues = new Map<string, Requeue>();

  const pods = reconciler(context, 'requeue', WRITES_PER_SECOND, (uid) => {
    const pod = state.pods.get(uid);
    if (!pod || !callsUs(context.schedulerNames, pod.schedulerName)) return undefined;
    const last = requeues.get(uid);
    const { requeue, stands, checkAt = Infinity } = planRequeue(state, pod, last, clock);
    if (stands && last) last.tries = 0;
    if (checkAt < Infinity) pods.add(uid, checkAt - clock.now());
    if (!requeue) return undefined;
    return async () => {
      await annotatePod(
        context,
        pod,
        { [REQUEUE]: `${requeue.fingerprint}/${requeue.serial}` },
        'RequeueRefused',
      );
      context.notes.clear(uid, 'Scheduled');
      if (state.pods.get(uid)?.unbound) requeues.set(uid, requeue);
      pods.add(uid, FIRST_REPEAT_MS);
    };
  });
  const revisions = checkQueue(context, 'requeue by revision', (revision) => {
    for (const { uid, unbound } of state.podIndex.unbound.get(revision))
      if (unbound?.refusal !== undefined) pods.add(uid);
  });
  const checkRevision = (uid: string): void => {
    if (state.podIndex.unbound.get(uid).size > 0) revisions.add(uid, SETTLE_MS);
  };
  const checkAll = (): void => {
    for (const uid of state.podIndex.unbound.keys()) revisions.add(uid, SETTLE_MS);
  };

  state.pods.changes.add((pod, _, after) => {
    if (!after?.unbound) requeues.delete(pod.uid);
    checkRevision(revisionUidOf(pod) ?? '');
  }, signal);
  state.workloads.changes.add((owner) => {
    for (const { uid } of state.workloads.revisionsOf(owner)) checkRevision(uid);
  }, signal);
  state.reservations.changes.add(checkRevision, signal);
  state.restartHold.releases.add(checkRevision, signal);
  onAnyChange(context, [state.membership, state.resolver, state.claims, state.volumes], checkAll);
}
