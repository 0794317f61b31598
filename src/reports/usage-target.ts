/** The weights that bring a node group's share of CPU nearest to a target, and what keeps it from there. */
import { compareText } from '../kube/text.js';
import { groupBy } from '../kube/turns.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { keyOf, nameOf } from '../objects/resources.js';
import type { Entry } from '../seats/compiled-policy.js';
import { addTo } from '../state/counter.js';
import { adapterFor } from '../workloads/kinds.js';
import { rounded, sum } from './counts.js';
import type { Footprint, UsageCell } from './usage-counter.js';

export interface Target {
  group: string;
  percent: number;
}

export type Cause =
  'Minimum' | 'Maximum' | 'OwnConstraints' | 'SharedEntry' | 'FixedPolicy' | 'NoPolicy' | 'WholePods';

export interface Obstacle {
  cause: Cause;
  /** The CPU that it keeps out of the group, or in it, in millicores. */
  cpu: number;
  /** The largest first. For pods without a policy, their namespaces. */
  workloads: string[];
}

export interface Outcome {
  /** The group's share of all CPU, from 0 to 1. */
  share: number;
  policies: { name: string; weights: { entry: string; weight: number }[] }[];
  /** The services of one replica that would have it in the group, and do not by today's policies. */
  onlyPods: string[];
}

export interface TargetReport extends Target, Outcome {
  reached: boolean;
  obstacles: Obstacle[];
  /** If it lies between two steps, the one that is further off. */
  otherSide: Outcome | null;
  /** The best that there would be with no `minReplicas`. Null unless those are an obstacle. */
  withoutMinimums: Outcome | null;
}

/** The weights are tried in steps of one per cent, and a share within one point of the target has reached it. */
const STEPS = 100;

const greatestDivisor = (a: number, b: number): number => (b === 0 ? a : greatestDivisor(b, a % b));

/** The group's entry has `step` per cent, and the others share the rest as they do now. Undefined if that changes nothing. */
function weightsAt({ compiled }: PolicyRecord, group: string, step: number): number[] | undefined {
  const own = compiled?.firstOf([group])?.entry;
  if (!compiled || own === undefined || compiled.entries.length === 1) return undefined;
  const present = compiled.entries.map(({ weight }, entry) => (entry === own ? 0 : weight));
  const others = present.some(Boolean) ? present : present.map((_, entry) => Number(entry !== own));
  const total = sum(others, (weight) => weight);
  // Unless that keeps them exact, weights are rounded to stay readable.
  const scale = Math.min(total / others.reduce(greatestDivisor), STEPS);
  const weights = others.map((weight, entry) =>
    entry === own ? step * scale : Math.round(((STEPS - step) * scale * weight) / total),
  );
  const divisor = weights.reduce(greatestDivisor);
  return weights.map((weight) => weight / divisor);
}

/** One workload under some weights. CPU is in millicores. */
interface Trial {
  footprint: Footprint;
  isFixed: boolean;
  parts: { entry: Entry; pods: number; cpu: number; inGroup: number; hasGroup: boolean }[];
}

/** CPU, in millicores, that one cause keeps on the wrong side. */
type Held = [cause: Cause, workload: string, cpu: number];

class Search {
  private readonly policies: PolicyRecord[];
  /** Pods without a policy, which no weights move. */
  private readonly unmanaged: { namespace: string; cpu: number; inGroup: number }[];

  constructor(
    private readonly footprints: readonly Footprint[],
    cells: readonly UsageCell[],
    private readonly target: Target,
  ) {
    this.policies = [...new Set(footprints.map(({ policy }) => policy))];
    this.unmanaged = cells.flatMap(({ namespace, policy, group, requested: { cpu } }) =>
      policy ? [] : { namespace, cpu, inGroup: group === target.group ? cpu : 0 },
    );
  }

  /** Of steps that are equally near, the one that reads most like the target. */
  best(withMinimums: boolean): { step: number; shares: number[] } {
    const { percent } = this.target;
    const shares = Array.from({ length: STEPS + 1 }, (_, step) => this.shareAt(step, withMinimums));
    const missAt = (step: number): number => rounded(Math.abs((shares[step] ?? 0) - percent / 100), 6);
    const [step = 0] = [...shares.keys()].sort(
      (a, b) => missAt(a) - missAt(b) || Math.abs(a - percent) - Math.abs(b - percent),
    );
    return { step, shares };
  }

  outcomeAt(step: number, withMinimums: boolean): Outcome {
    const { group } = this.target;
    const policies = this.policies.flatMap((policy) => {
      const weights = weightsAt(policy, group, step)?.map((weight, at) => ({
        entry: policy.compiled?.entries[at]?.name ?? '',
        weight,
      }));
      return weights ? { name: keyOf(policy), weights } : [];
    });
    const onlyPods = this.trialsAt(step, withMinimums).flatMap(({ footprint, parts }) => {
      const { workload, sizes, compiled } = footprint;
      const entry = parts.findIndex(({ hasGroup, pods }) => hasGroup && pods > 0);
      const isNew = entry >= 0 && sizes.join() === '1' && compiled.seatsFor(workload).split(1)[entry] === 0;
      return isNew && !adapterFor(workload)?.runsToCompletion ? nameOfWorkload(footprint) : [];
    });
    return { share: rounded(this.shareAt(step, withMinimums), 4), policies, onlyPods };
  }

