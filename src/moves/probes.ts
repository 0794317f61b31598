/**
 * A probe is a surge for which no node has room: its pinned replacement asks an autoscaler for one. Each node group
 * has one probe at a time in the whole cluster, and backs off when a probe gets no node.
 */
import { doubled } from '../kube/backoff.js';
import { timestamp } from '../kube/text.js';
import type { Context } from '../leader/context.js';
import { StatusField } from '../leader/status-field.js';
import type { GroupRecord } from '../objects/custom-resources.js';
import type { Workload } from '../seats/selection.js';
import type { Move } from './move.js';

// A group is shared, so no policy may ask for more.
const LONGEST_BACKOFF_MS = 60 * 60_000;

export class Probes {
  private readonly backOffs: StatusField<GroupRecord, 'probe'>;
  /** When each workload sent a probe, by its UID, unless a move of it has succeeded since. */
  private readonly sentAt = new Map<string, number>();

  constructor(private readonly context: Context) {
    const { groups } = context.state;
    this.backOffs = new StatusField(context, { changes: groups.changes, storeOf: () => groups }, 'probe');
    context.state.workloads.changes.add(
      ({ uid }, _, after) => after ?? this.sentAt.delete(uid),
      context.signal,
    );
  }

  /** The lowest goes first, so that a workload which no new node would suit does not keep the others from their turn. */
  turnOf({ uid }: Workload): number {
    return this.sentAt.get(uid) ?? 0;
  }

  sent({ uid }: Workload): void {
    this.sentAt.set(uid, this.context.clock.now());
  }

  /** When all of the groups may be probed again, in milliseconds since the epoch. */
  retryAt(groups: readonly string[]): number {
    const times = this.groupsOf(groups).flatMap((group) => this.backOffs.of(group)?.retryAt ?? []);
    return Math.max(0, ...times.map(Date.parse));
  }

  async failed({ policy, surge }: Move): Promise<void> {
    if (!surge || !policy?.rebalance) return;
    const { nodeGroupNames, startedAt } = surge;
    for (const group of this.groupsOf(nodeGroupNames)) {
      const { failures = 0, startedAt: counted } = this.backOffs.of(group) ?? {};
      if (counted === startedAt) continue;
      const retryAt =
        this.context.clock.now() + doubled(policy.rebalance.retryAfterMs, failures, LONGEST_BACKOFF_MS);
      await this.backOffs.trySave(group, { failures: failures + 1, retryAt: timestamp(retryAt), startedAt });
    }
  }

  /** Pods have moved there, so the groups may be growing again. */
  async succeeded({ revision, pods }: Move): Promise<void> {
    this.sentAt.delete(revision?.workload.uid ?? '');
    for (const group of this.groupsOf(pods.flatMap(({ nodeGroupNames }) => nodeGroupNames)))
      await this.backOffs.trySave(group, undefined);
  }

  private groupsOf(names: readonly string[]): GroupRecord[] {
    return names.flatMap((name) => this.context.state.groups.get(name) ?? []);
  }
}
