import type { EntryStatus, LeftAlone } from '../api/policy-status.js';
import type { ResourceSelector } from '../api/policy.js';
import type { Clock } from '../kube/clock.js';
import { inTurns } from '../kube/turns.js';
import { isClusterPolicy, type PolicyRecord, workloadNameIn } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import type { Placing } from '../seats/placing.js';
import { closeness, type Workload } from '../seats/selection.js';
import type { ClusterState } from '../state/cluster-state.js';
import { adapterFor } from '../workloads/kinds.js';
import { budgetProblems } from './budget-problems.js';
import { containersOf, resourceProblems } from './container-problems.js';
import { addCounts, totalOf } from './counts.js';
import { whyLeftAlone } from './left-alone.js';
import { about, type Problem } from './problem.js';
import { readinessProblems } from './readiness-problems.js';
import { workloadProblems } from './workload-problems.js';
import { reportWorkload, type WorkloadReport } from './workload-report.js';

/** A policy's workloads, counted one by one. */
export class PolicyReport {
  /** Every workload that it selects, by name, whether or not another policy wins it. */
  readonly selected: Workload[] = [];
  /** Those of them that another policy wins, or that a cluster policy does not place. */
  readonly leftAlone: LeftAlone[] = [];
  /** Its selectors that select nothing. */
  readonly unmatched: Set<ResourceSelector>;
  /** The workloads that it governs, and how each is placed. Empty if it is invalid. */
  readonly placings = new Map<Workload, Placing>();
  /** What is wrong with those. */
  readonly problems: Problem[] = [];
  /** Those of its workloads, if it has `containers` and all were counted. */
  readonly containerNames = new Set<string>();
  readonly entries: readonly EntryStatus[];
  readonly total = totalOf([]);
  /** When it has another problem if nothing changes, in milliseconds since the epoch. */
  checkAt = Infinity;

  constructor(
    readonly state: ClusterState,
    readonly policy: PolicyRecord,
    private readonly schedulerNames: readonly string[] = policy.status.schedulerNames,
  ) {
    this.unmatched = new Set(policy.selectors);
    this.entries = (policy.compiled?.entries ?? []).map(({ name }) => ({ name, ...totalOf([]) }));
  }

  /** Whether none of the policy's pods is left to the extender. */
  get pinsEveryPod(): boolean {
    const placings = new Set(this.placings.values());
    return this.policy.inject === 'NodeAffinity' || (placings.size === 1 && placings.has('Pinned'));
  }

  /** Returns the workloads that it governs. With a namespace, only those of that one are counted. */
  count(namespace?: string): WorkloadReport[] {
    const added = [...this.state.resolver.candidatesFor(this.policy)]
      .filter((one) => namespace === undefined || one.namespace === namespace)
      .flatMap((one) => this.add(one) ?? []);
    // A selector, or a container's name, may match in another namespace.
    if (namespace !== undefined && isClusterPolicy(this.policy))
      for (const some of [this.unmatched, this.containerNames]) some.clear();
    return added;
  }

  /** For a server, which must go on answering and stay small. Each workload is counted at a moment of its own. */
  countInTurns(clock: Clock, onWorkload: (report: WorkloadReport) => void): Promise<void> {
    return inTurns(clock, this.state.resolver.candidatesFor(this.policy), (workload) => {
      const added = this.add(workload);
      if (added) onWorkload(added);
    });
  }

  private add(workload: Workload): WorkloadReport | undefined {
    const { state, policy, unmatched } = this;
    if (!state.resolver.keysFor(workload).includes(keyOf(policy))) return undefined;
    this.selected.push(workload);
    for (const selector of unmatched)
      if (closeness(selector, workload) < Infinity) unmatched.delete(selector);
    // Jobs that have ended stay in a cluster by the thousand.
    if (adapterFor(workload)?.runsToCompletion && state.workloads.get(workload.uid)?.replicas === 0)
      return undefined;
    const why = whyLeftAlone(state, policy, workload);
    if (why) return void this.leftAlone.push({ ...workloadNameIn(policy, workload), ...why });
    const added = reportWorkload(state, policy, workload);
    if (!added) return undefined;
    this.placings.set(workload, added.placing);
    const containers = containersOf(state, added);
    for (const { name } of containers) this.containerNames.add(name);
    const found = [
      ...workloadProblems(added, this.schedulerNames),
      ...resourceProblems(added, containers),
      ...budgetProblems(added),
    ];
    for (const { at, ...problem } of readinessProblems(added))
      if (at <= state.clock.now()) found.push(problem);
      else this.checkAt = Math.min(this.checkAt, at);
    this.problems.push(...found.map((problem) => about(added.status, problem)));
    addCounts(this.total, added.status);
    this.entries.forEach((sum, entry) => addCounts(sum, added.status.entries[entry]));
    return added;
  }
}
