/**
 * A scheduler that knows CPU, taints, node affinity, anti-affinity by host and priority, and may call an extender. Like the real
 * one it tries a refused pod again only when the pod or a node changes, a bound pod goes, or five minutes have passed.
 * It preempts only without an extender. Of volumes it knows only whether a claim is bound, and nothing of topology spread.
 */
import type { Runtime } from '../../../src/kube/runtime.js';
import {
  avoids,
  claimsOf,
  hasPodAffinity,
  hasResources,
  isUnbound,
  meetsAffinity,
  termsOf,
  toleratesTaints,
} from '../reference-affinity.js';
import { ControlLoop } from './control-loop.js';
import { isActive, isFinished, selects, sum, timeOf } from './objects.js';
import type { Storage } from './storage.js';

const BACKOFF_MS = 1000;
const RETRY_MS = 5 * 60_000;

const cpuOf = ({ spec }) => sum(spec.containers, ({ resources }) => Number(resources?.requests?.cpu ?? 0));

const priorityOf = ({ spec }) => spec.priority ?? 0;

const liking = (node, { spec }) =>
  sum(spec.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [], (one) =>
    meetsAffinity(node.metadata, [one.preference]) ? one.weight : 0,
  );

/** The fewest pods of lower priority, the lowest first, whose room would let the pod in. */
function victimsOn(node, pod, neighbours) {
  const lower = neighbours.filter((one) => priorityOf(one) < priorityOf(pod));
  lower.sort((a, b) => priorityOf(a) - priorityOf(b));
  const without = (victims) => neighbours.filter((one) => !victims.includes(one));
  return lower.map((_, at) => lower.slice(0, at + 1)).find((some) => !whyUnfit(node, pod, without(some)));
}

function whyUnfit(node, pod, neighbours): string | undefined {
  if (node.spec?.unschedulable) return 'node(s) were unschedulable';
  if (!toleratesTaints(node, pod)) return 'node(s) had untolerated taint';
  if (!selects({ matchLabels: pod.spec.nodeSelector }, node) || !meetsAffinity(node.metadata, termsOf(pod)))
    return "node(s) didn't match Pod's node affinity/selector";
  if (sum([pod, ...neighbours], cpuOf) > Number(node.status.allocatable.cpu)) return 'Insufficient cpu';
  if (!hasResources(node, pod)) return 'Insufficient resources';
  if (hasPodAffinity(pod)) return "node(s) didn't match pod affinity rules";
  const isRival = (other) => avoids(pod, other) || avoids(other, pod);
  return neighbours.some(isRival) ? "node(s) didn't match pod anti-affinity rules" : undefined;
}

export class Scheduler {
  /** Returns a promise for which to hold a pod's bind back. */
  holdBind: () => Promise<unknown> | undefined = () => undefined;
  /** The nodes of the pods whose binds are held, by their UIDs. */
  private readonly assumed = new Map<string, string>();
  private readonly loop: ControlLoop;
  /** The last refusal of each pod, by its UID. */
  private readonly refusals = new Map<string, { at: number; circumstances: string }>();
  private clusterChanges = 0;

  /** `filter` is the extender's. It throws if that cannot be reached, and the pod is then tried again. */
  constructor(
    private readonly runtime: Runtime,
    private readonly storage: Storage,
    private readonly filter?: (body) => Promise<unknown>,
  ) {
    storage.listeners.add(({ plural, latest, after }) => {
      if (plural === 'nodes' || plural === 'persistentvolumeclaims' || (latest.spec?.nodeName && !after))
        this.clusterChanges++;
    });
    this.loop = new ControlLoop(runtime, storage, async () => {
      for (const { metadata } of storage.all('pods').sort((a, b) => priorityOf(b) - priorityOf(a))) {
        const pod = storage.get('pods', metadata);
        if (pod && isActive(pod) && !pod.spec.nodeName && !pod.spec.schedulingGates) await this.schedule(pod);
      }
    });
  }

