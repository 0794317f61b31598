/** Judges our own kinds as `kubectl apply` would. */
import { z } from 'zod';
import { nodeGroupSpecSchema } from '../api/node-group.js';
import { clusterPolicySpecSchema, policySpecSchema } from '../api/policy.js';
import { type Fault, faultsOf, withoutNulls } from '../api/validation.js';
import type { Resource } from '../kube/resource.js';
import { metadataSchema } from '../objects/metadata.js';
import { RESOURCES } from '../objects/resources.js';
import type { Manifest } from './manifests.js';

const anything = z.unknown().optional();
const DNS_NAME = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

const envelope = {
  apiVersion: anything,
  kind: anything,
  status: anything,
  metadata: z.strictObject({
    ...metadataSchema.shape,
    name: z.string().max(253).regex(DNS_NAME, 'must be lower-case letters, digits, "-" and "."'),
    generateName: anything,
    selfLink: anything,
    finalizers: anything,
    managedFields: anything,
    deletionGracePeriodSeconds: anything,
  }),
};

const OUR_SCHEMAS = new Map<Resource, z.ZodType>([
  [RESOURCES.groups, z.strictObject({ ...envelope, spec: nodeGroupSpecSchema.optional() })],
  [RESOURCES.policies, z.strictObject({ ...envelope, spec: policySpecSchema })],
  [RESOURCES.clusterPolicies, z.strictObject({ ...envelope, spec: clusterPolicySpecSchema })],
]);

const namedSchema = z.object({ metadata: z.object({ name: z.string().min(1) }) });
// As a Job that is a deployment tool's hook has it.
const generatedSchema = z.object({ metadata: z.object({ generateName: z.string().min(1) }) });

/** Other projects' kinds that share a name or an API group with ours. */
const NEIGHBOURS = /^(policy\.karmada\.io|apps\.kubeedge\.io)\/| (OverridePolicy|ServiceAccountAccess)$/;
const isNeighbour = ({ apiVersion, kind }: Manifest): boolean => NEIGHBOURS.test(`${apiVersion} ${kind}`);

/** A manifest with our kind or our API version, but not both, is a slip and must not be passed over. */
function slipsIn(manifest: Manifest): Fault[] {
  if (isNeighbour(manifest)) return [];
  const { apiVersion, kind } = manifest;
  const ours = [...OUR_SCHEMAS.keys()];
  const sameKind = ours.find((resource) => resource.kind === kind);
  if (sameKind) return [{ field: 'apiVersion', message: `must be ${sameKind.apiVersion} for a ${kind}` }];
  const kinds = ours.flatMap((resource) => (resource.apiVersion === apiVersion ? resource.kind : []));
  return kinds.length > 0
    ? [{ field: 'kind', message: `must be ${kinds.join(' or ')} in ${apiVersion}` }]
    : [];
}

/** One line for each of our kinds of which the files hold only another project's. */
export function mistakenKinds(manifests: readonly Manifest[]): string[] {
  return [...OUR_SCHEMAS.keys()].flatMap(({ apiVersion, kind }) => {
    const ofKind = manifests.filter((manifest) => manifest.kind === kind);
    const foreign = ofKind.find(isNeighbour);
    if (!foreign || ofKind.some((manifest) => manifest.apiVersion === apiVersion)) return [];
    return `${foreign.where}: a ${kind} of ${foreign.apiVersion} is passed over; kube-apportion reads those of ${apiVersion}`;
  });
}

/** `resource` is undefined for a kind that is not read. */
export function faultsIn(manifest: Manifest, resource: Resource | undefined): Fault[] {
  if (!resource) return slipsIn(manifest);
  const schema = OUR_SCHEMAS.get(resource);
  if (schema) return faultsOf(schema, withoutNulls(manifest.object));
  return generatedSchema.safeParse(manifest.object).success ? [] : faultsOf(namedSchema, manifest.object);
}
