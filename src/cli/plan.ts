import { systemClock } from '../kube/clock.js';
import { SetupError } from '../kube/errors.js';
import { isClusterPolicy } from '../objects/custom-resources.js';
import { keyOf } from '../objects/resources.js';
import { unknownSubjects } from '../reports/plan-check.js';
import { planPolicy } from '../reports/plan-report.js';
import { loadInto } from '../sources/files.js';
import type { Manifests } from '../sources/manifests.js';
import { ClusterState } from '../state/cluster-state.js';
import { loadSnapshot, readFiles, requireBuilt, type Snapshot, warn, warnOfUnread } from './load.js';
import { policiesInScope } from './lookup.js';
import type { ReadOptions } from './options.js';
import { paragraphs, render } from './output.js';
import { drawPlan, drawVerdict } from './plan-table.js';

export interface PlanOptions extends ReadOptions {
  replicas?: number[];
  live?: true;
  check?: true;
}

const USUAL_SIZES = [1, 2, 3, 5, 10, 20, 50, 100];

/** A cluster is read in the namespaces that the policies reach, unless a flag says otherwise. */
function scopeFor(proposal: Manifests, options: PlanOptions): ReadOptions {
  const policies = loadInto(new ClusterState(systemClock), proposal, '');
  const namespaces = new Set(policies.map(({ namespace }) => namespace));
  const [only] = namespaces;
  const stray = policies.find(({ namespace }) => namespace && namespace !== options.namespace);
  if (options.namespace && stray) {
    throw new SetupError(`policy ${keyOf(stray)} is not in ${options.namespace}: leave out --namespace`);
  }
  const isWide = namespaces.size > 1 || policies.some(({ namespaced }) => !namespaced);
  return isWide && !options.namespace
    ? { ...options, allNamespaces: true }
    : { ...options, namespace: options.namespace ?? (only || undefined) };
}

export async function plan(files: readonly string[], options: PlanOptions, live: boolean): Promise<void> {
  const proposal = await readFiles(files);
  const hasNodes = proposal.manifests.some(({ kind }) => kind === 'Node');
  // The policies alone can still be checked, but a verdict must be on what is applied.
  if (live || options.from || hasNodes || options.check) requireBuilt(proposal);
  else proposal.unbuilt.forEach(warn);
  const scope = scopeFor(proposal, options);
  const snapshot: Snapshot =
    live || options.from
      ? await loadSnapshot(live ? scope : options)
      : { state: new ClusterState(systemClock), namespace: undefined };
  const { state, namespace } = snapshot;
  const defaultNamespace = options.namespace ?? snapshot.live?.client.connection.namespace ?? 'default';
  const groupsBefore = [...state.groups.values()];
  const keys = new Set(loadInto(state, proposal, defaultNamespace, warn).map(keyOf));
  // Without a proposed policy, a proposed node group or workload is tried against those that exist.
  const policies = policiesInScope(state, keys.size > 0 ? undefined : namespace).filter(
    (policy) => keys.size === 0 || keys.has(keyOf(policy)),
  );
  if (policies.length === 0) throw new SetupError('no PropagationPolicy was found to plan');
  if (namespace === undefined || policies.some(isClusterPolicy)) warnOfUnread(state);
  const unknown = unknownSubjects(state, live || state.nodes.size > 0);
  state.fit.knowsNodes = !unknown.includes('nodes');
  const sizes = options.replicas ?? USUAL_SIZES;
  const query = { sizes, unknown, groupsBefore, namespace, now: systemClock.now() };
  const plans = policies.map((policy) => planPolicy(state, policy, query));
  const passed = plans.every(({ problems }) => problems.every(({ failsCheck }) => !failsCheck));
  if (options.check && !passed) process.exitCode = 1;
  if (options.check && unknown.length > 0)
    warn(`not checked against ${unknown.join(', ')}: the files have none; add --live or --from`);
  process.stdout.write(
    render(options.output, { policies: plans, check: { passed, unchecked: unknown } }, (terminal) =>
      paragraphs([
        ...plans.map((one) => drawPlan(terminal, one)),
        options.check ? drawVerdict(terminal, plans) : [],
      ]),
    ),
  );
}
