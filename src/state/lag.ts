import type { Identity } from '../objects/metadata.js';

/** Longer than a dead watch can go unnoticed. What a working watch has not shown by then is not on its way. */
export const LONGEST_LAG_MS = 120_000;

/** When working watches have shown all that was there at an object's creation, in milliseconds since the epoch. */
export const caughtUpAt = ({ created = Infinity }: Identity): number => created * 1000 + LONGEST_LAG_MS;
