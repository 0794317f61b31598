import type { NodeGroupStatus } from '../api/node-group.js';
import type { Context } from '../leader/context.js';
import { onCurrent, reconciler } from '../leader/queues.js';
import { isStored, patchStatus } from '../leader/writes.js';
import type { ClusterState } from '../state/cluster-state.js';

// Nodes come and go in batches, and a large group's status is a large write.
const SETTLE_MS = 1000;
const WRITES_PER_SECOND = 10;

function groupStatusOf(state: ClusterState, group: string): NodeGroupStatus {
  const containedNodes = [...state.membership.nodesOf(group)].sort();
  const readyNodeCount = containedNodes.filter((name) => state.nodes.get(name)?.ready).length;
  return { containedNodes, nodeCount: containedNodes.length, readyNodeCount };
}

export function keepGroupStatus(context: Context): void {
  const { state, signal } = context;
  const queue = reconciler(context, 'node group status', WRITES_PER_SECOND, (name) => {
    const group = state.groups.get(name);
    const status = groupStatusOf(state, name);
    if (!group || isStored(status, group.status)) return undefined;
    return async () => void (await patchStatus(context, state.groups, group, status));
  });
  const check = (groups: readonly string[] = []): void =>
    groups.forEach((group) => queue.add(group, SETTLE_MS));

  state.groups.changes.add(({ name }) => check([name]), signal);
  state.membership.changes.add((_, before, after) => check([...(before ?? []), ...(after ?? [])]), signal);
  state.nodes.changes.add(({ name }, before, after) => {
    if (before?.ready !== after?.ready) check(state.membership.groupsOf(name));
  }, signal);
  onCurrent(context, () => [...state.groups.values()].forEach(({ name }) => queue.add(name)));
}
