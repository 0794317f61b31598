/** What is wrong with one workload of a policy. */
import type { Unpinned } from '../api/policy-status.js';
import { listSome, plural } from '../kube/text.js';
import { whyNoSeat } from '../reasons/seats.js';
import { callsUs, isDefaultScheduler } from '../seats/placing.js';
import { LAST_SEAT } from '../seats/seating.js';
import type { Distribution } from '../split/distribution.js';
import { entryOf } from '../split/occupancy.js';
import { surgesAwaiting } from '../split/released-pods.js';
import { unpinnedOf } from '../split/unpinned.js';
import { addTo } from '../state/counter.js';
import { harmlessIf, type Problem, problem } from './problem.js';
import { spreadObstacle } from './spread-obstacle.js';
import { whyNarrowed } from './spread-problems.js';
import type { WorkloadReport } from './workload-report.js';

const UNINJECTED =
  'created before the policy had inject, or while the webhook did not answer; roll the workload';

/** What keeps a refused pod from the room that there is, if it is its topology spread. */
function obstacleIn(distributions: readonly Distribution[]): string | undefined {
  for (const distribution of distributions) {
    const pod = distribution.unbound.find(({ spread, unbound }) => spread && unbound?.refusal !== undefined);
    if (!pod) continue;
    const entries = pod.pin
      ? [entryOf(distribution.state, distribution.compiled, pod)]
      : distribution.awaited().flatMap((pods, entry) => (pods > 0 ? entry : []));
    return spreadObstacle(distribution, pod, entries);
  }
  return undefined;
}

export function* workloadProblems(
  { status, compiled, placing, current, distributions, balanced, belowMinimum }: WorkloadReport,
  schedulerNames: readonly string[],
): Generator<Problem> {
  const schedulers = new Map<string, number>();
  let [unpinned, refused, foreignCosts] = [0, 0, 0];
  let letGo: Unpinned | undefined;
  for (const distribution of distributions) {
    const { state, revision, pods, placing } = distribution;
    letGo ??= unpinnedOf(distribution);
    // A surge's replacement is not missed, since the released pod serves.
    const isShort = surgesAwaiting(state, revision).length === 0;
    for (const { unbound, pin, schedulerName, seat, foreignCost } of pods) {
      const lacksPin = !unbound?.toPin && !pin;
      if (lacksPin && placing === 'Pinned') unpinned++;
      else if (lacksPin && !callsUs(schedulerNames, schedulerName)) addTo(schedulers, schedulerName, 1);
      if (isShort && seat !== LAST_SEAT && unbound?.refusal !== undefined) refused++;
      if (foreignCost !== undefined && revision.adapter.usesDeletionCost) foreignCosts++;
    }
  }

  const exclusions = compiled.entries.flatMap(({ name, excluded }) =>
    excluded ? `${name} ${excluded}` : [],
  );
  if (exclusions.length > 0)
    yield problem('WorkloadsFit', 'EntryExcluded', `${listSome(exclusions)}, and gets no seats`);
  const narrowed = current && letGo?.reason !== 'SpreadNarrowed' && whyNarrowed(current);
  if (narrowed) yield problem('WorkloadsFit', 'SpreadNarrowed', narrowed);
  for (const [scheduler, pods] of [...schedulers].sort()) {
    const what = `${plural(pods, 'pod')} placed without the policy, by ${scheduler}`;
    const injected = placing !== 'Unchanged' && isDefaultScheduler(scheduler);
    const remedy = injected ? (letGo?.message ?? UNINJECTED) : `set schedulerName: ${schedulerNames[0]}`;
    yield problem('Scheduled', 'WrongScheduler', `${what} (${remedy})`);
  }
  if (refused > 0) {
    const awaited = status.entries.filter(({ waiting }) => waiting > 0);
    const names = awaited.map(({ name, placed, desired }) => `${name} (${placed} of ${desired})`);
    const why = names.length > 0 ? ` for ${listSome(names)}` : `, as ${whyNoSeat(compiled)}`;
    const obstacle = obstacleIn(distributions);
    const what = `${plural(status.waiting, 'pod')} waiting${why}`;
    yield problem('Scheduled', 'PodsWaiting', obstacle ? `${what}: ${obstacle}` : what);
  }
  if (unpinned > 0) {
    const why = letGo ? `, because ${letGo.message}` : ` (${UNINJECTED})`;
    // Pods that are older than the policy need no pin, unless a minimum rests on them.
    const isAdopted = (one: Distribution): boolean =>
      one.pods.every(({ pin, created = 0 }) => pin ?? created <= (one.policy.created ?? 0)) &&
      one.compiled.entries.every(
        ({ min }, entry) =>
          one.podsIn(entry).filter(({ pin }) => pin).length >= Math.min(min, one.podsIn(entry).length),
      );
    const what = `${plural(unpinned, 'pod')} without a pin${why}`;
    yield harmlessIf(
      !letGo && distributions.every(isAdopted),
      problem('Scheduled', letGo?.reason ?? 'Unpinned', what),
    );
  }
  if (foreignCosts > 0) {
    const what = `somebody else set the deletion cost of ${plural(foreignCosts, 'pod')}, so a scale-down may not keep the split`;
    yield problem('ScaleDownOrdered', 'ForeignDeletionCost', what);
  }
  const floors = belowMinimum.map((one) => `${one.name} has ${one.placed} of its minimum of ${one.minimum}`);
  const shortfall = refused + status.misplaced > 0 ? 'BelowMinimum' : 'Progressing';
  if (floors.length > 0) yield problem('MinimumsMet', shortfall, listSome(floors));
  if (status.misplaced > 0)
    yield problem('Balanced', 'Misplaced', `${plural(status.misplaced, 'pod')} misplaced`);
  else if (!balanced)
    yield problem('Balanced', 'Progressing', `${status.placed} of ${plural(status.replicas, 'pod')} placed`);
}
