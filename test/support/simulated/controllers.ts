/**
 * The controllers of Deployments, ReplicaSets, StatefulSets, Jobs and budgets, and the garbage collector. Left out: scaling in
 * the middle of a rollout, the rollout of a StatefulSet, and the end of a Job.
 */
import { createHash } from 'node:crypto';
import type { Runtime } from '../../../src/kube/runtime.js';
import { isReady } from '../kubelet.js';
import { merge } from '../objects.js';
import type { ApiServer } from './api-server.js';
import { budgetStatus } from './budgets.js';
import { ControlLoop } from './control-loop.js';
import { controllerOf, isActive, readySince, referenceTo, scaled, selects, sum } from './objects.js';
import type { Storage } from './storage.js';

const RETRY_MS = 1000;

const availableOf = ({ status }) => status?.availableReplicas ?? 0;

/** The pod that a ReplicaSet would remove first comes first. */
function inOrderOfRemoval(pods) {
  const rankOf = (pod) => [
    Number(Boolean(pod.spec.nodeName)),
    Number(isReady(pod)),
    Number(pod.metadata.annotations?.['controller.kubernetes.io/pod-deletion-cost'] ?? 0),
    -pods.filter(({ spec }) => spec.nodeName === pod.spec.nodeName).length,
    -Date.parse(pod.metadata.creationTimestamp),
  ];
  return pods
    .map((pod) => ({ pod, rank: rankOf(pod) }))
    .sort((a, b) => a.rank.reduce((order, part, index) => order || part - b.rank[index], 0))
    .map(({ pod }) => pod);
}

export class Controllers {
  /** One for each controller, so that a slow admission of one kind's pods holds up no other's. */
  readonly loops: ControlLoop[];

  constructor(
    private readonly runtime: Runtime,
    private readonly storage: Storage,
    private readonly server: ApiServer,
  ) {
    const passes = [
      async () => {
        this.collectGarbage();
        for (const deployment of storage.all('deployments')) this.syncDeployment(deployment);
        for (const replicaSet of storage.all('replicasets')) await this.syncReplicaSet(replicaSet);
      },
      async () => {
        for (const statefulSet of storage.all('statefulsets')) await this.syncStatefulSet(statefulSet);
      },
      async () => {
        for (const job of storage.all('jobs')) await this.syncJob(job);
      },
      async () => {
        for (const budget of storage.all('poddisruptionbudgets'))
          storage.patch('poddisruptionbudgets', budget, { status: budgetStatus(storage, budget) });
      },
    ];
    this.loops = passes.map((pass) => new ControlLoop(runtime, storage, pass));
  }

  private wakeAt(time: number): void {
    for (const loop of this.loops) loop.wakeAt(time);
  }

  private collectGarbage(): void {
    const { storage } = this;
    const exists = (namespace, { kind, name, uid }) =>
      storage.get(`${kind.toLowerCase()}s`, { namespace, name })?.metadata.uid === uid;
    for (const plural of ['replicasets', 'pods']) {
      for (const object of storage.all(plural)) {
        const { namespace, ownerReferences = [] } = object.metadata;
        if (ownerReferences.length > 0 && !ownerReferences.some((owner) => exists(namespace, owner)))
          storage.delete(plural, object);
      }
    }
  }

  private childrenOf({ metadata: { namespace, uid } }, plural) {
    return this.storage.all(plural, namespace).filter((child) => controllerOf(child)?.uid === uid);
  }

  private currentReplicaSet(deployment) {
    const { namespace, name } = deployment.metadata;
    const { selector, template, minReadySeconds } = deployment.spec;
    const hash = createHash('sha1').update(JSON.stringify(template)).digest('hex').slice(0, 8);
    const labels = { 'pod-template-hash': hash };
    const revision = this.childrenOf(deployment, 'replicasets').length + 1;
    const metadata = {
      namespace,
      name: `${name}-${hash}`,
      annotations: { 'deployment.kubernetes.io/revision': `${revision}` },
      ownerReferences: [referenceTo(deployment)],
    };
    const spec = merge(
      { replicas: 0, selector, template, minReadySeconds },
      { selector: { matchLabels: labels }, template: { metadata: { labels } } },
    );
    return (
      this.storage.get('replicasets', metadata) ??
      this.storage.add('replicasets', { apiVersion: 'apps/v1', kind: 'ReplicaSet', metadata, spec })
    );
  }

