import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clock } from '../../src/kube/clock.js';

let idling: Promise<void> | undefined;

/** Resolves when the process has nothing more to do by itself. A work queue starts one job in each turn of the event loop. */
function idle(): Promise<void> {
  const wait = async (): Promise<void> => {
    do await nextTurn();
    while (process.getActiveResourcesInfo().includes('Immediate'));
  };
  // Two waits would each take the other's turns for work.
  return (idling ??= wait().finally(() => (idling = undefined)));
}

/** Time that passes only when the test says so. */
export class FakeClock implements Clock {
  /** Added to `now` alone, as when somebody sets the system's time. */
  skewMs = 0;
  private elapsed = 0;
  private stepping: Promise<void> | undefined;
  private readonly timers = new Set<{ at: number; action: () => void }>();

  now(): number {
    return Date.UTC(2026, 0, 1) + this.elapsed + this.skewMs;
  }

  monotonic(): number {
    return this.elapsed;
  }

  after(ms: number, action: () => void): () => void {
    const timer = { at: this.elapsed + Math.max(ms, 0), action };
    this.timers.add(timer);
    return () => this.timers.delete(timer);
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const done = (): void => {
        cancel();
        signal?.removeEventListener('abort', done);
        resolve();
      };
      const cancel = this.after(ms, done);
      signal?.addEventListener('abort', done);
      if (signal?.aborted) done();
    });
  }

  /** Runs, in order, every timer that falls due, and what each sets off within the process. */
  async advance(ms: number): Promise<void> {
    const end = this.elapsed + ms;
    while (await this.runNextTimer(end));
    this.elapsed = end;
  }

  /** Lets all that is due happen, and moves on to the next timer, by `mostMs` at most. Callers share a step. */
  step(mostMs: number): Promise<void> {
    const toNextTimer = (): Promise<void> =>
      this.advance(Math.min(mostMs, ...[...this.timers].map(({ at }) => at - this.elapsed)));
    return (this.stepping ??= this.advance(0)
      .then(toNextTimer)
      .finally(() => (this.stepping = undefined)));
  }

  /** Moves on from timer to timer until the promise settles. */
  async runUntil<T>(promise: Promise<T>): Promise<T> {
    let settled = false;
    const result = promise.finally(() => (settled = true));
    const run = async (): Promise<void> => {
      while (!settled) await this.runNextTimer(Infinity, () => settled);
    };
    return (await Promise.all([result, run()]))[0];
  }

  private async runNextTimer(latest: number, isOver = () => false): Promise<boolean> {
    await idle();
    const [timer] = [...this.timers].filter(({ at }) => at <= latest).sort((a, b) => a.at - b.at);
    if (!timer || isOver()) return false;
    this.timers.delete(timer);
    this.elapsed = timer.at;
    timer.action();
    return true;
  }
}
