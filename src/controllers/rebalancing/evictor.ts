/** The last look before an eviction, and the eviction itself. */
import { isDeepStrictEqual } from 'node:util';
import type { PolicyRecord } from '../../objects/custom-resources.js';
import type { Identity } from '../../objects/schema.js';
import type { PodRecord } from '../../objects/pod.js';
import { RESOURCES, type TableName } from '../../objects/resources.js';
import type { Table } from '../../state/store.js';
import type { View } from '../../state/cluster-state.js';
import { ApiError } from '../../kube/errors.js';
import { list } from '../../kube/list.js';
import { pathOf } from '../../kube/resource.js';
import { sumResources, whyUnfit } from '../../placement/fit.js';
import { Distribution } from '../../scheduling/distribution.js';
import type { Move } from '../../scheduling/moves.js';
import type { Note } from '../status/conditions.js';
import type { Context } from '../context.js';
import type { Target } from './batch-plan.js';

export interface Eviction {
  policy: PolicyRecord;
  distribution: Distribution;
  move: Move<Target>;
  /** How many of the revision's pods this round has already evicted. */
  alreadyEvicted: number;
}

function isDueInView(view: View, { policy, distribution, move, alreadyEvicted }: Eviction): boolean {
  const { layout, revision } = distribution;
  const present = new Distribution(view, layout, revision);
  const ready = present.bound.filter(({ readySince }) => readySince !== undefined);
  return (
    view.state === 'current' &&
    view.selections.policyFor(revision.workload)?.uid === policy.uid &&
    ready.length + alreadyEvicted >= revision.set.replicas &&
    present.podsIn(move.from).some(({ uid }) => uid === move.pod.uid) &&
    present.misplacedIn(move.from) > 0 &&
    view.slotOf(layout, move.target.node.name)?.entry === move.to
  );
}

/**
 * Reads from the API server what an eviction rests on. A watch can be dead for a minute before that shows,
 * and a decision made on it would look sound.
 */
export async function isStillDue({ view, client, signal }: Context, eviction: Eviction): Promise<boolean> {
  const { policy, distribution, move, alreadyEvicted } = eviction;
  const { set, workload } = distribution.revision;
  const { node, promised } = move.target;
  async function fetch<R extends Identity>(
    table: Table<R>,
    name: TableName,
    fieldSelector?: string,
  ): Promise<R[]> {
    const records: R[] = [];
    const namespace = name === 'pods' ? undefined : policy.namespace;
    await list(
      { client, resource: { ...RESOURCES[name], fieldSelector }, namespace },
      (object) => records.push(table.read(object)),
      signal,
    );
    return records;
  }
  async function reread<R extends Identity>(
    table: Table<R>,
    name: TableName,
    known: R | undefined,
  ): Promise<R | undefined> {
    return (
      known && (await fetch(table, name, `metadata.name=${known.name}`)).find(({ uid }) => uid === known.uid)
    );
  }

  const sets = set.kind === 'StatefulSet' ? 'statefulSets' : 'replicaSets';
  const deployment = view.deployments.get(workload.uid);
  const [livePolicy, liveSet, liveDeployment, source, target, groups, neighbours] = await Promise.all([
    reread(view.policies, 'policies', policy),
    reread(view[sets], sets, set),
    reread(view.deployments, 'deployments', deployment),
    reread(view.nodes, 'nodes', view.nodes.get(move.pod.node)),
    reread(view.nodes, 'nodes', node),
    fetch(view.groups, 'groups'),
    fetch(view.pods, 'pods', `spec.nodeName=${node.name},${RESOURCES.pods.fieldSelector}`),
  ]);
  const used = sumResources([promised, ...neighbours.map(({ needs }) => needs.requests)]);
  return (
    isDueInView(view, eviction) &&
    livePolicy?.generation === policy.generation &&
    liveSet?.generation === set.generation &&
    liveSet.readyReplicas + alreadyEvicted >= liveSet.replicas &&
    liveDeployment?.generation === deployment?.generation &&
    !liveDeployment?.rolling &&
    distribution.layout.slots.every(({ group }) =>
      isDeepStrictEqual(groups.find(({ name }) => name === group)?.spec, view.groups.get(group)?.spec),
    ) &&
    [source, target].every((live) => isDeepStrictEqual(live?.labels, view.nodes.get(live?.name)?.labels)) &&
    target !== undefined &&
    whyUnfit(target, move.pod.needs, used) === undefined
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
