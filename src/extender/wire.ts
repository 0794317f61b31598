/** The scheduler's request format (k8s.io/kube-scheduler/extender/v1). Go reads field names in any letter case. */
import { z } from 'zod';
import type { Labels } from '../api/selector.js';
import { FIRST_FAULT, isObject, validate } from '../api/validation.js';
import { RequestError } from '../http/request-error.js';
import { podRecord, type PodRecord, podSchema } from '../objects/pod.js';
import { listOf, NO_LABELS } from '../objects/schema.js';

export interface PodRequest {
  pod: PodRecord;
  labels: Labels;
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

/** An object whose field names are read in any letter case. */
function goStruct<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.infer<z.ZodObject<Shape>>> {
  const names = new Map(Object.keys(shape).map((name) => [name.toLowerCase(), name]));
  const rename = (value: unknown): unknown => {
    if (!isObject(value)) return value;
    const renamed: Record<string, unknown> = {};
    for (const key in value) {
      const name = names.get(key.toLowerCase());
      if (name) renamed[name] ??= value[key];
    }
    return renamed;
  };
  return z.preprocess(rename, z.object(shape));
}

// No policy can be in a namespace that cannot exist, so a slip of the finger would silently pass every node.
const requestedPod = podSchema.refine(({ metadata }) => /^[a-z0-9-]*$/.test(metadata?.namespace ?? ''), {
  path: ['metadata', 'namespace'],
  error: 'must be lower-case letters, digits and "-"',
});

const nodesSchema = goStruct({
  Pod: requestedPod,
  // Checked in place: z.array would copy 5,000 names, and z.object would trim the nodes.
  NodeNames: z
    .custom<string[]>(
      (names) => Array.isArray(names) && names.every((name) => typeof name === 'string'),
      'must be a list of strings',
    )
    .nullish(),
  Nodes: goStruct({
    items: listOf(z.looseObject({ metadata: z.looseObject({ name: z.string() }) })),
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
    .pipe(z.array(z.tuple([z.string(), victims])))
    .nullish();
}

const preemptSchema = goStruct({
  Pod: requestedPod,
  NodeNameToMetaVictims: victimsOf(goStruct({ UID: z.string() }).transform(({ UID }) => UID)),
  NodeNameToVictims: victimsOf(
    z.object({ metadata: z.object({ uid: z.string() }) }).transform((pod) => pod.metadata.uid),
  ),
});

function parse<T>(schema: z.ZodType<T>, body: unknown): T {
  if (!isObject(body)) throw new RequestError(400, 'the body must be a JSON object with a Pod');
  return validate(schema, body, FIRST_FAULT);
}

export function readNodesRequest(body: unknown): NodesRequest {
  const { Pod, NodeNames, Nodes } = parse(nodesSchema, body);
  if (NodeNames === undefined && Nodes === undefined)
    throw new RequestError(400, 'NodeNames or Nodes is required');
  const nodeObjects = Nodes && !NodeNames?.length ? (Nodes.items ?? []) : undefined;
  return {
    pod: podRecord(Pod),
    labels: Pod.metadata?.labels ?? NO_LABELS,
    nodeNames: nodeObjects?.map(({ metadata }) => metadata.name) ?? NodeNames ?? [],
    nodeObjects,
  };
}

export function readPreemptRequest(body: unknown): PreemptRequest {
  const { Pod, NodeNameToMetaVictims, NodeNameToVictims } = parse(preemptSchema, body);
  if (NodeNameToMetaVictims === undefined && NodeNameToVictims === undefined) {
    throw new RequestError(400, 'NodeNameToMetaVictims or NodeNameToVictims is required');
  }
  const candidates = [...(NodeNameToVictims ?? []), ...(NodeNameToMetaVictims ?? [])];
  return {
    pod: podRecord(Pod),
    labels: Pod.metadata?.labels ?? NO_LABELS,
    nodeNames: candidates.map(([node]) => node),
    victims: candidates.map(([, victims]) => victims),
  };
}
