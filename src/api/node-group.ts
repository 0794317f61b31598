import { z } from 'zod';
import { selectorFields } from './selector.js';

export const nodeGroupSpecSchema = z.strictObject({
  nodes: z.array(z.string().min(1).max(253)).optional(),
  ...selectorFields,
});

export type NodeGroupSpec = z.infer<typeof nodeGroupSpecSchema>;

export interface NodeGroupStatus {
  containedNodes: string[];
  nodeCount: number;
  readyNodeCount: number;
}
