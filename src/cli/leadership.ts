/** Whether some replica leads. The commands count pods afresh, so their counts alone would not show it. */
import { isUnheld } from '../kube/lease.js';
import { keyOf } from '../objects/resources.js';
import type { Snapshot } from './load.js';

/** Undefined if one does, or if that cannot be told. Each policy's status names the Lease. */
export async function whyLeaderless({ state, live }: Snapshot, now: number): Promise<string | undefined> {
  const named = state.policies.values().flatMap(({ status: { lease } }) => lease ?? []);
  const leases = [...new Map(named.map((lease) => [keyOf(lease), lease])).values()];
  if (!live || leases.length === 0) return undefined;
  for (const lease of leases) if (!(await isUnheld(live.client, lease, now))) return undefined;
  return `no replica of kube-apportion leads (Lease ${leases.map(keyOf).join(', ')}), so no pod is pinned, replaced or moved; start one, or run: kube-apportion ungate`;
}
