/** A hard topology spread beside the weights: in which domain a pod leaves the most of the other seats placeable. */
import { mostTransported } from './transport.js';

/** A `DoNotSchedule` constraint that counts the pod's own workload. */
export interface Spread {
  topologyKey: string;
  maxSkew: number;
  minDomains: number;
  /** Whether nodes that fail the pod's affinity, or have a taint that it does not tolerate, are left out. */
  honorsAffinity: boolean;
  honorsTaints: boolean;
  /** It counts the pod's own revision only. */
  perRevision: boolean;
}

type Rule = Pick<Spread, 'maxSkew' | 'minDomains'>;

/** The nodes of one entry in one domain, such as spot in zone a. */
export interface Cell {
  entry: number;
  domain: number;
}

/** What is still to be placed, and where it can go. */
export interface Layout {
  /** By domain. */
  pods: readonly number[];
  /** By entry. */
  vacant: readonly number[];
  /** How many more pods fit, by entry and then domain. */
  room: readonly (readonly number[])[];
}

export const withChange = (counts: readonly number[], at: number, by: number): number[] =>
  counts.map((count, index) => (index === at ? Math.max(count + by, 0) : count));

/** For each domain, whether the scheduler would let one more pod in. */
export function admittingDomains({ maxSkew, minDomains }: Rule, pods: readonly number[]): boolean[] {
  const fewest = pods.length < minDomains ? 0 : Math.min(...pods);
  return pods.map((count) => count + 1 - fewest <= maxSkew);
}

/**
 * How many of the vacant seats can be filled, and how many pods a domain may then have. The scheduler lets a domain
 * rise `maxSkew` above the emptiest, so this finds the level to which all can be raised, and fills up from there.
 */
function placeable(
  { maxSkew, minDomains }: Rule,
  { pods, vacant, room }: Layout,
): { seats: number; ceiling: number } {
  const lackingAt = (level: number): number[] => pods.map((count) => Math.max(level - count, 0));
  const sum = (counts: readonly number[]): number => counts.reduce((total, count) => total + count, 0);
  let [level, highest] = [0, 0];
  if (pods.length >= minDomains)
    [level, highest] = [Math.min(...pods), Math.floor((sum(pods) + sum(vacant)) / pods.length)];
  // The highest level is tried first, since there is usually a layout.
  for (let tried = highest; level < highest; tried = Math.ceil((level + highest) / 2)) {
    const lacking = lackingAt(tried);
    if (mostTransported(vacant, lacking, room) === sum(lacking)) level = tried;
    else highest = tried - 1;
  }
  const ceiling = level + maxSkew;
  return { seats: mostTransported(vacant, lackingAt(ceiling), room), ceiling };
}

/** How many seats can be filled within the spread if a pod goes to this cell, its own among them. */
function seatsFilledVia(rule: Rule, { pods, vacant, room }: Layout, { entry, domain }: Cell): number {
  const { seats, ceiling } = placeable(rule, {
    pods: withChange(pods, domain, 1),
    vacant: withChange(vacant, entry, -1),
    room: room.with(entry, withChange(room[entry] ?? [], domain, -1)),
  });
  // In a rollout or a surge the scheduler counts old pods too, and so may offer a domain that will end too full.
  return seats + Number((pods[domain] ?? 0) < ceiling);
}

/** The cells that fill the most seats of the first layout, and of those the best for the next, and so on. Never none. */
export function bestCells(rule: Rule, cells: readonly Cell[], layouts: readonly Layout[]): readonly Cell[] {
  return layouts.reduce((best, layout) => {
    if (best.length < 2) return best;
    const seats = best.map((cell) => seatsFilledVia(rule, layout, cell));
    const most = Math.max(...seats);
    return best.filter((_, index) => seats[index] === most);
  }, cells);
}