  private async schedule(pod): Promise<void> {
    const { clock } = this.runtime;
    const { uid, annotations } = pod.metadata;
    const circumstances = JSON.stringify([this.clusterChanges, annotations]);
    if (this.assumed.has(uid)) return;
    const last = this.refusals.get(uid);
    if (last && clock.now() < last.at + (last.circumstances === circumstances ? RETRY_MS : BACKOFF_MS))
      return;

    const { node, reason, message, nominatedNodeName = null } = await this.chooseNode(pod);
    const before = pod.status.conditions?.[0];
    const lastTransitionTime = (!node && before?.lastTransitionTime) || timeOf(clock.now());
    const condition = {
      type: 'PodScheduled',
      status: node ? 'True' : 'False',
      reason,
      message,
      lastTransitionTime,
    };
    const store = () =>
      this.storage.patch('pods', pod, {
        spec: { nodeName: node },
        status: { conditions: [condition], nominatedNodeName },
      });
    const held = node && this.holdBind();
    if (held) this.assumed.set(uid, node);
    void (held?.then(store) ?? store());
    if (node) return;
    this.refusals.set(uid, {
      at: clock.now(),
      circumstances: reason === 'Unschedulable' ? circumstances : '',
    });
    for (const ms of [BACKOFF_MS, RETRY_MS]) this.loop.wakeAt(clock.now() + ms);
  }

  private async chooseNode(pod) {
    const claimOf = (name) => this.storage.get('persistentvolumeclaims', { ...pod.metadata, name });
    if (claimsOf(pod).map(claimOf).some(isUnbound))
      return { reason: 'Unschedulable', message: 'pod has unbound immediate PersistentVolumeClaims' };
    const running = this.storage.all('pods').filter((one) => !isFinished(one));
    // A pod that has preempted keeps its room from those of no higher priority.
    const nominationOf = (one) =>
      one !== pod && isActive(one) && priorityOf(one) >= priorityOf(pod) && one.status.nominatedNodeName;
    const podsOn = (name) =>
      running.filter(
        (one) => (one.spec.nodeName ?? this.assumed.get(one.metadata.uid) ?? nominationOf(one)) === name,
      );
    const nodes = this.storage.all('nodes');
    const reasons = nodes.map((node) => whyUnfit(node, pod, podsOn(node.metadata.name)));
    let names = nodes.filter((_, index) => !reasons[index]).map(({ metadata }) => metadata.name);
    if (this.filter && names.length > 0) {
      const reply = await this.filter({ Pod: pod, NodeNames: names }).catch(({ message }) => ({
        Error: message,
      }));
      if (reply.Error) return { reason: 'SchedulerError', message: reply.Error };
      reasons.push(...Object.values(reply.FailedAndUnresolvableNodes));
      names = reply.NodeNames;
    }
    const likingOf = (name) => liking(this.storage.get('nodes', { name }), pod);
    const [node] = names.toSorted((a, b) => likingOf(b) - likingOf(a) || podsOn(a).length - podsOn(b).length);
    if (node) return { node };
    const mayPreempt = !this.filter && pod.spec.preemptionPolicy !== 'Never';
    const [chosen] = (mayPreempt ? nodes : [])
      .map((one) => ({
        name: one.metadata.name,
        victims: victimsOn(one, pod, podsOn(one.metadata.name).filter(isActive)),
      }))
      .filter(({ victims }) => victims)
      .sort((a, b) => priorityOf(a.victims.at(-1)) - priorityOf(b.victims.at(-1)));
    for (const victim of chosen?.victims ?? []) this.storage.delete('pods', victim);
    const causes = [...new Set(reasons.filter(Boolean))].map(
      (why) => `${reasons.filter((one) => one === why).length} ${why}`,
    );
    return {
      reason: 'Unschedulable',
      nominatedNodeName: chosen?.name,
      message: `0/${nodes.length} nodes are available: ${causes.join(', ')}.`,
    };
  }
}