  /** What keeps CPU on the wrong side even when the weights give all to the right one. */
  *heldAtTheEnd(wantsMore: boolean): Generator<Held> {
    const wrongSide = (cpu: number, inGroup: number): number => (wantsMore ? cpu - inGroup : inGroup);
    for (const { namespace, cpu, inGroup } of this.unmanaged)
      yield ['NoPolicy', namespace, wrongSide(cpu, inGroup)];
    for (const { footprint, isFixed, parts } of this.trialsAt(wantsMore ? STEPS : 0, true)) {
      const isExcluded = parts.some(({ entry, hasGroup }) => entry.excluded && hasGroup === wantsMore);
      for (const { entry, pods, cpu, inGroup, hasGroup } of parts) {
        const [name, held] = [nameOfWorkload(footprint), wrongSide(cpu, inGroup)];
        if (isFixed) yield ['FixedPolicy', name, held];
        else if (hasGroup && wantsMore) yield ['SharedEntry', name, held];
        else if (isExcluded) yield ['OwnConstraints', name, held];
        else if (pods > 0) {
          const floor = Math.min(entry.min * footprint.sizes.length, pods) / pods;
          yield ['Minimum', name, held * floor];
          yield ['Maximum', name, held * (1 - floor)];
        }
      }
    }
  }

  /** The workloads whose pods carry the share past the target from one step to the next. */
  *heldBetween(...steps: [number, number]): Generator<Held> {
    const [before = [], after = []] = steps.map((step) =>
      this.trialsAt(step, true).map(({ parts }) => sum(parts, ({ inGroup }) => inGroup)),
    );
    for (const [at, one] of this.footprints.entries())
      yield ['WholePods', nameOfWorkload(one), Math.abs((after[at] ?? 0) - (before[at] ?? 0))];
  }

  private shareAt(step: number, withMinimums: boolean): number {
    const parts = [...this.trialsAt(step, withMinimums).flatMap(({ parts }) => parts), ...this.unmanaged];
    return sum(parts, ({ inGroup }) => inGroup) / (sum(parts, ({ cpu }) => cpu) || 1);
  }

  private trialsAt(step: number, withMinimums: boolean): Trial[] {
    const { group } = this.target;
    const rules = new Map(
      this.policies.map((policy) => {
        const weights = weightsAt(policy, group, step);
        return [policy, weights && policy.compiled?.reweighted(weights, withMinimums)];
      }),
    );
    return this.footprints.map((footprint) => {
      const { policy, workload, compiled, sizes, entries } = footprint;
      const changed = rules.get(policy)?.excluding(compiled.entries.map(({ excluded }) => excluded));
      const seats = (changed ?? compiled).seatsFor(workload);
      const parts = compiled.entries.map((entry, at) => {
        const pods = sum(sizes, (replicas) => seats.split(replicas)[at] ?? 0);
        const cpu = pods * (entries[at]?.pod.cpu ?? 0);
        return {
          entry,
          pods,
          cpu,
          inGroup: cpu * (entries[at]?.parts.get(group) ?? 0),
          hasGroup: entry.groups.includes(group),
        };
      });
      return { footprint, isFixed: !changed, parts };
    });
  }
}

const nameOfWorkload = ({ workload }: Footprint): string => `${workload.namespace}/${nameOf(workload)}`;

/** One for each cause, the largest first. */
function obstaclesOf(held: Iterable<Held>): Obstacle[] {
  const found = [...held].filter(([, , cpu]) => cpu > 0);
  const obstacles = [...groupBy(found, ([cause]) => cause)].map(([cause, some]) => {
    const byWorkload = new Map<string, number>();
    for (const [, workload, cpu] of some) addTo(byWorkload, workload, cpu);
    const ranked = [...byWorkload].sort(([a, first], [b, second]) => second - first || compareText(a, b));
    return { cause, cpu: Math.round(sum(ranked, ([, cpu]) => cpu)), workloads: ranked.map(([name]) => name) };
  });
  return obstacles.sort((a, b) => b.cpu - a.cpu);
}

/** Every policy that has the group beside another entry gets the same weight for it. */
export function reportTarget(
  footprints: readonly Footprint[],
  cells: readonly UsageCell[],
  target: Target,
): TargetReport {
  const search = new Search(footprints, cells, target);
  const { step, shares } = search.best(true);
  const best = search.outcomeAt(step, true);
  const wanted = target.percent / 100;
  const reached = rounded(Math.abs(best.share - wanted), 4) <= 1 / STEPS;
  if (reached) return { ...target, ...best, reached, obstacles: [], otherSide: null, withoutMinimums: null };
  const wantsMore = best.share < wanted;
  const beyond = wantsMore
    ? shares.findIndex((share) => share > wanted)
    : shares.findLastIndex((share) => share < wanted);
  const obstacles = obstaclesOf(
    beyond < 0 ? search.heldAtTheEnd(wantsMore) : search.heldBetween(step, beyond),
  );
  const freed = obstacles.some(({ cause }) => cause === 'Minimum') && search.best(false);
  return {
    ...target,
    ...best,
    reached,
    obstacles,
    otherSide: beyond < 0 ? null : search.outcomeAt(beyond, true),
    withoutMinimums: freed ? search.outcomeAt(freed.step, false) : null,
  };
}
