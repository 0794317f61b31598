/** What becomes of a pod that has our gate. The pinning controller and `explain` both ask this. */
import { GATE } from '../api/annotations.js';
import type { TriedPins } from '../api/policy-status.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import type { Reason } from '../reasons/reason.js';
import { vacanciesOf, withStatus } from '../seats/vacancies.js';
import { type Governed, policyOf } from '../split/governed.js';
import { occupancyOf } from '../split/occupancy.js';
import { unsized } from '../split/pod-forms.js';
import { mustHold } from '../split/unpinned.js';
import type { ClusterState } from '../state/cluster-state.js';
import { gatedUntil, type PinChooser, type PinOption, type PinQuery, queryFor } from './chooser.js';
import { jobPin } from './job-pin.js';
import { withSpread } from './spread.js';
import { triedBy } from './tried-pins.js';

export type GateDecision =
  /** `isForced`: only its values send it there. */
  | { action: 'pin'; query: PinQuery; option: PinOption; isForced?: true }
  /** It is evicted, so that its replacement is made with another entry's values. */
  | { action: 'replace'; why: Reason; governed: Governed }
  /** The gate is lifted, and nothing else changes. */
  | { action: 'ungate'; why: Reason }
  /** The same, for a pod that has a policy to follow. */
  | { action: 'letGo'; why: Reason; governed: Governed }
  /** After `forMs` the decision changes by the mere passing of time. */
  | { action: 'wait'; why: Reason; forMs?: number };

/** After this a pod no longer waits for its owner to be seen, or for a broken watch. */
export const PATIENCE_MS = 30_000;
/** How long a fault must last before it costs a pod its pin. */
export const LET_GO_MS = 5000;
// Another controller may be waiting for our gate to go. Kueue never does, and may queue a pod for hours.
const OTHER_GATE_MS = 60_000;
const QUEUE_GATES = 'kueue.x-k8s.io/';

export interface GateQuery {
  pod: PodRecord;
  now: number;
  /** How long the pod has been known to be gated. */
  waitedMs: number;
  /** Whether its siblings were lately let go for this reason. */
  isExpected?: (governed: Governed, code: Reason['code']) => boolean;
  triedIn: (policy: PolicyRecord) => readonly TriedPins[];
  /** It replaces a pod that its service cannot do without until a node comes. */
  isUrgent?: boolean;
  /** Its siblings' replacements have not got the values that they need. */
  isReplacingInVain?: boolean;
}

function whyNoPin(query: PinQuery): GateDecision {
  const { compiled, occupancy, now } = query;
  const groups = withStatus(vacanciesOf(occupancy), 'open').flatMap(
    ({ entry }) => compiled.entries[entry]?.groups ?? [],
  );
  if (groups.length === 0) return { action: 'wait', why: { code: 'NoSeat', entries: compiled.entries } };
  const spillAt = gatedUntil(query);
  const forMs = compiled.spillAfterMs !== undefined && now < spillAt ? spillAt - now : undefined;
  return { action: 'wait', why: { code: 'GroupMissing', groups }, forMs };
}

/** A controller may add to the pod's node selector as it lifts its gate, so a pin comes last. */
function behindOtherGates(
  governed: Governed,
  { pod, waitedMs, isExpected }: GateQuery,
): GateDecision | undefined {
  const all = pod.unbound?.toPin?.spec.schedulingGates ?? [];
  const gates = all.flatMap(({ name }) => (name && name !== GATE ? name : []));
  if (gates.length === 0) return undefined;
  const why: Reason = { code: 'PinnedLast', gates };
  if (mustHold(governed, pod) || gates.every((name) => name.startsWith(QUEUE_GATES)))
    return { action: 'wait', why };
  const forMs = (isExpected?.(governed, 'OtherGate') ? LET_GO_MS : OTHER_GATE_MS) - waitedMs;
  return forMs > 0
    ? { action: 'wait', why, forMs }
    : { action: 'letGo', why: { code: 'OtherGate', gates }, governed };
}

