/** What becomes of a pod that has our gate. The pinning controller and `explain` both ask this. */
import type { TriedPins } from '../api/policy-status.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import type { Reason } from '../reasons/reason.js';
import { vacanciesOf, withStatus } from '../seats/vacancies.js';
import { policyOf } from '../split/governed.js';
import { occupancyOf } from '../split/occupancy.js';
import type { ClusterState } from '../state/cluster-state.js';
import { gatedUntil, type PinChooser, type PinOption, type PinQuery } from './chooser.js';
import { jobPin } from './job-pin.js';

export type GateDecision =
  | { action: 'pin'; query: PinQuery; option: PinOption }
  /** The gate is lifted, and nothing else changes. */
  | { action: 'ungate'; why: Reason }
  /** `until` is when the decision changes by the mere passing of time. */
  | { action: 'wait'; why: Reason; until?: number };

export interface GateQuery {
  pod: PodRecord;
  now: number;
  /** Until then the pod waits for an owner that has not been seen. */
  patientUntil: number;
  triedIn: (policy: PolicyRecord) => readonly TriedPins[];
  /** It replaces a pod that its service cannot do without until a node comes. */
  isUrgent?: boolean;
}

function whyNoPin(query: PinQuery): GateDecision {
  const { compiled, occupancy, now } = query;
  const groups = withStatus(vacanciesOf(occupancy), 'open').flatMap(
    ({ entry }) => compiled.entries[entry]?.groups ?? [],
  );
  if (groups.length === 0) return { action: 'wait', why: { code: 'NoSeat', entries: compiled.entries } };
  const spillAt = gatedUntil(query);
  const until = compiled.spillAfterMs !== undefined && now < spillAt ? spillAt : undefined;
  return { action: 'wait', why: { code: 'GroupMissing', groups }, until };
}

export function decideGate(state: ClusterState, chooser: PinChooser, gate: GateQuery): GateDecision {
  const { pod, now, patientUntil, triedIn } = gate;
  const patient = now < patientUntil;
  const governed = policyOf(state, { pod, attempt: patient });
  if (governed.kind === 'free') return { action: 'ungate', why: { code: 'NoPolicy' } };
  if (governed.kind === 'held')
    return { action: 'wait', why: governed.reason, until: patient ? patientUntil : undefined };

  const { policy, revision } = governed;
  // The webhook gates a pod whose owner it has not seen. It is then too late to change the pod's scheduler.
  if (governed.placing === 'Unchanged') return { action: 'ungate', why: { code: 'NoInject' } };
  if (!state.knowsVolumesOf(pod))
    return { action: 'wait', why: { code: 'ClaimMissing', claims: pod.claims } };

  const occupancy = occupancyOf(governed, pod);
  const query = { ...governed, pod, hasOwnTerms: Boolean(pod.requirements.affinity?.length), occupancy, now };
  const options = chooser.optionsFor(query);
  if (!options) return { action: 'ungate', why: { code: 'VolumeOutside' } };
  // A pin that got no answer may have been stored, so the same one is sent again.
  const sent = state.reservations.of(pod.uid)?.pin?.hash;
  const tried = triedIn(policy).find(({ revisionUID }) => revisionUID === revision.uid);
  const { spillAfterMs, spillsEarly } = governed.compiled;
  const takesRoom = gate.isUrgent && spillsEarly && spillAfterMs !== undefined;
  const roomy = takesRoom ? options.filter((one) => chooser.roomFor(query, one)) : [];
  const option =
    options.find(({ pin, spills }) => pin.hash === sent && !spills) ??
    chooser.best(query, roomy, tried) ??
    chooser.best(query, options, tried) ??
    chooser.likeliest(query, options, tried);
  if (!option) return whyNoPin(query);
  return {
    action: 'pin',
    query,
    option: revision.adapter.runsToCompletion ? jobPin(chooser, query, option, options) : option,
  };
}
