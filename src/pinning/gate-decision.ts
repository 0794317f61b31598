/** What becomes of a pod that has our gate. The pinning controller and `explain` both ask this. */
import type { Shortage } from '../api/policy-status.js';
import { listSome } from '../kube/text.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { whyNoSeat } from '../seats/reasons.js';
import { vacanciesOf, withStatus } from '../seats/vacancies.js';
import { policyOf } from '../split/eligibility.js';
import { occupancyOf } from '../split/occupancy.js';
import { usesPins } from '../split/pod-forms.js';
import type { ClusterState } from '../state/cluster-state.js';
import { gatedUntil, type PinChooser, type PinOption, type PinQuery } from './chooser.js';
import { jobPin } from './job-pin.js';

export type GateDecision =
  | { action: 'pin'; query: PinQuery; option: PinOption }
  /** The gate is lifted, and nothing else changes. */
  | { action: 'ungate'; why: string }
  /** `until` is when the decision changes by the mere passing of time. */
  | { action: 'wait'; why: string; until?: number };

export interface GateQuery {
  pod: PodRecord;
  now: number;
  /** Until then the pod waits for an owner that has not been seen. */
  patientUntil: number;
  shortagesOf: (policy: PolicyRecord) => readonly Shortage[];
}

function whyNoPin(query: PinQuery): GateDecision {
  const { compiled, occupancy, now } = query;
  const groups = withStatus(vacanciesOf(occupancy), 'open').flatMap(
    ({ entry }) => compiled.entries[entry]?.groups ?? [],
  );
  if (groups.length === 0) return { action: 'wait', why: whyNoSeat(compiled) };
  const why = `its seat is in ${listSome(groups)}, which is missing or invalid, or has no selector and lists no node`;
  const spillAt = gatedUntil(query);
  return {
    action: 'wait',
    why,
    until: compiled.spillAfterMs !== undefined && now < spillAt ? spillAt : undefined,
  };
}

export function decideGate(state: ClusterState, chooser: PinChooser, gate: GateQuery): GateDecision {
  const { pod, now, patientUntil, shortagesOf } = gate;
  const patient = now < patientUntil;
  const governed = policyOf(state, { pod, attempt: patient });
  if (governed.kind === 'free')
    return { action: 'ungate', why: 'no policy selects it, or a cluster policy leaves it alone' };
  if (governed.kind === 'held')
    return { action: 'wait', why: governed.reason, until: patient ? patientUntil : undefined };

  const { policy, compiled, revision } = governed;
  // The webhook gates a pod whose owner it has not seen. It is then too late to change the pod's scheduler.
  if (!usesPins(policy, revision) && policy.inject !== 'SchedulerName')
    return { action: 'ungate', why: 'its policy has no inject' };
  if (!state.knowsVolumesOf(pod))
    return {
      action: 'wait',
      why: `one of its volume claims (${listSome(pod.claims)}) or their volumes is missing`,
    };

  const occupancy = occupancyOf(state, compiled, revision, pod);
  const query = { ...governed, pod, hasOwnTerms: Boolean(pod.requirements.affinity?.length), occupancy, now };
  const options = chooser.optionsFor(query);
  if (!options) return { action: 'ungate', why: "its volume is on nodes outside the policy's groups" };
  // A pin that got no answer may have been stored, so the same one is sent again.
  const sent = state.reservations.of(pod.uid)?.pin?.hash;
  const shortage = shortagesOf(policy).find(({ revisionUID }) => revisionUID === revision.uid);
  const option =
    options.find(({ pin, spills }) => pin.hash === sent && !spills) ??
    chooser.best(query, options, shortage) ??
    options[0];
  if (!option) return whyNoPin(query);
  return {
    action: 'pin',
    query,
    option: revision.adapter.runsToCompletion ? jobPin(chooser, query, option, options) : option,
  };
}
