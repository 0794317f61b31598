/** What must hold once nothing more is done to the cluster. */
import type { V1Pod } from '@kubernetes/client-node';
import { isReady } from '../kubelet.js';
import { isReleased } from '../move-scene.js';
import { isGated } from '../test-cluster.js';
import type { Soak } from './soak.js';
import type { Workload } from './workloads.js';

function troubleOf(pod: V1Pod, workload: Workload, revision: string | undefined): string | undefined {
  const { labels, annotations, ownerReferences = [] } = pod.metadata;
  if (isGated(pod)) return 'is gated';
  if (isReleased(pod) || annotations?.['kube-apportion/move']) return 'is released';
  const owners = ownerReferences.map(({ kind, controller }) => controller && kind).join();
  if (owners !== workload.design.kind.replace('Deployment', 'ReplicaSet'))
    return 'is stranded without its controller';
  if (!pod.spec.nodeName) return 'has no node';
  if (!isReady(pod)) return 'is not ready';
  return labels.version === revision ? undefined : 'is of an old revision';
}

/** Why the workload does not simply run, wherever its pods are. */
export function troublesOfPods(soak: Soak, workload: Workload): string[] {
  const pods = soak.pods.active(workload.name);
  const troubles = pods.flatMap((pod) => {
    const trouble = troubleOf(pod, workload, workload.isJob ? undefined : soak.version);
    return trouble ? [`${pod.metadata.name} ${trouble}`] : [];
  });
  if (pods.length !== workload.replicas)
    troubles.push(`${workload.name} has ${pods.length} pods of ${workload.replicas}`);
  return troubles;
}

function troublesOfSplit(soak: Soak, workload: Workload): string[] {
  const { name, entries, split, seats } = workload;
  const counts = entries.map(({ group }) => soak.podsIn(workload, group).length);
  if (`${counts}` !== `${split}`) return [`${name} is at ${counts.join('/')}, not ${split.join('/')}`];
  const hasSeat = (group: string, index: number): boolean =>
    soak
      .podsIn(workload, group)
      .some(({ metadata }) => metadata.annotations?.['kube-apportion/seat'] === `${index + 1}`);
  return workload.isJob || workload.hasOrdinals || seats.every(hasSeat)
    ? []
    : [`${name} has a seat without a pod of its group`];
}

async function troublesOfStatus({ cluster }: Soak, { name, policyKind, replicas, isJob }: Workload) {
  const balance = isJob && replicas === 0 ? 'NoWorkloads' : 'Balanced';
  const { metadata, status } = await cluster.api.get(policyKind, name);
  const isSettled =
    status?.observedGeneration === metadata.generation &&
    status.conditions.find(({ type }) => type === 'Balanced').reason === balance &&
    [status.desired, status.placed, status.ready].every((pods) => pods === replicas) &&
    !(status.rounds ?? status.moves) &&
    !status.unpinned?.some(({ retryAt }) => Date.parse(retryAt) > Date.now());
  return isSettled ? [] : [`the status of ${name} is ${JSON.stringify(status)}`];
}

/** Empty if the workload has settled. */
export async function troublesOf(soak: Soak, workload: Workload): Promise<string[]> {
  const troubles = [...troublesOfPods(soak, workload), ...troublesOfSplit(soak, workload)];
  return troubles.length > 0 ? troubles : troublesOfStatus(soak, workload);
}
