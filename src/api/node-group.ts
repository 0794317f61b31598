import { z } from 'zod';
import { integer, names, time } from './fields.js';
import { podOverridesSchema } from './pod-overrides.js';
import { selectorFields } from './selector.js';

export const objectName = z.string().min(1).max(253);

export const nodeGroupSpecSchema = z
  .strictObject({
    nodes: z.array(objectName).optional().describe('Names of nodes that are members whatever their labels.'),
    ...selectorFields,
    podOverrides: podOverridesSchema.optional(),
  })
  .describe(
    'The members are the nodes named here, plus those that match both matchLabels and matchExpressions. With no names and no selector the group has no members.',
  );

export type NodeGroupSpec = z.infer<typeof nodeGroupSpecSchema>;

const probeBackOffSchema = z.object({
  failures: integer('Failed probes in a row.'),
  retryAt: time('No probe starts before this time.'),
  startedAt: time('When the last probe began. It keeps a new leader from counting that probe again.'),
});

export const nodeGroupStatusSchema = z.object({
  containedNodes: names('The names of the members that exist, sorted.'),
  nodeCount: integer('How many members exist.'),
  readyNodeCount: integer('How many members are Ready.'),
  probe: probeBackOffSchema.optional().describe('Present while probes have brought the group no node.'),
});

export type NodeGroupStatus = z.infer<typeof nodeGroupStatusSchema>;

/** The part that is read back. Anything unreadable counts as absent. */
export const storedGroupStatusSchema = z
  .looseObject({ probe: probeBackOffSchema.optional().catch(undefined) })
  .catch({});

export type StoredGroupStatus = z.infer<typeof storedGroupStatusSchema>;
