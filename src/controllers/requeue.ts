/**
 * Touches a refused pod when its refusal no longer stands, which makes the scheduler try it again.
 * The refusal's answer tag is in the pod's status, so this works after a restart and for another replica's refusals.
 */
import { WAKE } from '../api/annotations.js';
import { answerIn, answerOf } from '../scheduling/fingerprint.js';
import { assess } from '../scheduling/eligibility.js';
import type { PodRecord } from '../objects/pod.js';
import type { View } from '../state/cluster-state.js';
import { callsUs } from '../placement/selection.js';
import { annotatePod, type Context } from './context.js';
import { checkQueue, onCurrent, reconciler } from './queues.js';

const SETTLE_MS = 100;
const WRITES_PER_SECOND = 100;
// The replica that answers may be behind us and repeat its refusal. The touch is then repeated after 1, 2, 4 ...
// seconds, and eight touches last about as long as the scheduler takes to retry by itself.
const FIRST_REPEAT_MS = 1000;
const MOST_TOUCHES = 8;
// A pod that we have passed keeps its old refusal until it is bound. If that takes longer, its scheduler may be gone.
const BIND_MS = 20_000;

export interface Touch {
  answer: string;
  /** Counts every touch of the pod, so that the annotation always changes. */
  serial: number;
  /** Touches for this answer that have had no effect yet. */
  tries: number;
  at: number;
}

export interface WakePlan {
  touch?: Touch;
  /** The pod's refusal agrees with our view. */
  stands?: true;
  /** When the plan changes by the mere passing of time. */
  checkAt?: number;
}

export function planWake(view: View, pod: PodRecord, remembered: Touch | undefined, now: number): WakePlan {
  const { refusal, wake = '' } = pod.unbound ?? {};
  if (refusal === undefined || pod.life !== 'active') return {};
  const reservation = view.reservations.of(pod.uid);
  const bindDueAt = reservation && !reservation.byPreemption ? reservation.at + BIND_MS : 0;
  if (now < bindDueAt) return { checkAt: bindDueAt };
  const assessment = assess(view, { pod, attempt: true, now });
  const stated = answerIn(refusal);
  if (assessment.kind === 'held' && assessment.cause === 'unseen-owner') return {};
  if (assessment.kind === 'free' && !stated && !wake) return {};

  const spillAt = assessment.kind === 'governed' ? assessment.spillAt : Infinity;
  const checkAt = now < spillAt ? spillAt : Infinity;
  // A pod that fitted no node needs no word of new nodes: the scheduler retries it for those itself.
  const answer = answerOf(view, assessment, now >= spillAt, stated !== undefined);
  const [written = '', serial] = wake.split('/');
  const last = remembered ?? { answer: written, serial: Number(serial) || 0, tries: 0, at: 0 };
  // Without a tag no node fitted, so only /preempt heard our answer. Then the annotation stands in for the tag.
  if ((stated ?? last.answer) === answer) return { stands: true, checkAt };

  const tries = last.answer === answer ? last.tries : 0;
  if (tries >= MOST_TOUCHES) return { checkAt };
  const dueAt = tries === 0 ? now : last.at + FIRST_REPEAT_MS * 2 ** (tries - 1);
  if (dueAt > now) return { checkAt: Math.min(checkAt, dueAt) };
  return { touch: { answer, serial: last.serial + 1, tries: tries + 1, at: now } };
}

export function wakeRefusedPods(context: Context): void {
  const { view, signal } = context;
  const touches = new Map<string, Touch>();

  const pods = reconciler(context, 'wake-up', WRITES_PER_SECOND, (uid) => {
    const pod = view.pods.get(uid);
    if (!pod || !callsUs(context.schedulerNames, pod.schedulerName)) return undefined;
    const last = touches.get(uid);
    const { touch, stands, checkAt = Infinity } = planWake(view, pod, last, Date.now());
    if (stands && last) last.tries = 0;
    if (checkAt < Infinity) pods.add(uid, checkAt - Date.now());
    if (!touch) return undefined;
    return async () => {
      await annotatePod(context, pod, { [WAKE]: `${touch.answer}/${touch.serial}` });
      if (view.pods.get(uid)?.unbound) touches.set(uid, touch);
      pods.add(uid, FIRST_REPEAT_MS);
    };
  });
  const revisions = checkQueue(context, 'wake-up by revision', (revision) => {
    for (const { uid, unbound } of view.census.unbound.get(revision))
      if (unbound?.refusal !== undefined) pods.add(uid);
  });
  const checkRevision = (uid: string): void => {
    if (view.census.unbound.get(uid).size > 0) revisions.add(uid, SETTLE_MS);
  };
  const checkAll = (): void => {
    for (const uid of view.census.unbound.keys()) revisions.add(uid, SETTLE_MS);
  };

  view.pods.changes.add((pod, _, after) => {
    if (!after?.unbound) touches.delete(pod.uid);
    checkRevision(pod.owner?.uid ?? '');
  }, signal);
  for (const { changes } of [view.replicaSets, view.statefulSets])
    changes.add(({ uid }) => checkRevision(uid), signal);
  view.deployments.changes.add((deployment) => {
    for (const { set } of view.workloads.revisionsOf(deployment)) checkRevision(set.uid);
  }, signal);
  view.reservations.changes.add(checkRevision, signal);
  view.restartHold.releases.add(checkRevision, signal);
  for (const { changes } of [view.membership, view.selections, view.claims, view.volumes])
    changes.add(checkAll, signal);
  onCurrent(context, checkAll);
}
