import { z } from 'zod';
import { validate } from '../api/validation.js';
import { type Identity, identityOf, metadataSchema } from './metadata.js';
import { namespaced } from './resources.js';

export const BUDGETS = namespaced('policy/v1', 'PodDisruptionBudget', 'poddisruptionbudgets');

const count = z.number().default(0);

const budgetSchema = z.object({
  metadata: metadataSchema,
  status: z.object({ disruptionsAllowed: count, currentHealthy: count, desiredHealthy: count }).prefault({}),
});

export interface BudgetRecord extends Identity {
  generation: number;
  allowsEviction: boolean;
  /** It has the healthy pods that it needs, so it would allow an eviction if there were one more. */
  isMet: boolean;
}

export function budgetRecord(object: unknown): BudgetRecord {
  const { metadata, status } = validate(budgetSchema, object);
  return {
    ...identityOf(metadata),
    generation: metadata.generation ?? 0,
    allowsEviction: status.disruptionsAllowed > 0,
    isMet: status.currentHealthy >= status.desiredHealthy,
  };
}
