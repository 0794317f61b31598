import { z } from 'zod';
import type { Labels } from '../api/selector.js';
import { validate } from '../api/validation.js';
import { type Identity, identityOf, metadataSchema, optsOut } from './metadata.js';

const namespaceSchema = z.object({ metadata: metadataSchema });

export interface NamespaceRecord extends Identity {
  labels: Labels;
  optedOut: boolean;
}

export function namespaceRecord(object: unknown): NamespaceRecord {
  const { metadata } = validate(namespaceSchema, object);
  const identity = identityOf(metadata);
  // The API server adds this label, which a manifest lacks.
  const labels = { ...metadata.labels, 'kubernetes.io/metadata.name': identity.name };
  return { ...identity, labels, optedOut: optsOut(metadata) };
}
