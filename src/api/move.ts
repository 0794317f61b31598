import { z } from 'zod';

const reference = z.object({ name: z.string(), uid: z.string() });

export const surgeSchema = z.object({
  /** It tells the released pod from a copy. */
  podUID: z.string(),
  replicaSet: reference,
  deploymentUID: z.string(),
  /** If one of these changes, the move is judged afresh. A move of 0.2.0 has no `replicaSetGeneration`. */
  replicaSetGeneration: z.number().optional(),
  policy: z.object({ name: z.string(), uid: z.string(), generation: z.number() }),
  replicas: z.number(),
  startedAt: z.iso.datetime(),
  /** How many pods were misplaced at the start. */
  misplaced: z.number(),
  /** How many pods were to move together. */
  batchSize: z.number(),
  /** The creation time of the ReplicaSet's newest pod at the start, in seconds. A replacement is newer. */
  newestPod: z.number(),
  /** The pod leaves a node that is being drained, so its replacement may go to any group, and no room is set aside. */
  drain: z.boolean().optional(),
  /** For a drain, how many pods were available at the start. It is over when as many are again. */
  available: z.number().optional(),
  /** The pod is in the right entry, and is replaced only so that a minimum is held by a pod that is pinned there. */
  unpinned: z.boolean().optional(),
  /** We gave the pod `safe-to-evict`, and take that away if it is put back. */
  marked: z.boolean().optional(),
  /** The groups that the replacement is meant for. */
  nodeGroupNames: z.array(z.string()),
  /** The node on which room is set aside. A move of 0.2.0 may have none. */
  node: z.string().optional(),
});

/** A move that starts the replacement first. It is kept on the released pod, so that any leader can end it. */
export type Surge = z.infer<typeof surgeSchema>;

/** A surge goes through the first four in order. An eviction begins with `Evicting`. */
export const MOVE_PHASES = ['Creating', 'Scheduling', 'Starting', 'Evicting', 'Undoing'] as const;

export type MovePhase = (typeof MOVE_PHASES)[number];

/** A cancelled move was overtaken by a change, such as a rollout. Only a failed one is followed by a back-off. */
export const MOVE_OUTCOMES = ['succeeded', 'failed', 'cancelled'] as const;

export type MoveOutcome = (typeof MOVE_OUTCOMES)[number];
