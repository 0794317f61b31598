/** How much a request of the scheduler may hold. Each check throws the refusal. */
import { RequestError } from '../http/request-error.js';
import { whyTooLarge } from '../objects/pod-limits.js';
import type { ClusterState } from '../state/cluster-state.js';

export type ClusterSize = Pick<ClusterState, 'nodes' | 'pods'>;

// The limits grow with the cluster, so that none is too large for them. This is the room for objects that the watches
// have not shown yet: four times the nodes that Kubernetes supports.
const MOST_UNSEEN = 20_000;

/** No stored object has room for so many, and parsing a million would hold up every other request for a second. */
export const MOST_FIELDS = 200_000;

function checkCount(count: number, noun: string, known: number): void {
  if (count <= known + MOST_UNSEEN) return;
  const limit = `${known + MOST_UNSEEN} (${MOST_UNSEEN} more than the cluster has)`;
  throw new RequestError(413, `the request names ${count} ${noun}, and the limit is ${limit}`);
}

export const checkNodeCount = (count: number, { nodes }: ClusterSize): void =>
  checkCount(count, 'nodes', nodes.size);

export const checkVictimCount = (count: number, { pods }: ClusterSize): void =>
  checkCount(count, 'victim pods', pods.size);

export function checkPod(pod: unknown): void {
  const reason = whyTooLarge(pod);
  if (reason) throw new RequestError(413, reason);
}
