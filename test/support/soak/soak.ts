/** The cluster under a soak, and what has been done to it since it last settled. */
import type { V1Pod } from '@kubernetes/client-node';
import type { Test } from 'tap';
import { hasStatus } from '../../../src/kube/errors.js';
import { pathOf } from '../../../src/kube/resource.js';
import { mutate } from '../admission.js';
import { resourceOf } from '../api.js';
import type { SharedPlane } from '../e2e-cluster.js';
import { PinningCluster } from '../pinning-cluster.js';
import { Allowance } from './allowance.js';
import type { Dice } from './dice.js';
import { Invariants } from './invariants.js';
import { Nodes } from './nodes.js';
import { appOf, hasOtherGate, OTHER_GATE, PodWatch } from './pod-watch.js';
import { Replicas } from './replicas.js';
import { SCHEDULER, Workload } from './workloads.js';

const FLAGS = ['--leader-elect', '--lease-seconds=6', `--scheduler-name=${SCHEDULER}`];

export class Soak {
  readonly invariants = new Invariants(this);
  readonly nodes: Nodes;
  readonly pods: PodWatch;
  readonly replicas: Replicas;
  /** The label of the Deployments' newest revision. */
  version: string | undefined;
  /** Set while new pods are kept from becoming Ready. */
  resumeKubelet: (() => void) | undefined;
  /** How many actions the step has begun. */
  actions = 0;
  /** While this is set, another controller gates each new pod. */
  hasOtherGate = false;
  /** A replica or the API server has been killed, or pins have been refused. */
  hasFault = false;
  /** Nodes whose group we may not know yet. */
  readonly relabelled = new Set<string>();
  private settledPods = new Set<string>();
  private allowances = new Map<Workload, Allowance>();

  private constructor(
    readonly cluster: PinningCluster,
    readonly workloads: Workload[],
    signal: AbortSignal,
  ) {
    this.nodes = new Nodes(cluster);
    this.pods = new PodWatch(cluster.api, signal, (pod) => this.invariants.check(pod));
    this.replicas = new Replicas(cluster);
  }

  /** Runs each workload at no replicas. */
  static async start(t: Test, shared: SharedPlane, dice: Dice): Promise<Soak> {
    const stanza = { ignorable: false };
    const cluster = await PinningCluster.open(t, shared, { groups: {}, bare: true, flags: FLAGS, stanza });
    const lifetime = new AbortController();
    const soak = new Soak(cluster, Workload.all(dice), lifetime.signal);
    t.teardown(async () => {
      lifetime.abort();
      await Promise.all([soak.nodes.stopAutoscaler(), soak.replicas.started]);
    });
    soak.beginStep();
    await mutate(t, cluster.api, (pod, old) => {
      if (soak.hasOtherGate && !old) (pod.spec.schedulingGates ??= []).push({ name: OTHER_GATE });
    });
    await Promise.all([
      soak.nodes.create(),
      cluster.api.createAll(soak.workloads.flatMap((workload) => [workload.policy(), workload.manifest()])),
      cluster.startScheduler(undefined, { profiles: [{ schedulerName: SCHEDULER }] }),
      soak.replicas.started,
    ]);
    return soak;
  }

  /** Call it when the cluster has settled. Nothing that was done before excuses anything afterwards. */
  beginStep(): void {
    this.actions = 0;
    this.hasFault = false;
    this.relabelled.clear();
    this.settledPods = new Set(this.pods.active().map(({ metadata }) => metadata.uid));
    this.allowances = new Map(this.workloads.map((workload) => [workload, new Allowance(workload)]));
  }

  workloadOf(app: string): Workload {
    return this.workloads.find(({ name }) => name === app);
  }

  allowanceOf(workload: Workload): Allowance {
    return this.allowances.get(workload);
  }

  displace(workloads: readonly Workload[]): void {
    for (const workload of workloads) this.allowanceOf(workload).isDisplaced = true;
  }

  wasSettled({ metadata }: V1Pod): boolean {
    return this.settledPods.has(metadata.uid);
  }

  podsIn({ name }: Workload, group: string): V1Pod[] {
    return this.pods
      .active(name)
      .filter(({ spec }) => spec.nodeName && this.nodes.groupOf(spec.nodeName) === group);
  }

  /** Deletes pods. A Job's succeed first, because its controller waits ever longer to replace those that fail. */
  async remove(pods: readonly V1Pod[]): Promise<void> {
    const { api } = this.cluster;
    await Promise.all(
      pods.map(async (pod) => {
        const { name, uid } = pod.metadata;
        const workload = this.workloadOf(appOf(pod));
        const { lost } = this.allowanceOf(workload);
        if (lost.has(uid)) return;
        lost.add(uid);
        if (workload.isJob) {
          const status = { phase: 'Succeeded', conditions: [] };
          await api.patch('Pod', name, { status }, '/status').catch((error: unknown) => {
            if (!hasStatus(error, 404)) throw error;
          });
        }
        await api.delete('Pod', name);
      }),
    );
  }

  async liftOtherGates(): Promise<void> {
    const { api } = this.cluster;
    const body = { spec: { schedulingGates: [{ name: OTHER_GATE, $patch: 'delete' }] } };
    for (const { metadata } of this.pods.active().filter(hasOtherGate)) {
      const path = pathOf(resourceOf('Pod'), api.namespace, metadata.name);
      await api.client.json({ method: 'PATCH', strategic: true, path, body }).catch((error: unknown) => {
        if (!hasStatus(error, 404)) throw error;
      });
    }
  }

  /** As the pod garbage collector does, but without its wait of a minute. */
  removeOrphans(): Promise<void> {
    return this.remove(
      this.pods.active().filter(({ spec }) => spec.nodeName && !this.nodes.groupOf(spec.nodeName)),
    );
  }
}
