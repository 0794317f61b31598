/** Replaced records leave holes all over the heap. By default V8 grows it rather than closing them. */
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import type { Clock } from '../kube/clock.js';

// Closing the holes makes a pin take a quarter more CPU time, which a small heap is not worth.
const LARGE_BYTES = 128 * 2 ** 20;
const CHECK_MS = 1000;

export function keepHeapSmall(clock: Clock): void {
  setFlagsFromString('--heap-growing-percent=15');
  const check = (): void => {
    if (getHeapStatistics().total_heap_size < LARGE_BYTES) clock.after(CHECK_MS, check);
    else setFlagsFromString('--optimize-for-size');
  };
  check();
}
