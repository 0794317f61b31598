import { z } from 'zod';
import type { MovePhase } from './move.js';

export interface Counts {
  desired: number;
  placed: number;
  ready: number;
  waiting: number;
  misplaced: number;
}

export interface EntryStatus extends Counts {
  name: string;
  /** In a workload's entry: why the workload's own constraints give it no seats. */
  excluded?: string;
}

export interface WorkloadName {
  /** Given only by a cluster policy. */
  namespace?: string;
  kind: string;
  name: string;
}

/** A workload that a cluster policy selects, and does not place. */
export interface LeftAlone extends WorkloadName {
  reason: 'NoNodeFits' | 'OnlyCappedEntries' | 'OptedOut' | 'Superseded';
  message: string;
}

export interface WorkloadStatus extends WorkloadName, Counts {
  replicas: number;
  /** Its pods that have our gate, and those that have a pin. Both are absent where pinning is not in use. */
  gated?: number;
  pinned?: number;
  entries: EntryStatus[];
}

/** One pod's move. */
export interface MoveStatus {
  workload: string;
  pod: string;
  strategy: 'Surge' | 'Evict';
  phase: MovePhase;
  /** The groups that its replacement is meant for. */
  nodeGroupNames: readonly string[];
  /** No node had room, so its replacement is meant to make an autoscaler add one. */
  probe: boolean;
  message: string;
}

const conditionSchema = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string(),
  message: z.string(),
  observedGeneration: z.number().optional(),
  lastTransitionTime: z.string(),
});

export type Condition = z.infer<typeof conditionSchema>;

const batchSchema = z.object({
  workload: z.string(),
  revisionUID: z.string(),
  startedAt: z.string(),
  /** The policy's generation and the replicas at the start. If either changes, the batch is not judged. */
  generation: z.number(),
  replicas: z.number(),
  /** How many pods will be misplaced when every replacement has landed well. */
  expectedMisplaced: z.number(),
  /** Empty once the batch is over and only its back-off remains. */
  evictions: z.array(
    z.object({
      pod: z.string(),
      uid: z.string(),
      node: z.string(),
      requests: z.record(z.string(), z.number()),
      /** The groups of the entry that it moves to. */
      nodeGroupNames: z.array(z.string()).optional(),
      /** That room is held by pods of lower priority. */
      preempts: z.boolean().optional(),
    }),
  ),
  /** Since when nothing but its controller has kept a replacement from being created. */
  unreplacedSince: z.string().optional(),
  failures: z.number(),
  retryAt: z.string().optional(),
  lastFailure: z.string().optional(),
});

/** One workload's evictions in progress, or its back-off. Kept in `status.rounds`, so that it outlives the process. */
export type MoveBatch = z.infer<typeof batchSchema>;

const shortageSchema = z.object({
  workload: z.string(),
  revisionUID: z.string(),
  updatedAt: z.string(),
  /** The pins under which a pod waited in vain. `full`: we too saw no room, so room that we see later is news. */
  tried: z.array(z.object({ nodeGroupNames: z.array(z.string()), pinHash: z.string(), full: z.boolean() })),
  /** How many times every pin has been tried. */
  failures: z.number(),
  retryAt: z.string().optional(),
});

/** Where one revision's pinned pods found no node. Kept in `status.shortages`, so that it outlives the process. */
export type Shortage = z.infer<typeof shortageSchema>;

/** The parts of a stored status that are read back. Anything unreadable counts as absent. */
export const storedStatusSchema = z
  .looseObject({
    conditions: z.array(conditionSchema).catch([]),
    rounds: z.array(batchSchema).catch([]),
    shortages: z.array(shortageSchema).catch([]),
    schedulerNames: z.array(z.string()).catch([]),
    ownNamespace: z.string().optional().catch(undefined),
  })
  .catch({ conditions: [], rounds: [], shortages: [], schedulerNames: [] });

export type StoredStatus = z.infer<typeof storedStatusSchema>;

/** What the status controller writes. `rounds` belongs to the rebalancer, and `shortages` to pinning. */
export interface PolicyStatus extends Counts {
  observedGeneration: number;
  /** The schedulers that call us, so that the command line can tell a wrong one. Empty if not known. */
  schedulerNames: readonly string[];
  split: string;
  workloadCount: number;
  workloads: WorkloadStatus[];
  /** Null when there are none, which removes the field. */
  moves: MoveStatus[] | null;
  conditions: Condition[];
  /** These three are a cluster policy's. The command line learns from the first which namespace is exempt. */
  ownNamespace?: string;
  leftAloneCount?: number;
  leftAlone?: LeftAlone[];
}
