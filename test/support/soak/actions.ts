/** What the soak does to the cluster. An action that concerns workloads is done to all, each with its own numbers. */
import { setTimeout as sleep } from 'node:timers/promises';
import { enforce, RULES } from '../admission.js';
import { isReleased } from '../move-scene.js';
import { until } from '../until.js';
import type { Dice } from './dice.js';
import { FIXED_GROUPS, SPARES, SPOT } from './nodes.js';
import { hasOtherGate, isActive } from './pod-watch.js';
import { EXTENDER } from './replicas.js';
import type { Soak } from './soak.js';
import type { Workload } from './workloads.js';

const MOST_REPLICAS = 14;

const forAll = (workloads: readonly Workload[], act: (workload: Workload) => Promise<unknown>) =>
  Promise.all(workloads.map(act));

function resize(soak: Soak, workload: Workload, replicas: number): Promise<unknown> {
  const { name, design, isJob } = workload;
  // A Job removes pods in an order of its own. A ReplicaSet removes those first that are not ready or have no cost yet.
  if (replicas < workload.replicas && (isJob || soak.actions > 1)) soak.displace([workload]);
  workload.replicas = replicas;
  soak.allowanceOf(workload).noteEdit();
  return soak.cluster.api.patch(design.kind, name, {
    spec: isJob ? { parallelism: replicas } : { replicas },
  });
}

/** Draws weights until the split changes, which it can with any pod at all. */
function redraw(soak: Soak, workload: Workload, dice: Dice): void {
  const before = `${workload.split}`;
  do workload.reweigh(dice);
  while (workload.replicas > 0 && `${workload.split}` === before);
  soak.allowanceOf(workload).noteEdit();
  soak.displace([workload]);
}

const reweigh = (soak: Soak, dice: Dice) =>
  forAll(soak.workloads, (workload) => {
    redraw(soak, workload, dice);
    return soak.cluster.api.patch(workload.policyKind, workload.name, workload.policy());
  });

async function loseSpot(soak: Soak): Promise<void> {
  soak.displace(soak.workloads.filter(({ design }) => design.groups.includes(SPOT)));
  await soak.nodes.stopAutoscaler();
  await soak.nodes.removeSpot();
  await soak.removeOrphans();
}

/** Removes up to four pods of each workload. A Job's succeed. */
const removePods = (soak: Soak, dice: Dice) =>
  forAll(soak.workloads, (workload) => {
    const count = dice.between(1, 4);
    const pods = soak.pods.active(workload.name);
    // In the middle of a scale-down, each pod that we remove spares one that should have gone.
    if (pods.length > workload.replicas) soak.displace([workload]);
    return soak.remove(dice.shuffle(pods).slice(0, count));
  });

/** The workloads that may spill have no promise to hold their pods, so those run whatever the fault. */
async function untilSpillersRun(soak: Soak): Promise<void> {
  for (const { name } of soak.workloads.filter(({ spills }) => spills)) {
    await until(`${name} to run`, async () => {
      await Promise.all([soak.removeOrphans(), soak.liftOtherGates()]);
      const pods = await soak.cluster.api.list('Pod', { labelSelector: `app=${name}` });
      const running = pods.filter(
        (pod) => isActive(pod) && pod.spec.nodeName && soak.nodes.groupOf(pod.spec.nodeName),
      );
      return running.length >= soak.workloadOf(name).replicas;
    });
  }
}

export const grow = (soak: Soak, dice: Dice) =>
  forAll(soak.workloads, (workload) => resize(soak, workload, dice.between(6, MOST_REPLICAS)));