  private syncDeployment(deployment): void {
    const { storage } = this;
    const { replicas, strategy } = deployment.spec;
    const { maxSurge = '25%', maxUnavailable = '25%' } = strategy?.rollingUpdate ?? {};
    const current = this.currentReplicaSet(deployment);
    const all = this.childrenOf(deployment, 'replicasets');
    const old = all.filter((one) => one !== current);
    const scale = (one, replicas) => storage.patch('replicasets', one, { spec: { replicas } });
    const oldReplicas = sum(old, ({ spec }) => spec.replicas);
    const room = replicas + scaled(maxSurge, replicas, Math.ceil) - oldReplicas;
    scale(current, Math.min(Math.max(room, current.spec.replicas), replicas));
    let spare = oldReplicas + availableOf(current) - replicas + scaled(maxUnavailable, replicas, Math.floor);
    for (const one of old) {
      const fewer = Math.max(Math.min(spare, one.spec.replicas), 0);
      scale(one, one.spec.replicas - fewer);
      spare -= fewer;
    }
    const total = (field) => sum(all, ({ status }) => status?.[field] ?? 0);
    const status = {
      observedGeneration: deployment.metadata.generation,
      replicas: total('replicas'),
      updatedReplicas: current.status?.replicas ?? 0,
      readyReplicas: total('readyReplicas'),
      availableReplicas: total('availableReplicas'),
    };
    storage.patch('deployments', deployment, { status });
  }

  /** Adopts the pods that its selector matches, and lets go of those that it does not. */
  private claimPods(replicaSet) {
    const { namespace, uid } = replicaSet.metadata;
    for (const pod of this.storage.all('pods', namespace).filter(isActive)) {
      const others = (pod.metadata.ownerReferences ?? []).filter((owner) => owner.uid !== uid);
      const setOwners = (ownerReferences) =>
        this.storage.patch('pods', pod, { metadata: { ownerReferences } });
      const isSelected = selects(replicaSet.spec.selector, pod);
      if (isSelected && !controllerOf(pod)) setOwners([...others, referenceTo(replicaSet)]);
      if (!isSelected && controllerOf(pod)?.uid === uid) setOwners(others);
    }
    return this.childrenOf(replicaSet, 'pods').filter(isActive);
  }

  private async syncReplicaSet(replicaSet): Promise<void> {
    const { metadata, spec } = replicaSet;
    const pods = this.claimPods(replicaSet);
    const surplus = pods.length - spec.replicas;
    for (const pod of surplus > 0 ? inOrderOfRemoval(pods).slice(0, surplus) : [])
      this.storage.delete('pods', pod);
    let refusal;
    for (let count = pods.length; count < spec.replicas && !refusal; count++)
      refusal = await this.createPod(replicaSet, { generateName: `${metadata.name}-` });
    const conditions = refusal ? [{ type: 'ReplicaFailure', status: 'True', message: refusal }] : null;
    this.storage.patch('replicasets', replicaSet, {
      status: { ...this.statusOf(replicaSet, pods), conditions },
    });
  }

  private async syncStatefulSet(statefulSet): Promise<void> {
    const { metadata, spec } = statefulSet;
    const pods = this.childrenOf(statefulSet, 'pods');
    const status = { ...this.statusOf(statefulSet, pods), updatedReplicas: pods.length };
    this.storage.patch('statefulsets', statefulSet, { status });
    const inOrder = spec.podManagementPolicy !== 'Parallel';
    const names = Array.from({ length: spec.replicas }, (_, ordinal) => `${metadata.name}-${ordinal}`);
    for (const name of names) {
      const pod = pods.find((one) => one.metadata.name === name);
      if (!pod) await this.createPod(statefulSet, { name });
      if (inOrder && !(pod && isReady(pod))) return;
    }
    for (const pod of pods.filter((one) => !names.includes(one.metadata.name)))
      this.storage.delete('pods', pod);
  }

  private async syncJob(job): Promise<void> {
    const pods = this.childrenOf(job, 'pods').filter(isActive);
    this.storage.patch('jobs', job, { status: { active: pods.length } });
    for (const pod of inOrderOfRemoval(pods).slice(0, Math.max(pods.length - job.spec.parallelism, 0)))
      this.storage.delete('pods', pod);
    for (let count = pods.length; count < job.spec.parallelism; count++)
      await this.createPod(job, { generateName: `${job.metadata.name}-` });
  }

  /** Returns the refusal, if there is one. */
  private async createPod(owner, naming): Promise<string | undefined> {
    const metadata = { ...naming, ownerReferences: [referenceTo(owner)] };
    const pod = merge({ apiVersion: 'v1', kind: 'Pod' }, owner.spec.template, { metadata });
    try {
      await this.server.create('pods', owner.metadata.namespace, pod);
    } catch (error) {
      this.wakeAt(this.runtime.clock.now() + RETRY_MS);
      return error.message;
    }
  }

  private statusOf({ metadata, spec: { minReadySeconds = 0 } }, pods) {
    const now = this.runtime.clock.now();
    const availableAt = pods.map((pod) => readySince(pod) + minReadySeconds * 1000);
    this.wakeAt(Math.min(...availableAt.filter((time) => time > now)));
    return {
      observedGeneration: metadata.generation,
      replicas: pods.length,
      readyReplicas: pods.filter(isReady).length,
      availableReplicas: availableAt.filter((time) => time <= now).length,
    };
  }
}
