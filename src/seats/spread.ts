/**
 * A hard topology spread beside the weights: in which domain a pod leaves the most of the other seats placeable.
 * That is a transport problem. Entries supply pods, domains take them, and a cell's room bounds each route.
 */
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
  /** The labels in which the pods that it counts must equal this one. */
  sameLabels: readonly string[];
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

const sum = (counts: readonly number[]): number => counts.reduce((total, count) => total + count, 0);
const lackingAt = (pods: readonly number[], level: number): number[] =>
  pods.map((count) => Math.max(level - count, 0));

/** The most pods that every domain can be brought to, given that it is from `low` to `high`. */
function levelOf({ pods, vacant, room }: Layout, low: number, high: number): number {
  while (low < high) {
    const tried = Math.ceil((low + high) / 2);
    const lacking = lackingAt(pods, tried);
    if (mostTransported(vacant, lacking, room) === sum(lacking)) low = tried;
    else high = tried - 1;
  }
  return low;
}

/** How many of the vacant seats can be filled within the spread. */
export function seatsFilled({ maxSkew, minDomains }: Rule, layout: Layout): number {
  const { pods, vacant, room } = layout;
  const level = pods.length < minDomains ? 0 : levelOf(layout, 0, sum(pods) + sum(vacant));
  return mostTransported(vacant, lackingAt(pods, level + maxSkew), room);
}

/**
 * For each cell, how many seats can be filled within the spread if a pod goes there, its own among them. The scheduler
 * lets a domain rise `maxSkew` above the emptiest, so all are first brought as high as they can be, and then filled up.
 */
function seatsFilledVia({ maxSkew, minDomains }: Rule, layout: Layout, cells: readonly Cell[]): number[] {
  const { pods, vacant, room } = layout;
  const level = levelOf(layout, 0, Math.floor((sum(pods) + sum(vacant)) / pods.length));
  return cells.map(({ entry, domain }) => {
    const after = {
      pods: withChange(pods, domain, 1),
      vacant: withChange(vacant, entry, -1),
      room: room.with(entry, withChange(room[entry] ?? [], domain, -1)),
    };
    // One pod moves the level by one at most.
    const ceiling =
      maxSkew + (pods.length < minDomains ? 0 : levelOf(after, Math.max(level - 1, 0), level + 1));
    // In a rollout or a surge the scheduler counts old pods too, and so may offer a domain that will end too full.
    const ownFits = (pods[domain] ?? 0) < ceiling;
    return mostTransported(after.vacant, lackingAt(after.pods, ceiling), after.room) + Number(ownFits);
  });
}

/** The cells that fill the most seats of the first layout, and of those the best for the next, and so on. Never none. */
export function bestCells(rule: Rule, cells: readonly Cell[], layouts: readonly Layout[]): readonly Cell[] {
  return layouts.reduce((best, layout) => {
    if (best.length < 2) return best;
    const seats = seatsFilledVia(rule, layout, best);
    const most = Math.max(...seats);
    return best.filter((_, index) => seats[index] === most);
  }, cells);
}
