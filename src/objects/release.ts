/** What a pod that we have taken out of its ReplicaSet says of itself. */
import { MOVE, RELEASED, TEMPLATE_HASH } from '../api/annotations.js';
import { type Surge, surgeSchema } from '../api/move.js';
import type { Metadata } from './metadata.js';

export interface Release {
  /** The label that it had. */
  templateHash: string;
  /** Undefined if the annotation is damaged, or was copied from another pod. */
  surge: Surge | undefined;
  /** The Deployment that it names as an owner, and with which it is deleted. */
  deploymentUID: string | undefined;
  /** Somebody has given it its label back. Its ReplicaSet cannot adopt it while the Deployment controls it. */
  isPutBack: boolean;
}

function readSurge(text = ''): Surge | undefined {
  try {
    return surgeSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** Unless a Deployment controls it, a pod that has both labels is back in its ReplicaSet, or has ours from its template. */
export function releaseOf({ uid, labels, annotations, ownerReferences }: Metadata): Release | undefined {
  const [released, own] = [labels?.[RELEASED], labels?.[TEMPLATE_HASH]];
  if (released === undefined && annotations?.[MOVE] === undefined) return undefined;
  const deployment = ownerReferences?.find(({ kind }) => kind === 'Deployment');
  const templateHash = released ?? own;
  if (templateHash === undefined || (own !== undefined && !deployment?.controller)) return undefined;
  const surge = readSurge(annotations?.[MOVE]);
  return {
    templateHash,
    surge: surge?.podUID === uid ? surge : undefined,
    deploymentUID: deployment?.uid ?? undefined,
    isPutBack: own !== undefined,
  };
}
