/** What a policy's `containers` ask for in vain. The webhook leaves that out, so pods are still made. */
import { listSome } from '../kube/text.js';
import { changesIn } from '../objects/container-values.js';
import type { CompiledPolicy } from '../seats/compiled-policy.js';
import type { ContainerSize } from '../seats/fit.js';
import { templateOfWorkload } from '../split/admitted-template.js';
import type { ClusterState } from '../state/cluster-state.js';
import { type Problem, problem } from './problem.js';
import type { WorkloadReport } from './workload-report.js';

/** The template's, and those that only pods show: a pool's, and sidecars that admission adds. */
export function containersOf(
  state: ClusterState,
  { workload, compiled, distributions }: WorkloadReport,
): ContainerSize[] {
  if (compiled.containers.length === 0) return [];
  const own = templateOfWorkload(state, workload)?.containers ?? [];
  const ofPods = new Set(distributions[0]?.pods.map(({ requirements }) => requirements.containers));
  return [...own, ...[...ofPods].flat().filter(({ name }) => !own.some((one) => one.name === name))];
}

export function resourceProblems(
  { compiled, current, distributions }: WorkloadReport,
  containers: readonly ContainerSize[],
): Problem[] {
  if (containers.length === 0) return [];
  const problems = (reason: string, messages: string[]): Problem[] =>
    [...new Set(messages)].map((what) => problem('WorkloadsFit', reason, what));
  const pods = distributions[0]?.pods ?? [];
  const { podLevel } = pods[0]?.requirements ?? current?.revision.owner.template ?? {};
  const invalid = compiled.entries.flatMap(({ name: entry, values }) =>
    [...changesIn({ requests: {}, containers, podLevel }, values?.containers ?? [])].flatMap(
      ([name, { mistakes }]) =>
        mistakes.map(
          (mistake) => `containers of ${entry}: container ${name} keeps its own amount, because ${mistake}`,
        ),
    ),
  );
  const late = pods.flatMap(({ proposal, requirements }) =>
    (proposal?.absent ?? [])
      .filter((name) => requirements.containers.some((one) => one.name === name))
      .map((name) => `container ${name} is added by a webhook that runs after ours, so it gets no values`),
  );
  return [...problems('ResourcesInvalid', invalid), ...problems('ContainerMissing', late)];
}

/** A policy may serve many kinds of workload, so a name is wrong only if none of them has it. */
export function* nameProblems({ entries }: CompiledPolicy, known: ReadonlySet<string>): Generator<Problem> {
  if (known.size === 0) return;
  for (const { name: entry, values } of entries) {
    for (const { name } of values?.containers.filter((one) => !known.has(one.name)) ?? []) {
      const what = `no workload has a container named ${name}; try ${listSome([...known].sort())}`;
      yield problem('WorkloadsFit', 'ContainerMissing', `containers of ${entry}: ${what}`);
    }
  }
}
