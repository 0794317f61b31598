import { systemClock } from '../kube/clock.js';
import { SetupError } from '../kube/errors.js';
import { listSome, plural } from '../kube/text.js';
import { keyOf, nameOf } from '../objects/resources.js';
import type { NodeTerm } from '../placement/fit.js';
import { planPolicy, type PolicyPlan } from '../reports/plan-report.js';
import { sum } from '../reports/workload-report.js';
import { loadInto } from '../sources/files.js';
import type { Manifests } from '../sources/manifests.js';
import { ClusterState } from '../state/cluster-state.js';
import { inScope, loadSnapshot, readFiles, requireBuilt, type Snapshot, warn } from './load.js';
import type { ReadOptions } from './options.js';
import { paragraphs, render } from './output.js';
import { paint, table, type Terminal, wrap } from './terminal.js';

export interface PlanOptions extends ReadOptions {
  replicas?: number[];
  live?: true;
}

const USUAL_SIZES = [1, 2, 3, 5, 10, 20, 50, 100];

function drawComparison(terminal: Terminal, { workloads, rebalance }: PolicyPlan): string[][] {
  if (workloads.length === 0) return [];
  const rows = workloads.flatMap((workload) =>
    workload.entries.map(({ name, placed, desired }, index) => [
      index === 0 ? nameOf(workload) : '',
      name,
      placed,
      desired,
      desired > placed ? `+${desired - placed}` : desired - placed,
    ]),
  );
  const outcomes = workloads.flatMap(({ misplaced, moves, ...workload }) => {
    const staying = misplaced - sum(moves, ({ pods }) => pods);
    const parts = moves.map(({ from, to, pods }) => `${pods} from ${from ?? 'outside its groups'} to ${to}`);
    const leaving = Math.min(staying, Math.max(workload.placed - workload.replicas, 0));
    if (leaving > 0) parts.push(`${leaving} only until the scale-down is done`);
    if (staying > leaving) parts.push(`${staying - leaving} with nowhere to go`);
    const outcome = `${plural(misplaced, 'pod')} would be misplaced${misplaced > 0 ? `: ${parts.join(', ')}` : ''}.`;
    return wrap(terminal, '', `${nameOf(workload)}: ${outcome}`);
  });
  if (workloads.some(({ moves }) => moves.length > 0)) {
    outcomes.push(
      rebalance
        ? 'Rebalancing would move them as room allows.'
        : 'Without rebalance they move only when they are replaced.',
    );
  }
  return [table(terminal, [['WORKLOAD', 'ENTRY', 'TODAY', 'PLANNED', 'CHANGE'], ...rows]), outcomes];
}

function describeTerm({ matchExpressions, matchFields }: NodeTerm): string {
  const parts = [...(matchExpressions ?? []), ...(matchFields ?? [])].map(({ key, operator, values }) =>
    values?.length ? `${key} ${operator} (${listSome(values)})` : `${key} ${operator}`,
  );
  return parts.join(' and ') || 'no node';
}

function drawPins(terminal: Terminal, { inject, pins, entries }: PolicyPlan): string[] {
  if (inject !== 'NodeAffinity' && pins.length === 0) return [];
  const lines = (entry: string): string[] => {
    const own = pins.filter((pin) => pin.entry === entry);
    if (own.length === 0)
      return wrap(terminal, '  ', `${entry}: none, since no node group that selects nodes was found`);
    return own.flatMap(({ nodeGroups, nodeSelectorTerms, podOverrides }) => [
      ...wrap(
        terminal,
        '  ',
        `${nodeGroups.join('+')}: ${nodeSelectorTerms.map(describeTerm).join(', or ')}`,
      ),
      ...Object.entries(podOverrides).flatMap(([field, value]) =>
        wrap(terminal, '    ', `${field}: ${JSON.stringify(value)}`),
      ),
    ]);
  };
  return ['Required node affinity of a pinned pod:', ...entries.flatMap(lines)];
}

function drawPlan(terminal: Terminal, plan: PolicyPlan): string[] {
  const capped = plan.splits.some(({ waiting }) => waiting > 0);
  const splits = table(terminal, [
    ['REPLICAS', ...plan.entries, capped ? 'WAITING' : ''],
    ...plan.splits.map(({ replicas, shares, waiting }) => [replicas, ...shares, capped ? waiting : '']),
  ]);
  return paragraphs([
    [paint(terminal, `Policy ${keyOf(plan)}`, 'bold'), ...splits],
    drawPins(terminal, plan),
    ...drawComparison(terminal, plan),
    plan.problems.flatMap(({ message }) => wrap(terminal, '! ', message, 'yellow')),
  ]);
}

/** A cluster is read in the namespace that the policies name, unless a flag says otherwise. */
function scopeFor(proposal: Manifests, options: PlanOptions): ReadOptions {
  const policies = loadInto(new ClusterState(systemClock), proposal, '');
  const namespaces = new Set(policies.map(({ namespace }) => namespace));
  const [only] = namespaces;
  const stray = policies.find(({ namespace }) => namespace && namespace !== options.namespace);
  if (options.namespace && stray) {
    throw new SetupError(`policy ${keyOf(stray)} is not in ${options.namespace}: leave out --namespace`);
  }
  return namespaces.size > 1 && !options.namespace
    ? { ...options, allNamespaces: true }
    : { ...options, namespace: options.namespace ?? (only || undefined) };
}

export async function plan(files: readonly string[], options: PlanOptions, live: boolean): Promise<void> {
  const proposal = await readFiles(files);
  const hasNodes = proposal.manifests.some(({ kind }) => kind === 'Node');
  // The policies alone can still be checked.
  if (live || options.from || hasNodes) requireBuilt(proposal);
  else proposal.unbuilt.forEach(warn);
  const scope = scopeFor(proposal, options);
  const snapshot: Snapshot =
    live || options.from
      ? await loadSnapshot(live ? scope : options)
      : { state: new ClusterState(systemClock), namespace: undefined };
  const { state } = snapshot;
  const defaultNamespace = options.namespace ?? snapshot.live?.client.connection.namespace ?? 'default';
  const keys = new Set(loadInto(state, proposal, defaultNamespace).map(keyOf));
  // Without a proposed policy, a proposed node group or workload is tried against those that exist.
  const policies = inScope(state.policies.values(), keys.size > 0 ? undefined : snapshot.namespace).filter(
    (policy) => keys.size === 0 || keys.has(keyOf(policy)),
  );
  if (policies.length === 0) throw new SetupError('no PropagationPolicy was found to plan');
  const compare = live || state.nodes.size > 0;
  const plans = policies.map((policy) =>
    planPolicy(state, policy, options.replicas ?? USUAL_SIZES, compare, systemClock.now()),
  );
  process.stdout.write(
    render(options.output, { policies: plans }, (terminal) =>
      paragraphs(plans.map((one) => drawPlan(terminal, one))),
    ),
  );
}
