/** An entry in which a workload's pods do not run, as with an image for another architecture. */
import { plural } from '../kube/text.js';
import { startMsOf } from '../moves/review.js';
import { type Problem, problem } from './problem.js';
import type { WorkloadReport } from './workload-report.js';

/** Each is a problem from `at` on, in milliseconds since the epoch. Pods that are ready nowhere say nothing of an entry. */
export function readinessProblems({
  distributions: [current],
}: WorkloadReport): (Problem & { at: number })[] {
  if (!current?.bound.some(({ readySince }) => readySince !== undefined)) return [];
  return current.compiled.entries.flatMap(({ name }, entry) => {
    const pods = current.podsIn(entry);
    if (pods.length === 0 || pods.some(({ unreadySince }) => unreadySince === undefined)) return [];
    const since = pods.reduce((last, { unreadySince = 0 }) => Math.max(last, unreadySince), 0);
    const what = `none of its ${plural(pods.length, 'pod')} in ${name} has become ready, although others have; check the image's architecture, and that group's network`;
    return { ...problem('WorkloadsFit', 'NeverReady', what), at: since * 1000 + startMsOf(current) };
  });
}
