/** The scheduler's request format (k8s.io/kube-scheduler/extender/v1). Go reads field names in any letter case. */
import { z } from 'zod';
import { FIRST_FAULT, isObject, validate } from '../api/validation.js';
import { RequestError } from '../http/request-error.js';
import { LONGEST_NAME } from '../objects/pod-limits.js';
import { podRecord, type PodRecord, podSchema } from '../objects/pod.js';
import { listOf } from '../objects/schema.js';
import type { Query } from '../split/eligibility.js';
import { checkNodeCount, checkPod, checkVictimCount, type ClusterSize } from './limits.js';

export interface PodRequest extends Pick<Query, 'preemption'> {
  pod: PodRecord;
  nodeNames: readonly string[];
}

export interface NodesRequest extends PodRequest {
  /** Set if the request held whole Node objects, which the reply must then return untouched. */
  nodeObjects: readonly unknown[] | undefined;
}

export interface MetaVictims {
  Pods: { UID: string }[];
  NumPDBViolations: number;
}

export interface PreemptRequest extends PodRequest {
  /** In the order of `nodeNames`. */
  victims: readonly MetaVictims[];
}

/** The named fields of an object, in whatever letter case it has them. */
function goFields(value: unknown, ...names: string[]): Record<string, unknown> {
  const fields: Record<string, unknown> = {};
  if (!isObject(value)) return fields;
  for (const key in value) {
    const name = names.find((name) => name.length === key.length && name.toLowerCase() === key.toLowerCase());
    if (name) fields[name] ??= value[key];
  }
  return fields;
}

/** An object whose field names are read in any letter case. */
function goStruct<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.infer<z.ZodObject<Shape>>> {
  const names = Object.keys(shape);
  return z.preprocess((value) => (isObject(value) ? goFields(value, ...names) : value), z.object(shape));
}

// No policy can be in a namespace that cannot exist, so a slip of the finger would silently pass every node.
const requestedPod = podSchema.refine(({ metadata }) => /^[a-z0-9-]*$/.test(metadata?.namespace ?? ''), {
  path: ['metadata', 'namespace'],
  error: 'must be lower-case letters, digits and "-"',
});

const nodeName = z.string().max(LONGEST_NAME);

const nodesSchema = z.object({
  Pod: requestedPod,
  // Checked in place: z.array would copy 5,000 names.
  NodeNames: z
    .custom<string[]>(
      (names) =>
        Array.isArray(names) &&
        names.every((name) => typeof name === 'string' && name.length <= LONGEST_NAME),
      `must be a list of strings of at most ${LONGEST_NAME} characters`,
    )
    .nullish(),
  Nodes: goStruct({
    items: listOf(z.object({ metadata: z.object({ name: nodeName }) })),
  }).nullish(),
});

/** Read as a list of pairs, because a list stops at its first fault and z.record does not. */
function victimsOf(pod: z.ZodType<string>): z.ZodType<[string, MetaVictims][] | null | undefined> {
  const victims = goStruct({ Pods: listOf(pod), NumPDBViolations: z.int().nullish() })
    .nullable()
    .transform((read) => ({
      Pods: (read?.Pods ?? []).map((UID) => ({ UID })),
      NumPDBViolations: read?.NumPDBViolations ?? 0,
    }));
  return z
    .custom<Record<string, unknown>>(isObject, 'must be an object')
    .transform((byNode): unknown => Object.entries(byNode))
    .pipe(z.array(z.tuple([nodeName, victims])))
    .nullish();
}

const preemptSchema = z.object({
  Pod: requestedPod,
  NodeNameToMetaVictims: victimsOf(goStruct({ UID: z.string() }).transform(({ UID }) => UID)),
  NodeNameToVictims: victimsOf(
    z.object({ metadata: z.object({ uid: z.string() }) }).transform((pod) => pod.metadata.uid),
  ),
});

/** The body's fields, not yet validated: that makes copies, so the limits are checked first. */
function fieldsOf(body: unknown, schema: z.ZodObject): Record<string, unknown> {
  if (!isObject(body)) throw new RequestError(400, 'the body must be a JSON object with a Pod');
  return goFields(body, ...Object.keys(schema.shape));
}

const itemsOf = (list: unknown): readonly unknown[] => (Array.isArray(list) ? list : []);

export function readNodesRequest(body: unknown, cluster: ClusterSize): NodesRequest {
  const fields = fieldsOf(body, nodesSchema);
  const items = itemsOf(goFields(fields.Nodes, 'items').items);
  checkPod(fields.Pod);
  checkNodeCount(Math.max(itemsOf(fields.NodeNames).length, items.length), cluster);
  const { Pod, NodeNames, Nodes } = validate(nodesSchema, fields, FIRST_FAULT);
  if (NodeNames === undefined && Nodes === undefined)
    throw new RequestError(400, 'NodeNames or Nodes is required');
  const nodes = Nodes && !NodeNames?.length ? (Nodes.items ?? []) : undefined;
  return {
    pod: podRecord(Pod),
    nodeNames: nodes?.map(({ metadata }) => metadata.name) ?? NodeNames ?? [],
    nodeObjects: nodes && items,
  };
}

export function readPreemptRequest(body: unknown, cluster: ClusterSize): PreemptRequest {
  const fields = fieldsOf(body, preemptSchema);
  const maps = [fields.NodeNameToVictims, fields.NodeNameToMetaVictims].filter(isObject);
  const nodeNames = maps.flatMap((map) => Object.keys(map));
  checkPod(fields.Pod);
  checkNodeCount(nodeNames.length, cluster);
  const pods = maps.flatMap((map) => Object.values(map)).map((ofNode) => goFields(ofNode, 'Pods').Pods);
  checkVictimCount(
    pods.reduce((sum: number, list) => sum + itemsOf(list).length, 0),
    cluster,
  );
  const { Pod, NodeNameToMetaVictims, NodeNameToVictims } = validate(preemptSchema, fields, FIRST_FAULT);
  if (NodeNameToMetaVictims === undefined && NodeNameToVictims === undefined) {
    throw new RequestError(400, 'NodeNameToMetaVictims or NodeNameToVictims is required');
  }
  const candidates = [...(NodeNameToVictims ?? []), ...(NodeNameToMetaVictims ?? [])];
  return {
    pod: podRecord(Pod),
    nodeNames,
    victims: candidates.map(([, victims]) => victims),
    preemption: { violatesBudget: candidates.some(([, victims]) => victims.NumPDBViolations > 0) },
  };
}
