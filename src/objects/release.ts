/** What a pod that we have taken out of its ReplicaSet says of itself. */
import { MOVE, RELEASED, TEMPLATE_HASH } from '../api/annotations.js';
import { type Surge, surgeSchema } from '../api/move.js';
import type { Metadata } from './metadata.js';

export interface Release {
  /** The label that it had. */
  templateHash: string;
  /** Undefined if the annotation is damaged, or was copied from another pod. */
  surge: Surge | undefined;
  /** It has an owner reference, so it is deleted with its Deployment. */
  owned: boolean;
}

function readSurge(text = ''): Surge | undefined {
  try {
    return surgeSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** A pod that has both labels was put back by hand, or has ours from its template. */
export function releaseOf({ uid, labels, annotations, ownerReferences }: Metadata): Release | undefined {
  const templateHash = labels?.[RELEASED];
  if (templateHash === undefined || labels?.[TEMPLATE_HASH] !== undefined) return undefined;
  const surge = readSurge(annotations?.[MOVE]);
  return {
    templateHash,
    surge: surge?.podUID === uid ? surge : undefined,
    owned: Boolean(ownerReferences?.length),
  };
}
