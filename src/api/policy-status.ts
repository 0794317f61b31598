import { z } from 'zod';

export interface Counts {
  desired: number;
  placed: number;
  ready: number;
  waiting: number;
  misplaced: number;
}

export interface EntryStatus extends Counts {
  name: string;
}

export interface WorkloadStatus extends Counts {
  kind: string;
  name: string;
  replicas: number;
  entries: EntryStatus[];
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
    }),
  ),
  failures: z.number(),
  retryAt: z.string().optional(),
  lastFailure: z.string().optional(),
});

/** One workload's evictions in progress, or its back-off. Kept in `status.rounds`, so that it outlives the process. */
export type MoveBatch = z.infer<typeof batchSchema>;

/** The parts of a stored status that are read back. Anything unreadable counts as absent. */
export const storedStatusSchema = z
  .looseObject({
    conditions: z.array(conditionSchema).catch([]),
    rounds: z.array(batchSchema).catch([]),
    schedulerNames: z.array(z.string()).catch([]),
  })
  .catch({ conditions: [], rounds: [], schedulerNames: [] });

export type StoredStatus = z.infer<typeof storedStatusSchema>;

/** What the status controller writes. `rounds` belongs to the rebalancer. */
export interface PolicyStatus extends Counts {
  observedGeneration: number;
  /** The schedulers that call us, so that the command line can tell a wrong one. Empty if not known. */
  schedulerNames: readonly string[];
  split: string;
  workloadCount: number;
  workloads: WorkloadStatus[];
  conditions: Condition[];
}
