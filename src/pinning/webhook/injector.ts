/** What a new pod is given. This gives away no seat, so any replica can answer, also a dry run. */
import { GATE, PROPOSED, UNCHANGED } from '../../api/annotations.js';
import { FIRST_FAULT, quickParse } from '../../api/validation.js';
import type { Clock } from '../../kube/clock.js';
import { podRecord, type PodRecord, podSchema } from '../../objects/pod.js';
import { hasOurGate, NO_LABELS } from '../../objects/schema.js';
import { spreadsOf } from '../../objects/spread.js';
import { selectsNodes } from '../../seats/constraints.js';
import { withTolerations } from '../../seats/pins.js';
import { DEFAULT_SCHEDULER, type Placers, schedulerCallingUs } from '../../seats/placing.js';
import { type Governed, policyOf } from '../../split/governed.js';
import { injectedTolerations } from '../../split/pod-forms.js';
import { bypassOf, mustHold } from '../../split/unpinned.js';
import type { ClusterState } from '../../state/cluster-state.js';
import { mayCountEveryNode } from '../spread.js';
import type { AdmittedSpec, NewPod, PodChanges } from './admission.js';
import { specWithValues } from './containers.js';
import { specWithTerms, withOwnTerms } from './own-terms.js';
import type { Proposer } from './proposer.js';
import type { Unstored } from './unstored.js';

export interface InjectorOptions extends Omit<Placers, 'hasWebhook'> {
  state: ClusterState;
  clock: Clock;
  /** Where our own pods run, which must never wait for us. Undefined outside a cluster. */
  ownNamespace: string | undefined;
  /** Whether some replica would lift a gate. */
  hasLeader: () => boolean;
}

export interface Injection extends PodChanges {
  /** `leaderless` and `bypassed`: it would have been changed. */
  outcome: 'free' | 'gated' | 'redirected' | 'leaderless' | 'bypassed' | 'relayed';
  /** The leader's reply. */
  relayed?: unknown;
}

const FREE: Injection = { outcome: 'free' };
const MIRROR = 'kubernetes.io/config.mirror';
// Half of the time that the chart gives the webhook.
const OWNER_MS = 1000;
const CATCH_UP_MS = 250;
const POLL_MS = 5;

/** A pin would narrow a hard spread to one node group, and the constraint cannot be changed later. */
function widenedSpreads({ metadata, spec }: NewPod, pod: PodRecord, governed: Governed): AdmittedSpec {
  const widened = spec.topologySpreadConstraints?.map((one) => {
    const [spread] = spreadsOf([one], metadata.labels ?? NO_LABELS);
    const mayWiden = spread
      ? mayCountEveryNode(governed, pod.requirements, spread)
      : one.whenUnsatisfiable === 'DoNotSchedule' && !selectsNodes(pod.requirements);
    return mayWiden ? { ...one, nodeAffinityPolicy: 'Ignore' } : one;
  });
  return widened ? { topologySpreadConstraints: widened } : {};
}

function gate({ hasLeader }: InjectorOptions, spec: AdmittedSpec): Injection {
  if (!hasLeader()) return { outcome: 'leaderless' };
  const added = hasOurGate(spec.schedulingGates) ? [] : [{ name: GATE }];
  return {
    outcome: 'gated',
    spec: { ...spec, schedulingGates: [...(spec.schedulingGates ?? []), ...added] },
  };
}

function prepareForPin(
  options: InjectorOptions,
  proposer: Proposer,
  created: NewPod,
  given: PodRecord,
  governed: Governed,
): Injection {
  const { metadata, spec, isDryRun } = created;
  const pod = withOwnTerms(options.state, governed, given);
  // Another controller may add a node selector as it lifts its gate.
  const gated = gate(options, {
    ...specWithTerms(spec, pod),
    ...(!spec.schedulingGates?.length && widenedSpreads(created, pod, governed)),
  });
  if (!gated.spec || governed.compiled.containers.length === 0) return gated;
  // An empty annotation replaces one that was copied from another pod.
  const { annotation = '', containers = [] } = proposer.propose(governed, pod, isDryRun) ?? {};
  return {
    ...gated,
    spec: specWithValues(gated.spec, pod, containers),
    annotations: { ...metadata.annotations, [PROPOSED]: annotation },
  };
}

