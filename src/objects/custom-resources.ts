/** Records of our two resources. One that is invalid is kept, with its fault, so that the fault can be shown. */
import { z } from 'zod';
import { type NodeGroupSpec, nodeGroupSpecSchema } from '../api/node-group.js';
import { type StoredStatus, storedStatusSchema } from '../api/policy-status.js';
import {
  type PolicySpec,
  policySpecSchema,
  readableSelectors,
  type ResourceSelector,
} from '../api/policy.js';
import { describeFaults, faultsOf, validate, withoutNulls } from '../api/validation.js';
import { CompiledPolicy } from '../placement/compiled-policy.js';
import { type Identity, identityOf, metadataSchema } from './metadata.js';

const envelopeSchema = z.object({
  metadata: metadataSchema,
  spec: z.unknown().optional(),
  status: z.unknown().optional(),
});

export interface GroupRecord extends Identity {
  /** Empty if the group is invalid. */
  spec: NodeGroupSpec;
  fault: string | undefined;
  status: unknown;
}

export interface Rebalance {
  /** Undefined: a surge where the workload allows it, and else an eviction. */
  strategy: NonNullable<PolicySpec['rebalance']>['strategy'];
  maxUnavailable: number;
  retryAfterMs: number;
}

export interface PolicyRecord extends Identity {
  generation: number;
  /** As stored; only for telling whether it changed. */
  spec: unknown;
  selectors: readonly ResourceSelector[];
  /** Exactly one of `compiled` and `fault` is set. */
  compiled: CompiledPolicy | undefined;
  fault: string | undefined;
  inject: PolicySpec['inject'];
  /** Undefined when the policy does not ask for rebalancing. */
  rebalance: Rebalance | undefined;
  status: StoredStatus;
}

/** Unknown fields are no fault here: the CRDs may be a release ahead of us during an upgrade. */
function faultOf(schema: z.ZodType, spec: unknown): string | undefined {
  const faults = faultsOf(schema, spec).filter(({ unknownField }) => !unknownField);
  return describeFaults(faults.map((fault) => ({ ...fault, field: fault.field || 'spec' }))) || undefined;
}

export function groupRecord(object: unknown): GroupRecord {
  const envelope = validate(envelopeSchema, object);
  const spec = withoutNulls(envelope.spec ?? {});
  const fault = faultOf(nodeGroupSpecSchema, spec);
  const { metadata, status } = envelope;
  return { ...identityOf(metadata), spec: fault ? {} : (spec as NodeGroupSpec), fault, status };
}

export function policyRecord(object: unknown): PolicyRecord {
  const envelope = validate(envelopeSchema, object);
  const spec = withoutNulls(envelope.spec);
  const fault = faultOf(policySpecSchema, spec);
  const valid = fault ? undefined : (spec as PolicySpec);
  return {
    ...identityOf(envelope.metadata),
    generation: envelope.metadata.generation ?? 0,
    spec,
    selectors: valid?.resourceSelectors ?? readableSelectors(spec),
    compiled: valid && new CompiledPolicy(valid.placement),
    fault,
    inject: valid?.inject,
    rebalance: valid?.rebalance && {
      strategy: valid.rebalance.strategy,
      maxUnavailable: valid.rebalance.maxUnavailable ?? 1,
      retryAfterMs: (valid.rebalance.retryAfterSeconds ?? 300) * 1000,
    },
    status: storedStatusSchema.parse(envelope.status),
  };
}
