/** What a node group is to be asked, and when: its shortages and the demands on it, less those that others imply. */
import { isDeepStrictEqual } from 'node:util';
import type { Shape, Shortage } from '../api/node-group.js';
import { asksAtLeast } from '../seats/shape.js';
import type { Demand } from './demand.js';

export interface Question {
  shape: Shape;
  /** Milliseconds since the epoch. */
  dueAt: number;
  /** At least one of these two is set. */
  shortage?: Shortage;
  demand?: Demand;
}

/** `notBefore` gives a shape's earliest time where no shortage does. No demand hurries one before `refusedUntil`. */
export function questionsOf(
  shortages: readonly Shortage[],
  demands: readonly Demand[],
  notBefore: (shape: Shape) => number,
  refusedUntil: (shape: Shape) => number,
  now: number,
): Question[] {
  const ofShortages = shortages.map((shortage): Question => {
    const { shape, probedAt, retryAt } = shortage;
    const waiting = demands.filter((one) => asksAtLeast(one.shape, shape));
    const retryMs = waiting.reduce((least, one) => Math.min(least, one.retryMs), Infinity);
    const early = Math.max(Date.parse(probedAt ?? '') + retryMs || Infinity, refusedUntil(shape));
    const dueAt = Math.min(Date.parse(retryAt) || 0, early);
    return { shape, dueAt, shortage, demand: waiting.find((one) => isDeepStrictEqual(one.shape, shape)) };
  });
  const ofDemands = demands.map((demand) => ({
    shape: demand.shape,
    dueAt: notBefore(demand.shape),
    demand,
  }));
  // While no node can be had for a smaller shape, none can for a larger.
  const implies = (one: Question, other: Question): boolean =>
    (one.shortage !== undefined || one.dueAt <= now) && asksAtLeast(other.shape, one.shape);
  let questions: Question[] = [];
  for (const next of [...ofShortages, ...ofDemands]) {
    if (questions.some((one) => implies(one, next) || isDeepStrictEqual(one.shape, next.shape))) continue;
    questions = [...questions.filter((one) => !implies(next, one)), next];
  }
  return questions;
}
