import { z } from 'zod';
import { labelOf } from '../api/selector.js';
import { validate } from '../api/validation.js';
import type { NodeTerm } from '../placement/fit.js';
import {
  type Identity,
  identityOf,
  metadataSchema,
  NO_LABELS,
  nodeSelectorSchema,
  text,
} from './object-schema.js';

const claimSchema = z.object({ metadata: metadataSchema, spec: z.object({ volumeName: text }).nullish() });

const volumeSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ nodeAffinity: z.object({ required: nodeSelectorSchema }).nullish() }).nullish(),
});

export interface ClaimRecord extends Identity {
  volume: string | undefined;
}

export interface VolumeRecord extends Identity {
  /** The nodes that can use it; undefined if all can. */
  reach: readonly NodeTerm[] | undefined;
}

const ZONE = 'topology.kubernetes.io/zone';

export function claimRecord(object: unknown): ClaimRecord {
  const { metadata, spec } = validate(claimSchema, object);
  return { ...identityOf(metadata), volume: spec?.volumeName || undefined };
}

export function volumeRecord(object: unknown): VolumeRecord {
  const { metadata, spec } = validate(volumeSchema, object);
  // Older volumes name their zones in a label instead. The scheduler lets nodes without a zone use them too.
  const zones = labelOf(metadata.labels ?? NO_LABELS, ZONE)?.split('__');
  const byZone = zones && [
    { matchExpressions: [{ key: ZONE, operator: 'In', values: zones }] },
    { matchExpressions: [{ key: ZONE, operator: 'DoesNotExist' }] },
  ];
  return { ...identityOf(metadata), reach: spec?.nodeAffinity?.required?.nodeSelectorTerms ?? byZone };
}
