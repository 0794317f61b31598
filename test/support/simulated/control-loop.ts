import type { Runtime } from '../../../src/kube/runtime.js';
import type { Storage } from './storage.js';

// So that nothing happens in no time at all, and a loop that never ends lets the test give up.
const REACTION_MS = 20;

const UNWATCHED = ['leases', 'events'];

/** Runs a pass over the whole cluster a moment after each change, and at the times that a pass asks for. */
export class ControlLoop {
  private wakeUp = () => undefined;
  private isDue = true;
  private isPaused = false;

  constructor(
    private readonly runtime: Runtime,
    storage: Storage,
    pass: () => Promise<void>,
  ) {
    const wake = ({ plural }) => UNWATCHED.includes(plural) || this.wake();
    storage.listeners.add(wake);
    runtime.signal.addEventListener('abort', () => storage.listeners.delete(wake));
    void this.run(pass);
  }

  wakeAt(time: number): void {
    const { clock } = this.runtime;
    if (time < Infinity) clock.after(time - clock.now(), () => this.wake());
  }

  /** Until the function that it returns is called. */
  pause(): () => void {
    this.isPaused = true;
    return () => {
      this.isPaused = false;
      this.wake();
    };
  }

  private wake(): void {
    this.isDue = true;
    this.wakeUp();
  }

  private async run(pass): Promise<void> {
    const { clock, signal } = this.runtime;
    for (;;) {
      if (!this.isDue) await new Promise((resolve) => (this.wakeUp = resolve));
      await clock.sleep(REACTION_MS, signal);
      if (signal.aborted) return;
      this.isDue = false;
      if (!this.isPaused) await pass();
    }
  }
}
