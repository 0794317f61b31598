/** The last look before an eviction, and the eviction itself. */
import type { PolicyRecord } from '../cluster/custom-records.js';
import type { NodeRecord } from '../cluster/node-record.js';
import type { Identity } from '../cluster/object-schema.js';
import type { PodRecord } from '../cluster/pod-record.js';
import { RESOURCES, type TableName } from '../cluster/resources.js';
import type { Table } from '../cluster/table.js';
import type { Revision } from '../cluster/workloads.js';
import { ApiError } from '../kube/errors.js';
import { list } from '../kube/list.js';
import { pathOf } from '../kube/resource.js';
import { type Resources, sumResources, whyUnfit } from '../placement/fit.js';
import type { Note } from './conditions.js';
import type { Context } from './context.js';

export interface Eviction {
  policy: PolicyRecord;
  revision: Revision;
  pod: PodRecord;
  /** Where its replacement should fit. */
  node: NodeRecord;
  /** What the node must also have room for. */
  promised: Resources;
  /** How many of the revision's pods this round has already evicted. */
  alreadyEvicted: number;
}

/**
 * Reads from the API server what an eviction rests on. A watch can be dead for a minute before that shows,
 * and a decision made on it would look sound.
 */
export async function isStillDue(context: Context, eviction: Eviction): Promise<boolean> {
  const { view, client, signal } = context;
  const { policy, revision, pod, node, promised, alreadyEvicted } = eviction;
  async function fetch<R extends Identity>(
    table: Table<R>,
    name: TableName,
    fieldSelector: string,
    namespace?: string,
  ): Promise<R[]> {
    const records: R[] = [];
    const source = { client, resource: { ...RESOURCES[name], fieldSelector }, namespace };
    await list(source, (object) => records.push(table.read(object)), signal);
    return records;
  }
  async function reread<R extends Identity>(
    table: Table<R>,
    name: TableName,
    known: R,
  ): Promise<R | undefined> {
    return (await fetch(table, name, `metadata.name=${known.name}`, known.namespace)).find(
      ({ uid }) => uid === known.uid,
    );
  }

  const sets = revision.set.kind === 'StatefulSet' ? 'statefulSets' : 'replicaSets';
  const deployment = view.deployments.get(revision.workload.uid);
  const [livePolicy, liveSet, liveDeployment, liveNode, neighbours] = await Promise.all([
    reread(view.policies, 'policies', policy),
    reread(view[sets], sets, revision.set),
    deployment && reread(view.deployments, 'deployments', deployment),
    reread(view.nodes, 'nodes', node),
    fetch(view.pods, 'pods', `spec.nodeName=${node.name},${RESOURCES.pods.fieldSelector}`),
  ]);
  const used = sumResources([promised, ...neighbours.map(({ needs }) => needs.requests)]);
  const ready = [...view.census.byOwner.get(revision.set.uid)].filter(
    ({ readySince }) => readySince !== undefined,
  );
  return (
    view.state === 'current' &&
    view.selections.policyFor(revision.workload)?.uid === policy.uid &&
    livePolicy?.generation === policy.generation &&
    liveSet?.generation === revision.set.generation &&
    Math.min(liveSet.readyReplicas, ready.length) + alreadyEvicted >= liveSet.replicas &&
    liveDeployment?.generation === deployment?.generation &&
    !liveDeployment?.rolling &&
    liveNode !== undefined &&
    JSON.stringify(liveNode.labels) === JSON.stringify(node.labels) &&
    whyUnfit(liveNode, pod.needs, used) === undefined
  );
}

/** Returns the refusal, if there is one. Throws when it is not known whether the pod was evicted. */
export async function evict(
  { client, signal }: Context,
  pod: PodRecord,
  dryRun: boolean,
): Promise<Note | undefined> {
  const { namespace, name, uid, version } = pod;
  // With the version, a pod that has just been annotated do-not-evict is safe.
  const deleteOptions = {
    preconditions: { uid, resourceVersion: String(version) },
    dryRun: dryRun ? ['All'] : undefined,
  };
  try {
    await client.json({
      method: 'POST',
      path: `${pathOf(RESOURCES.pods, namespace, name)}/eviction`,
      body: { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { namespace, name }, deleteOptions },
      signal,
    });
    return undefined;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const budget = error.causes.find(({ reason }) => reason === 'DisruptionBudget');
    if (budget) return { reason: 'DisruptionBudget', message: budget.message ?? error.message };
    if (error.status === 404 || error.status === 409) return STALE;
    // A 500 is how the server says that a pod has two budgets.
    if (error.status === 429 || error.status > 500) throw error;
    return { reason: 'EvictionRefused', message: error.message };
  }
}

export const STALE: Note = { reason: 'Rechecking', message: 'the cluster changed just before an eviction' };
