/** Where a move's replacement can run. */
import type { Capacity } from '../capacity/capacity.js';
import type { NodeRecord } from '../objects/node.js';
import type { PodRecord } from '../objects/pod.js';
import type { CompiledPolicy } from '../seats/compiled-policy.js';
import type { Occupant } from '../seats/fit.js';
import type { Placeholder } from '../shortages/placeholders.js';
import type { Governed } from '../split/governed.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Route } from './routes.js';

/** What a replacement asks of an entry's nodes. The room of pods below `lowestPriority` counts as free. */
export interface Wanted {
  compiled: CompiledPolicy;
  entry: number;
  form: PodRecord;
  lowestPriority: number;
}

export interface Room extends Wanted {
  node: NodeRecord;
  /** What else that node must have room for. */
  assumed: Occupant[];
  /** It holds the room until the move starts. */
  placeholder?: Placeholder;
}

export const groupsOf = ({ compiled, entry, form }: Wanted): readonly string[] =>
  form.pin ?? compiled.entries[entry]?.groups ?? [];

/**
 * Free room first, and then that of pods of negative priority. The scheduler chooses its victims itself, the lowest first,
 * so no replacement counts on preemption where it might hit a Job's pod, or a placeholder that holds room for another.
 */
export function wantedOn(
  { state, compiled }: Governed,
  { to, forms }: Route,
  held: readonly Placeholder[],
): Wanted[] {
  const isThere = ({ node }: { node?: string }): boolean => state.groupOf(compiled, node)?.entry === to;
  const wanted = (form: PodRecord, lowestPriority: number): Wanted => ({
    compiled,
    entry: to,
    form,
    lowestPriority,
  });
  const preempting = forms.flatMap((form) => {
    const lowest = Math.min(form.requirements.priority, 0);
    const isAtRisk = (pod: PodRecord): boolean => pod.requirements.priority < lowest && isThere(pod);
    const mayPreempt =
      form.requirements.preempts &&
      !held.some(isThere) &&
      !state.podIndex.preemptibleJobs.all().some(isAtRisk);
    return mayPreempt ? [wanted(form, lowest)] : [];
  });
  return [...forms.map((form) => wanted(form, -Infinity)), ...preempting];
}

/** Room for the first of `tries` that fits, or else what is wrong with the entry's nodes. */
export function findRoom(capacity: Capacity, tries: readonly Wanted[], { rule }: Route): Room | string {
  let obstacle = 'no nodes';
  for (const wanted of tries) {
    const node = capacity.find(wanted.compiled, wanted.entry, wanted.form, wanted.lowestPriority, rule);
    if (typeof node !== 'string') return { ...wanted, node, assumed: capacity.assumedOn(node.name) };
    obstacle = node;
  }
  return obstacle;
}

/** The room of a bound placeholder, if the replacement can have it. It cannot where that room is promised to another. */
export function roomOf(
  capacity: Capacity,
  { state, compiled }: Governed,
  route: Route,
  placeholder: Placeholder,
): Room | undefined {
  const { form } = route.demands().find(({ kind }) => kind === placeholder.kind) ?? {};
  const node = state.nodes.get(placeholder.node);
  if (!form || !node || state.groupOf(compiled, node.name)?.entry !== route.to) return undefined;
  const why =
    capacity.whyUnfit(node, form, -Infinity, placeholder.pod?.requirements.requests) ??
    route.rule?.whyNot(node);
  const assumed = capacity.assumedOn(node.name);
  return why
    ? undefined
    : { compiled, entry: route.to, form, lowestPriority: -Infinity, node, assumed, placeholder };
}

/** Returns a function that tells how full a node is, from 0 to 1. */
export function loadsIn({ nodes, podIndex }: ClusterState): (node: string | undefined) => number {
  const known = new Map<string, number>();
  return (name = '') => {
    if (!known.has(name)) {
      const [used, { allocatable } = { allocatable: undefined }] = [podIndex.usedOn(name), nodes.get(name)];
      const shareOf = (resource: string): number =>
        (used[resource] ?? 0) / (allocatable?.[resource] || Infinity);
      known.set(name, Math.max(shareOf('cpu'), shareOf('memory')));
    }
    return known.get(name) ?? 0;
  };
}
