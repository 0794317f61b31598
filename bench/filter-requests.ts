/** The scheduler's request for the next pod of the synthetic cluster's first workload. */
import { type Json, merge } from '../test/support/objects.js';
import { NODE_COUNT, nodeName, syntheticPod, times } from './synthetic-objects.js';

export const Pod = merge(JSON.parse(syntheticPod(0, 999, 1, 0, NODE_COUNT)) as Json, {
  spec: { nodeName: '' },
  status: null,
});
export const withNames = (count: number, pod = Pod): Buffer =>
  Buffer.from(JSON.stringify({ Pod: pod, Nodes: null, NodeNames: times(count, nodeName) }));
export const names = withNames(NODE_COUNT);
