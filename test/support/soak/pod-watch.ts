/**
 * A namespace's pods, event by event. Unlike the stand-in kubelet's copy, it takes a list as a whole, so that after
 * a restart of the API server it never shows a mixture of two moments.
 */
import type { V1Pod } from '@kubernetes/client-node';
import { systemClock } from '../../../src/kube/clock.js';
import { Reflector } from '../../../src/kube/reflector.js';
import { type Api, resourceOf } from '../api.js';
import { silent } from '../runtime.js';

export const appOf = ({ metadata }: V1Pod): string => metadata.labels.app;
export const isActive = ({ metadata, status }: V1Pod): boolean =>
  !metadata.deletionTimestamp && !/Failed|Succeeded/.test(status.phase);

export const OTHER_GATE = 'example.test/queue';
export const hasOtherGate = ({ spec }: V1Pod): boolean =>
  spec.schedulingGates?.some(({ name }) => name === OTHER_GATE) ?? false;

export class PodWatch {
  private pods = new Map<string, V1Pod>();
  private listed: Map<string, V1Pod> | undefined;

  /** `onChange` is given a pod as it now is, or as it last was if it has gone. */
  constructor(api: Api, signal: AbortSignal, onChange: (pod: V1Pod) => void) {
    const store = {
      put: (pod: V1Pod) => {
        (this.listed ?? this.pods).set(pod.metadata.uid, pod);
        if (!this.listed) onChange(pod);
      },
      remove: (pod: V1Pod) => {
        this.pods.delete(pod.metadata.uid);
        onChange(pod);
      },
      beginList: () => {
        const listed = (this.listed = new Map());
        return () => {
          const changed = new Map([...this.pods, ...listed]);
          [this.pods, this.listed] = [listed, undefined];
          for (const pod of changed.values()) onChange(pod);
        };
      },
    };
    const source = { client: api.client, resource: resourceOf('Pod'), namespace: api.namespace };
    void new Reflector(source, store, { clock: systemClock, log: silent, signal }, () => undefined).run();
  }

  /** The pods, of one app or of all, that are neither terminating nor done. */
  active(app?: string): V1Pod[] {
    return [...this.pods.values()].filter((pod) => isActive(pod) && (!app || appOf(pod) === app));
  }
}