function redirect(options: InjectorOptions, { spec }: NewPod, { compiled, placing }: Governed): Injection {
  const schedulerName = schedulerCallingUs(options, placing, spec.schedulerName || DEFAULT_SCHEDULER);
  // With the tolerations, a scheduler that knows no weights could put every pod on the tainted nodes.
  if (!schedulerName) return FREE;
  const added = injectedTolerations(options.state, compiled);
  const tolerations = added.length > 0 && { tolerations: withTolerations(spec.tolerations ?? [], added) };
  return { outcome: 'redirected', spec: { ...spec, schedulerName, ...tolerations } };
}

function mayBeInjected({ resolver }: ClusterState, { namespace, controller }: PodRecord): boolean {
  return [...resolver.policiesThatMaySelect(namespace, controller)].some(({ inject }) => inject);
}

export async function inject(
  options: InjectorOptions,
  { proposer, unstored }: { proposer: Proposer; unstored: Unstored },
  created: NewPod | undefined,
  askLeader: () => Promise<unknown>,
): Promise<Injection> {
  const { state, clock, ownNamespace } = options;
  if (!created || state.sync === 'loading') return FREE;
  const { metadata, spec } = created;
  const isExempt = ['kube-system', ownNamespace].includes(metadata.namespace || 'default');
  if (isExempt || spec.nodeName || metadata.annotations?.[MIRROR] !== undefined) return FREE;

  const read = quickParse(podSchema, created.object, FIRST_FAULT).data;
  // The leader's watch would skip a pod that cannot be read, and so never lift its gate.
  if (!read) return FREE;
  const pod = podRecord({ ...read, metadata });
  if (pod.isCut) return FREE;
  let asked: Promise<unknown> | undefined;
  for (const began = clock.monotonic(); ; await clock.sleep(POLL_MS)) {
    const waitedMs = clock.monotonic() - began;
    const governed = policyOf(state, { pod, attempt: true });
    const hasValues = governed.kind === 'managed' && governed.compiled.containers.length > 0;
    const hasTerms =
      governed.kind === 'managed' && governed.placing === 'Pinned' && pod.requirements.affinity;
    if (hasOurGate(spec.schedulingGates) && !hasValues && !hasTerms) return FREE;
    if (governed.kind === 'managed') {
      if (governed.placing === 'Unchanged') return FREE;
      if (bypassOf(governed, clock.now()) && !mustHold(governed, pod)) return { outcome: 'bypassed' };
      const { uid } = governed.revision;
      const isPinned = governed.placing === 'Pinned';
      const relayed = isPinned && hasValues && (await (asked ??= askLeader()));
      if (relayed) return { outcome: 'relayed', relayed };
      const isOverdue = !created.isDryRun && unstored.isOverdue(uid) && !mustHold(governed, pod);
      if (waitedMs < CATCH_UP_MS && (isOverdue || (isPinned && hasValues && proposer.isBehind(governed))))
        continue;
      if (isOverdue) {
        unstored.reset(uid);
        return { outcome: 'bypassed', annotations: { ...metadata.annotations, [UNCHANGED]: 'true' } };
      }
      const injection = isPinned
        ? prepareForPin(options, proposer, created, pod, governed)
        : redirect(options, created, governed);
      if (injection.spec && !created.isDryRun) unstored.noteChange(uid, pod);
      return injection;
    }
    if (governed.kind === 'free' || governed.reason.code !== 'UnseenOwner' || !mayBeInjected(state, pod))
      return FREE;
    // The leader releases a pod that turns out to have no policy.
    if (waitedMs >= OWNER_MS) return gate(options, spec);
  }
}
