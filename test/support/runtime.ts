import { setMaxListeners } from 'node:events';
import { pino } from 'pino';
import type { Test } from 'tap';
import type { Runtime } from '../../src/kube/runtime.js';
import { FakeClock } from './fake-clock.js';

export const silent = pino({ level: 'silent' });

/** A silent runtime on a fake clock, which stops when the test ends, if `stop` has not been called before. */
export function fakeRuntime(t: Test, clock = new FakeClock()): Runtime & { clock: FakeClock; stop(): void } {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const stop = (): void => controller.abort();
  t.teardown(stop);
  return { clock, log: silent, signal: controller.signal, stop };
}
