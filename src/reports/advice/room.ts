/** What to do for a pod that no node of its entry can take, by the cause. */
import { plural } from '../../kube/text.js';
import { whyUnfit } from '../../seats/fit.js';
import type { Managed } from '../../split/eligibility.js';
import { entryOf } from '../../split/occupancy.js';
import { obstacleAmong } from '../entry-obstacle.js';

function rolloutAdvice({ state, compiled, revision }: Managed, entry: number): string | undefined {
  const old = state.workloads
    .revisionsOf(revision.workload)
    .filter(({ uid, adapter }) => uid !== revision.uid && !adapter.runsToCompletion)
    .flatMap(({ uid }) => [...state.podIndex.byOwner.get(uid)])
    .filter((pod) => pod.node && entryOf(state, compiled, pod) === entry);
  const { name } = compiled.entries[entry] ?? {};
  return old.length > 0
    ? `Its rollout has no room for a surge: the old revision still has ${plural(old.length, 'pod')} in ${name}. Raise the workload's maxUnavailable, so that old pods leave first, or add a node.`
    : undefined;
}

/** Undefined if the entry simply has no nodes, or full ones. */
export function adviceByCause(managed: Managed, entry: number): string | undefined {
  const { state, query, policy, compiled } = managed;
  const { requirements, pin } = query.pod;
  const { name } = compiled.entries[entry] ?? {};
  const nodes = [...state.nodesOf(compiled, entry)];
  const obstacle = obstacleAmong(nodes, requirements);
  if (obstacle?.reason === 'SelectorUnmet') {
    const autoscaler = pin ? ', or let an autoscaler add one' : '';
    return `No node of ${name} meets its node selector and affinity. Change those, or label a node to match${autoscaler}.`;
  }
  if (obstacle?.reason === 'UntoleratedTaint') {
    const remedy = policy.inject
      ? "the node group's podOverrides, or to the pod template"
      : 'the pod template';
    return `The nodes of ${name} have the taint ${obstacle.taint}. Add a toleration for it to ${remedy}.`;
  }
  if (obstacle)
    return `Even an empty node of ${name} is ${obstacle.why}. Lower its requests, or use larger nodes.`;
  if (nodes.length > 0 && nodes.every((node) => whyUnfit(node, { ...requirements, requests: {} }, {})))
    return `The nodes of ${name} that would suit it are not Ready, cordoned, or starting or leaving. Restore one, or add another.`;
  return rolloutAdvice(managed, entry);
}
