/** A shape is what a pod asks of a node, without its pin. A shortage for one shape is one for all that ask more. */
import { isDeepStrictEqual } from 'node:util';
import { type Shape, shapeSchema } from '../api/node-group.js';
import { labelOf, type Requirement } from '../api/selector.js';
import { withoutNulls } from '../api/validation.js';
import { isPassing } from './constraints.js';
import type { Constraints, NodeTerm, Resources } from './fit.js';
import { tolerationsBeyond } from './pins.js';

type Terms = readonly NodeTerm[];

/** The terms that a node meets if it meets one of each. Undefined stands for any node. */
export function bothOf(a: Terms | undefined, b: Terms | undefined): Terms | undefined {
  if (!a || !b) return a ?? b;
  const join = (...parts: (readonly Requirement[] | null | undefined)[]): Requirement[] | undefined =>
    parts.some((part) => part?.length) ? parts.flatMap((part) => part ?? []) : undefined;
  // An empty term matches no node, and would match some if anything were added to it.
  const isReal = (term: NodeTerm): boolean => join(term.matchExpressions, term.matchFields) !== undefined;
  return a.filter(isReal).flatMap((one) =>
    b.filter(isReal).map((other) => ({
      matchExpressions: join(one.matchExpressions, other.matchExpressions),
      matchFields: join(one.matchFields, other.matchFields),
    })),
  );
}

/** `further` are other sets of terms that its node must meet. Equal needs give deeply equal shapes. */
export function shapeFrom(
  { requests, nodeSelector, affinity, tolerations }: Constraints & { requests: Resources },
  further: readonly (Terms | undefined)[],
): Shape {
  // A new node soon loses a passing taint, so tolerating one opens no further node.
  const lasting = tolerations.filter((toleration) => !isPassing(toleration));
  const shape = {
    requests: Object.fromEntries(
      Object.entries(requests).filter(([name, amount]) => name !== 'pods' && amount > 0),
    ),
    nodeSelector: Object.keys(nodeSelector).length > 0 ? nodeSelector : undefined,
    affinity: further.reduce(bothOf, affinity)?.map(({ matchExpressions, matchFields }) => ({
      matchExpressions: matchExpressions?.length ? matchExpressions : undefined,
      matchFields: matchFields?.length ? matchFields : undefined,
    })),
    tolerations: lasting.length > 0 ? lasting : undefined,
  };
  return shapeSchema.parse(withoutNulls(JSON.parse(JSON.stringify(shape))));
}

function isWithin(term: NodeTerm, wider: NodeTerm): boolean {
  return (['matchExpressions', 'matchFields'] as const).every((part) =>
    (wider[part] ?? []).every((wanted) => term[part]?.some((one) => isDeepStrictEqual(one, wanted))),
  );
}

/** Whether `shape` asks at least as much as `other`, of no more nodes. False where that is not plain to see. */
export function asksAtLeast(shape: Shape, other: Shape): boolean {
  const { requests, nodeSelector = {}, affinity = [{}], tolerations = [] } = shape;
  return (
    Object.entries(other.requests).every(([name, amount]) => (requests[name] ?? 0) >= amount) &&
    Object.entries(other.nodeSelector ?? {}).every(([key, value]) => labelOf(nodeSelector, key) === value) &&
    affinity.every((term) => (other.affinity ?? [{}]).some((wider) => isWithin(term, wider))) &&
    tolerationsBeyond(tolerations, other.tolerations ?? []).length === 0
  );
}

const BINARY_UNITS = ['', 'Ki', 'Mi', 'Gi', 'Ti'];

/** Its requests as Kubernetes writes them. */
export function quantitiesOf({ requests }: Shape): [name: string, quantity: string][] {
  return Object.entries(requests).map(([name, amount]) => {
    if (name === 'cpu') return [name, amount % 1000 === 0 ? String(amount / 1000) : `${amount}m`];
    const power = BINARY_UNITS.findLastIndex((_, power) => power === 0 || amount % 1024 ** power === 0);
    return [name, `${amount / 1024 ** power}${BINARY_UNITS[power]}`];
  });
}