export const ACTIONS = {
  scale: (soak, dice) =>
    forAll(soak.workloads, (workload) => resize(soak, workload, dice.between(0, MOST_REPLICAS))),

  roll(soak, dice) {
    soak.version = `v${dice.between(1, 4)}`;
    return forAll(
      soak.workloads.filter(({ isJob }) => !isJob),
      (workload) => {
        soak.allowanceOf(workload).isRolling = true;
        return soak.cluster.roll(soak.version, workload.name, workload.design.kind);
      },
    );
  },

  removePods,

  reweigh,

  /** Starts moves, and keeps their replacements from becoming Ready, so that the step's other actions meet them. */
  async holdMoves(soak, dice) {
    const { cluster } = soak;
    soak.resumeKubelet = cluster.shared.kubelet.stall(cluster.namespace);
    await reweigh(soak, dice);
    const surging = soak.workloads.filter(
      ({ isJob, mayLack, replicas }) => !isJob && !mayLack && replicas > 0,
    );
    if (surging.length > 0) await until('a surge', () => soak.pods.active().some(isReleased));
  },

  /** Gives a workload of the cluster policy a policy of its own, or takes that away. */
  override: (soak, dice) =>
    forAll(
      soak.workloads.filter(({ design }) => design.inFleet),
      async (workload) => {
        const { api } = soak.cluster;
        redraw(soak, workload, dice);
        if (workload.policyKind === 'ClusterPropagationPolicy') {
          workload.policyKind = 'PropagationPolicy';
          return api.create(workload.policy());
        }
        workload.policyKind = 'ClusterPropagationPolicy';
        await api.patch(workload.policyKind, workload.name, workload.policy());
        await api.delete('PropagationPolicy', workload.name);
      },
    ),

  async drainNode(soak, dice) {
    const { api } = soak.cluster;
    const name = dice.pick(SPARES);
    await api.patch('Node', name, { spec: { unschedulable: true } });
    await until('the node to empty', async () => {
      const pods = await api.list('Pod', { fieldSelector: `spec.nodeName=${name}` });
      await soak.remove(pods);
      return pods.length === 0;
    });
    await soak.nodes.recreate(name);
  },

  relabelNode(soak, dice) {
    const name = dice.pick(SPARES);
    soak.displace(soak.workloads);
    soak.relabelled.add(name);
    return soak.nodes.relabel(
      name,
      dice.pick(FIXED_GROUPS.filter((one) => one !== soak.nodes.groupOf(name))),
    );
  },

  async reclaimSpot(soak) {
    await loseSpot(soak);
    soak.nodes.startAutoscaler();
  },

  /** Spot goes again at some stage of its return. Nothing relies on which. */
  async flapSpot(soak, dice) {
    for (let times = dice.between(2, 3); times > 0; times--) {
      await loseSpot(soak);
      soak.nodes.startAutoscaler();
      await sleep(dice.between(300, 1500));
    }
  },

  /** No spot node can be had until the step ends, so pods spill, and are brought back by probes. */
  async exhaustSpot(soak) {
    await loseSpot(soak);
    await untilSpillersRun(soak);
  },

  async refusePins(soak, dice) {
    soak.hasFault = true;
    const lift = await enforce(soak.cluster.api, dice.pick([RULES.noNewSelector, RULES.noSpecChange]));
    await removePods(soak, dice);
    await forAll(
      soak.workloads.filter(({ spills }) => spills),
      ({ name }) => soak.remove(soak.pods.active(name)),
    );
    await untilSpillersRun(soak);
    await lift();
  },

  /** Another controller gates the new pods, and lifts its gates when some have come. */
  async secondGate(soak, dice) {
    soak.hasOtherGate = true;
    const isDue = soak.workloads.some(
      ({ name, replicas }) => replicas > 0 && soak.pods.active(name).length > 0,
    );
    await removePods(soak, dice);
    if (isDue) await until('a second gate', () => soak.pods.active().some(hasOtherGate));
    soak.hasOtherGate = false;
    await soak.liftOtherGates();
  },

  /** It excuses no pod that passes without its policy. */
  async handOver(soak, dice) {
    await Promise.all([soak.replicas.replace(await soak.replicas.leader()), removePods(soak, dice)]);
  },

  async killLeader(soak) {
    soak.hasFault = true;
    await soak.replicas.kill(await soak.replicas.leader());
  },

  killExtender(soak) {
    soak.hasFault = true;
    return soak.replicas.kill(EXTENDER);
  },

  async restartApiServer(soak) {
    const { plane } = soak.cluster.shared;
    soak.hasFault = true;
    await soak.replicas.started;
    await plane.stopApiServer();
    await plane.startApiServer();
    await plane.untilCrdsServe();
  },
} satisfies Record<string, (soak: Soak, dice: Dice) => Promise<unknown>>;

export type ActionName = keyof typeof ACTIONS;
