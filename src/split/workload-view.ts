/** A workload under its policy: how it is placed, which seats its pods hold, and how many are misplaced. */
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import type { CompiledPolicy } from '../seats/compiled-policy.js';
import { type Placing, placingOf } from '../seats/placing.js';
import type { Workload } from '../seats/selection.js';
import type { ClusterState } from '../state/cluster-state.js';
import { templateOfWorkload } from './admitted-template.js';
import { Distribution } from './distribution.js';
import { type Governed, governedBy } from './governed.js';

export interface WorkloadView {
  workload: Workload;
  /** The policy's rules, as the workload's own constraints leave them. */
  compiled: CompiledPolicy;
  /** Of its next pod. */
  placing: Placing;
  /** The revision that makes that pod. */
  current: Governed | undefined;
  /** Those of its revisions that have pods, the current one first. */
  distributions: readonly Distribution[];
  /** Pods that are released for a move. They count as placed, and as misplaced. */
  released: readonly PodRecord[];
}

/** Undefined if the policy has no rules for the workload. */
export function viewWorkload(
  state: ClusterState,
  policy: PolicyRecord,
  workload: Workload,
): WorkloadView | undefined {
  const template = templateOfWorkload(state, workload);
  const compiled = template && state.fit.rulesFor(policy, template);
  if (!compiled) return undefined;
  const revisions = state.workloads.revisionsOf(workload);
  const distributions = revisions
    .filter(({ uid }) => state.podIndex.byOwner.get(uid).size > 0)
    .map(
      (one) =>
        Distribution.of(state, one, policy) ?? new Distribution(governedBy(state, policy, compiled, one)),
    );
  const released = revisions.flatMap(({ owner }) => state.podIndex.releasedFrom(owner));
  const placing = placingOf(policy.inject, revisions[0]?.owner.template);
  const current = revisions[0] && governedBy(state, policy, compiled, revisions[0]);
  return { workload, compiled, placing, current, distributions, released };
}
