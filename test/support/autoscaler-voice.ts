/**
 * The Events that the real autoscalers write about pods. It follows Karpenter's
 * pkg/controllers/provisioning/scheduling/events.go and Cluster Autoscaler's eventing_scale_up_processor.go.
 */
import { randomUUID } from 'node:crypto';
import type { V1Pod } from '@kubernetes/client-node';
import type { Clock } from '../../src/kube/clock.js';
import type { Api } from './api.js';
import type { KubeObject } from './objects.js';
import { inParallel } from './until.js';

export type Source = 'karpenter' | 'eks-auto-mode/compute' | 'cluster-autoscaler';

const repeatMs = (reason: string): number => (reason === 'Nominated' ? 2 : 5) * 60_000;
// Karpenter drops its nominations beyond this rate. Cluster Autoscaler queues all of its requests behind it.
const RATE = { perSecond: 5, burst: 10 };

export interface Outcome {
  pod: V1Pod;
  hasNode: boolean;
  /** This scan has asked for that node. */
  isNew?: boolean;
  /** What the Event says, if more than its reason. */
  message?: string;
}

export function eventAbout(
  { metadata = {} }: V1Pod,
  source: string,
  reason: string,
  message = reason,
): KubeObject {
  const { namespace, name, uid } = metadata;
  return {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { namespace, name: `${name}.${randomUUID()}` },
    involvedObject: { apiVersion: 'v1', kind: 'Pod', namespace, name, uid },
    type: reason === 'FailedScheduling' ? 'Warning' : 'Normal',
    reason,
    message,
    source: { component: source },
    reportingComponent: source,
  };
}

export class Voice {
  /** How late its Events are written. */
  delayMs = 0;
  /** Tells which Events are lost. */
  drops: (pod: V1Pod, reason: string) => boolean = () => false;
  private readonly lastSaid = new Map<string, number>();
  private unsent: { event: KubeObject; at: number }[] = [];
  private bucket = { tokens: RATE.burst, at: 0 };

  constructor(
    private readonly source: Source,
    private readonly cluster: { readonly api: Api },
    private readonly clock: Clock,
  ) {}

  /** Takes what one scan has found. */
  async tell(outcomes: readonly Outcome[]): Promise<void> {
    const hasScaled = outcomes.some(({ isNew }) => isNew);
    const isKarpenter = this.source !== 'cluster-autoscaler';
    for (const outcome of outcomes) {
      const { hasNode, isNew } = outcome;
      if (isKarpenter) this.say(outcome, hasNode ? 'Nominated' : 'FailedScheduling');
      else if (isNew) this.say(outcome, 'TriggeredScaleUp');
      else if (!hasNode && !hasScaled) this.say(outcome, 'NotTriggerScaleUp');
    }
    const now = this.clock.now();
    const due = this.unsent.filter(({ at }) => at <= now && (isKarpenter || this.takeToken(now)));
    this.unsent = this.unsent.filter((one) => !due.includes(one));
    await inParallel(due, ({ event }) => this.cluster.api.create(event));
  }

  private say({ pod, message }: Outcome, reason: string): void {
    const now = this.clock.now();
    const key = `${pod.metadata?.uid} ${reason}`;
    if (now < (this.lastSaid.get(key) ?? -Infinity) + repeatMs(reason)) return;
    // An Event that is over the rate still counts as said.
    this.lastSaid.set(key, now);
    if ((reason === 'Nominated' && !this.takeToken(now)) || this.drops(pod, reason)) return;
    this.unsent.push({ event: eventAbout(pod, this.source, reason, message), at: now + this.delayMs });
  }

  private takeToken(now: number): boolean {
    const { perSecond, burst } = RATE;
    const tokens = Math.min(this.bucket.tokens + ((now - this.bucket.at) / 1000) * perSecond, burst);
    this.bucket = { tokens: tokens >= 1 ? tokens - 1 : tokens, at: now };
    return tokens >= 1;
  }
}