export function decideGate(state: ClusterState, chooser: PinChooser, gate: GateQuery): GateDecision {
  const { pod, now, waitedMs, triedIn } = gate;
  const patient = waitedMs < PATIENCE_MS;
  const governed = policyOf(state, { pod, attempt: patient });
  if (governed.kind === 'free') return { action: 'ungate', why: { code: 'NoPolicy' } };
  if (governed.kind === 'held')
    return { action: 'wait', why: governed.reason, forMs: patient ? PATIENCE_MS - waitedMs : undefined };

  const { policy, revision } = governed;
  // The webhook gates a pod whose owner it has not seen. It is then too late to change the pod's scheduler.
  if (governed.placing === 'Unchanged') return { action: 'ungate', why: { code: 'NoInject' } };
  const behind = behindOtherGates(governed, gate);
  if (behind) return behind;
  if (!state.knowsVolumesOf(pod))
    return { action: 'wait', why: { code: 'ClaimMissing', claims: pod.claims } };

  const query = queryFor(governed, unsized(state, revision, pod), occupancyOf(governed, pod), now);
  const options = chooser.optionsFor(query);
  if (!options) return { action: 'letGo', why: { code: 'VolumeOutside' }, governed };
  const tried = triedBy(revision, triedIn(policy));
  const choose = (some: readonly PinOption[]): GateDecision =>
    choosePin(chooser, query, some, tried, gate.isUrgent);
  const ideal = choose(options);
  if (governed.compiled.containers.length === 0 || ideal.action !== 'pin') return ideal;

  // The pod's values are fixed, so it can go only to an entry that has the same.
  const { values, group = '' } = pod.proposal ?? {};
  const hasItsValues = ({ pin }: PinOption): boolean => pin.values?.hash === values;
  if (hasItsValues(ideal.option)) return ideal;
  const asGood = options.filter(
    (one) => hasItsValues(one) && (!one.spills || ideal.option.spills) && chooser.best(query, [one], tried),
  );
  if (asGood.length > 0) return choose(asGood);
  const replace: GateDecision | undefined = revision.adapter.runsToCompletion
    ? undefined
    : { action: 'replace', why: { code: 'Misproposed', other: ideal.option.pin.groups }, governed };
  if (replace && !gate.isReplacingInVain) return replace;
  const proposed = governed.compiled.firstOf([group])?.entry;
  const kept = chooser.everyOption(query).filter((one) => hasItsValues(one) || one.entry === proposed);
  // With only its template's values, a pod may run anywhere.
  const forced = kept.length === 0 && (!values || proposed === undefined) ? ideal : choose(kept);
  return forced.action === 'pin' ? { ...forced, isForced: true } : (replace ?? forced);
}

/** The pin that a pod gets among these options, or why it gets none. */
export function choosePin(
  chooser: PinChooser,
  query: PinQuery,
  options: readonly PinOption[],
  tried: TriedPins | undefined,
  isUrgent = false,
): GateDecision {
  const { state, compiled, revision, pod } = query;
  const letGo = (why: Reason): GateDecision => ({ action: 'letGo', why, governed: query });
  // A pin that got no answer may have been stored, so the same one is sent again.
  const sent = state.reservations.of(pod.uid)?.pin?.hash;
  const takesRoom = isUrgent && compiled.spillsEarly && compiled.spillAfterMs !== undefined;
  const roomy = takesRoom ? options.filter((one) => chooser.roomFor(query, one)) : [];
  const best =
    options.find(({ pin, spills }) => pin.hash === sent && !spills) ??
    chooser.best(query, roomy, tried) ??
    chooser.best(query, options, tried);
  const option = best ?? chooser.likeliest(query, options, tried);
  if (!option) return whyNoPin(query);
  const { runsToCompletion } = revision.adapter;
  // A Job's pod gets no second pin, so it cannot find out by waiting.
  const hasFailed = !best || (runsToCompletion && !options.some((one) => chooser.suits(query, one)));
  if (hasFailed && chooser.mayLeaveGroups(query, options, tried)) return letGo({ code: 'EveryEntryFailed' });
  const chosen = runsToCompletion ? jobPin(chooser, query, option, options) : option;
  const spread = withSpread(chooser, query, chosen, options, tried);
  return 'code' in spread ? letGo(spread) : { action: 'pin', query, option: spread };
}
