/** A control plane in the test's process, on a clock that moves only while the test waits. */
import type { Test } from 'tap';
import { Api } from '../api.js';
import { FakeClock } from '../fake-clock.js';
import { Kubelet } from '../kubelet.js';
import { fakeRuntime } from '../runtime.js';
import { waitOn } from '../until.js';
import { ApiServer } from './api-server.js';
import { SimulatedClient } from './client.js';
import { Controllers } from './controllers.js';
import { Storage } from './storage.js';

export class SimulatedPlane {
  readonly clock = new FakeClock();
  readonly storage = new Storage(this.clock);
  readonly server = new ApiServer(this.storage, this.clock);
  readonly api = new Api(new SimulatedClient(this));
  readonly kubelet: Kubelet;
  private readonly controllers: Controllers;

  constructor(t: Test) {
    const runtime = fakeRuntime(t, this.clock);
    this.controllers = new Controllers(runtime, this.storage, this.server);
    this.kubelet = new Kubelet(this.api, runtime.signal, this.clock);
    t.teardown(waitOn(this.clock));
  }

  /** Until the function that it returns is called. */
  pauseControllers(): () => void {
    const resumes = this.controllers.loops.map((loop) => loop.pause());
    return () => resumes.forEach((resume) => resume());
  }
}
