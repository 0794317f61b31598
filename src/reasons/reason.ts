/** Why something happens or does not: a code and its facts. It is put into words only for a person to read. */
import type { Cause } from '../api/policy-status.js';
import { clip, timestamp, when } from '../kube/text.js';
import { CONDITION_REASONS, LONGEST_QUOTE, WORDING } from './wording.js';

type Wording = typeof WORDING;
type Coded = {
  [Code in keyof Wording]: { code: Code } & (Wording[Code] extends (facts: infer Facts) => string
    ? Facts
    : unknown);
}[keyof Wording];

export type Reason = Coded & {
  /** Another component's message about it. */
  quote?: string;
  because?: Reason;
  /** What follows from it. */
  next?: Reason;
  /** The time with which its words end, in milliseconds since the epoch. */
  at?: number;
  until?: number;
};

/** The reasons that the leader notes of single objects, with the condition that each makes False. */
export const NOTED = {
  PodsGated: 'Scheduled',
  PinRefused: 'Scheduled',
  ReplacementRefused: 'Scheduled',
  RequeueRefused: 'Scheduled',
  DeletionCostRefused: 'ScaleDownOrdered',
  StatusRefused: 'GroupsReady',
} as const;

export const quoting = (error: Error): Reason => ({ code: 'Quoted', message: error.message });

/** A reason in words. Its time stays apart, so that it can be told as a timestamp or as "in 4m". */
type Words = Pick<Cause, 'message' | 'at' | 'until'>;

function wordsOf(reason: Reason): Words {
  const { code, quote, because, next, at, until } = reason;
  const wording = WORDING[code] as string | ((facts: Reason) => string);
  const own = typeof wording === 'string' ? wording : wording(reason);
  let words: Words = { message: quote ? `${own} (${clip(quote, LONGEST_QUOTE)})` : own };
  for (const [joint, part] of [
    [': ', because],
    ['; ', next],
  ] as const) {
    const more = part && wordsOf(part);
    if (more) words = { ...more, message: words.message + joint + more.message };
  }
  return { ...words, ...(at && { at: timestamp(at) }), ...(until && { until: timestamp(until) }) };
}

function tell({ message, at, until }: Words, now: number | undefined): string {
  if (at) return `${message} ${when('at', Date.parse(at), now)}`;
  return until ? `${message} ${when('until', Date.parse(until), now)}` : message;
}

/** With `now`, a time is given from then on. What is stored has timestamps instead, which stay true. */
export const word = (reason: Reason, now?: number): string => tell(wordsOf(reason), now);

/** The form in which the leader stores a reason. */
export function causeOf(condition: Cause['condition'], workload: string, reason: Reason): Cause {
  return { condition, reason: CONDITION_REASONS[reason.code] ?? reason.code, workload, ...wordsOf(reason) };
}

export const describeCause = (cause: Cause, now?: number): string =>
  (cause.workload && `${cause.workload}: `) + tell(cause, now);
