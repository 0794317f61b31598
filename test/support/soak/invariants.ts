/** What must hold after every event of the pod watch. */
import type { V1Pod } from '@kubernetes/client-node';
import { isReady } from '../kubelet.js';
import { isReleased } from '../move-scene.js';
import { isGated, pinOf } from '../test-cluster.js';
import { appOf, hasOtherGate, isActive } from './pod-watch.js';
import type { Soak } from './soak.js';
import { SCHEDULER, type Workload } from './workloads.js';

/** Only we evict, and the API server marks an evicted pod before it deletes it. */
const isEvicted = ({ status }: V1Pod): boolean =>
  status.conditions?.some(({ reason }) => reason === 'EvictionByEvictionAPI') ?? false;

const isPlacedByUs = (pod: V1Pod): boolean =>
  pinOf(pod) !== undefined || (Boolean(pod.spec.nodeName) && pod.spec.schedulerName === SCHEDULER);

/** A released pod still runs, and may go back to its ReplicaSet, so it counts there. */
const revisionOf = ({ metadata: { labels } }: V1Pod): string | undefined =>
  labels['pod-template-hash'] ?? labels['kube-apportion/released'];

export class Invariants {
  /** Each is reported once. */
  readonly violations = new Set<string>();
  /** What it has seen, so that a run which checked nothing is noticed. */
  readonly seen = {
    events: 0,
    placements: 0,
    atMaximum: 0,
    releases: 0,
    evictions: 0,
    twoGates: 0,
    withoutPolicy: 0,
  };
  /** The pods that had a place, and those that were released or evicted, by UID. */
  private readonly placed = new Set<string>();
  private readonly released = new Set<string>();
  private readonly evicted = new Set<string>();

  constructor(private readonly soak: Soak) {}

  check(pod: V1Pod): void {
    const workload = this.soak.workloadOf(appOf(pod));
    const isFirstIn = (known: Set<string>): boolean => known.size < known.add(pod.metadata.uid).size;
    this.seen.events++;
    if (hasOtherGate(pod) && isGated(pod)) this.seen.twoGates++;
    if (hasOtherGate(pod) && pinOf(pod))
      this.violations.add(`${pod.metadata.name} was pinned before its other gate was lifted`);
    if (isActive(pod) && (pod.spec.nodeName || pinOf(pod)) && isFirstIn(this.placed)) {
      if (isPlacedByUs(pod)) this.checkMaximum(workload, pod);
      else this.checkUnplaced(workload, pod);
    }
    if (isReleased(pod) && isFirstIn(this.released)) this.checkMove(workload, pod, 'releases');
    if (isEvicted(pod) && pod.spec.nodeName && isFirstIn(this.evicted))
      this.checkMove(workload, pod, 'evictions');
    this.checkAvailable(workload, pod);
  }

  private checkMaximum(workload: Workload, placed: V1Pod): void {
    const { soak } = this;
    const allowance = soak.allowanceOf(workload);
    const groupOf = (pod: V1Pod): string | undefined => {
      const { nodeName } = pod.spec;
      if (!nodeName) return pinOf(pod);
      return soak.relabelled.has(nodeName) ? undefined : soak.nodes.groupOf(nodeName);
    };
    const group = groupOf(placed);
    // After an edit, an ordinal takes its seat even while others are still in the way.
    if (!group || (workload.hasOrdinals && allowance.isDisplaced)) return;
    const pods = soak.pods
      .active(workload.name)
      .filter((pod) => groupOf(pod) === group && revisionOf(pod) === revisionOf(placed))
      .filter(({ metadata: { uid } }) => !allowance.lost.has(uid))
      .filter((pod) => isPlacedByUs(pod) || soak.wasSettled(pod));
    const maximum = allowance.maximumOf(group);
    this.seen.placements++;
    if (pods.length === maximum) this.seen.atMaximum++;
    if (pods.length > maximum) {
      const names = pods.map((pod) => `${pod.metadata.name}${isReleased(pod) ? ' (released)' : ''}`);
      this.violations.add(
        `${placed.metadata.name} took ${group} above its maximum of ${maximum}: ${names.join(', ')}`,
      );
    }
  }

  /** While the webhook is out of reach, no replica leads or pins are refused, pods are placed without their policy. */
  private checkUnplaced(workload: Workload, { metadata }: V1Pod): void {
    this.seen.withoutPolicy++;
    if (this.soak.hasFault) this.soak.allowanceOf(workload).isDisplaced = true;
    else this.violations.add(`${metadata.name} was placed without its policy`);
  }

  private checkMove(workload: Workload, { metadata }: V1Pod, what: 'releases' | 'evictions'): void {
    this.seen[what]++;
    if (workload.isJob) this.violations.add(`${metadata.name}, a Job's pod, was moved`);
    // A pod spills whenever the autoscaler is slower than its policy's patience.
    else if (!workload.spills && !this.soak.allowanceOf(workload).isDisplaced)
      this.violations.add(`${metadata.name} was moved, though nothing had disturbed the split`);
  }

  private checkAvailable(workload: Workload, pod: V1Pod): void {
    const { isRolling, fewestAvailable } = this.soak.allowanceOf(workload);
    if (workload.isJob || (isRolling && !(isEvicted(pod) && pod.spec.nodeName))) return;
    const available = this.soak.pods.active(workload.name).filter(isReady).length;
    if (available < fewestAvailable)
      this.violations.add(`${workload.name} had ${available} available pods, and needs ${fewestAvailable}`);
  }
}
