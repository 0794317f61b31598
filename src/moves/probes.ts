/**
 * A probe is a surge for which no node has room: its pinned replacement asks an autoscaler for one. Each node group
 * has one probe at a time in the whole cluster, and backs off when a probe gets no node.
 */
import { type ProbeBackOff, probeBackOffSchema, type Surge } from '../api/move.js';
import { isObject } from '../api/validation.js';
import { doubled } from '../kube/backoff.js';
import { messageOf } from '../kube/errors.js';
import { timestamp } from '../kube/text.js';
import { type Context, patchStatus } from '../leader/context.js';
import type { GroupRecord } from '../objects/custom-resources.js';
import { RESOURCES } from '../objects/resources.js';
import type { Workload } from '../seats/selection.js';

// A group is shared, so no policy may ask for more.
const LONGEST_BACKOFF_MS = 60 * 60_000;

export class Probes {
  /** What this leader has written, by group. The watched copy lags, and an older CRD drops the field. */
  private readonly written = new Map<string, ProbeBackOff | null>();
  /** When each workload sent a probe, by its UID, unless a move of it has succeeded since. */
  private readonly sentAt = new Map<string, number>();

  constructor(private readonly context: Context) {
    context.state.groups.changes.add((_, before, after) => {
      if (before && before.uid !== after?.uid) this.written.delete(before.name);
    }, context.signal);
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
    const times = this.groupsOf(groups).flatMap((group) => this.backOffOf(group)?.retryAt ?? []);
    return Math.max(0, ...times.map(Date.parse));
  }

  async failed({ nodeGroupNames, startedAt }: Surge, retryAfterMs: number): Promise<void> {
    for (const group of this.groupsOf(nodeGroupNames)) {
      const { failures = 0, startedAt: counted } = this.backOffOf(group) ?? {};
      if (counted === startedAt) continue;
      const retryAt = this.context.clock.now() + doubled(retryAfterMs, failures, LONGEST_BACKOFF_MS);
      await this.save(group, { failures: failures + 1, retryAt: timestamp(retryAt), startedAt });
    }
  }

  /** A pod has moved there, so the groups may be growing again. */
  async succeeded(groups: readonly string[], { uid }: Workload): Promise<void> {
    this.sentAt.delete(uid);
    for (const group of this.groupsOf(groups)) if (this.backOffOf(group)) await this.save(group, null);
  }

  private groupsOf(names: readonly string[]): GroupRecord[] {
    return names.flatMap((name) => this.context.state.groups.get(name) ?? []);
  }

  private backOffOf({ name, status }: GroupRecord): ProbeBackOff | undefined {
    if (this.written.has(name)) return this.written.get(name) ?? undefined;
    return probeBackOffSchema.safeParse(isObject(status) && status.probe).data;
  }

  /** It is in force at once, even if the write fails. */
  private async save(group: GroupRecord, probe: ProbeBackOff | null): Promise<void> {
    const { context } = this;
    this.written.set(group.name, probe);
    await patchStatus(context, RESOURCES.groups, group, { probe }).catch((error: unknown) => {
      if (!context.signal.aborted)
        context.log.warn({ group: group.name, error: messageOf(error) }, 'status.probe not saved');
    });
  }
}
