import { contain } from '../kube/faults.js';

/** Functions to call, in the order in which they were added, when something changes. One that throws stops no other. */
export class Listeners<Args extends unknown[]> {
  private readonly listeners = new Set<(...args: Args) => void>();

  /** The listener is removed when `until` aborts. */
  add(listener: (...args: Args) => void, until?: AbortSignal): void {
    this.listeners.add(listener);
    until?.addEventListener('abort', () => this.listeners.delete(listener), { once: true });
  }

  notify(...args: Args): void {
    for (const listener of this.listeners) contain(listener, ...args);
  }
}
