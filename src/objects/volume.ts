import { z } from 'zod';
import { labelOf } from '../api/selector.js';
import { validate } from '../api/validation.js';
import type { NodeTerm } from '../placement/fit.js';
import { type Identity, identityOf, metadataSchema } from './metadata.js';
import { NO_LABELS, nodeSelectorSchema, text } from './schema.js';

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
  /** It names its nodes, so no new node will ever reach it. */
  local: boolean;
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
  const reach: readonly NodeTerm[] | undefined = spec?.nodeAffinity?.required?.nodeSelectorTerms ?? byZone;
  return { ...identityOf(metadata), reach, local: reach?.every(namesNodes) ?? false };
}

/** Drivers of local storage use kubernetes.io/hostname, or a label of their own such as topology.topolvm.io/node. */
function namesNodes({ matchExpressions, matchFields }: NodeTerm): boolean {
  return [...(matchExpressions ?? []), ...(matchFields ?? [])].some(
    ({ key, operator }) => operator === 'In' && /^metadata\.name$|\/(hostname|node|nodename)$/.test(key),
  );
}
