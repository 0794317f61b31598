/** The conclusion of an explanation for a pod that has our gate, or a pin and no node. */
import type { Capacity } from '../../capacity/capacity.js';
import { when } from '../../kube/text.js';
import type { PodRecord } from '../../objects/pod.js';
import { planGated } from '../../pinning/gated.js';
import { planRefusedPods } from '../../pinning/plan.js';
import { storedView } from '../../pinning/view.js';
import { describeCause, type Reason, word } from '../../reasons/reason.js';
import { NO_ENTRY } from '../../seats/compiled-policy.js';
import { fallbacks } from '../../reasons/wording.js';
import type { Managed } from '../../split/eligibility.js';
import type { Governed } from '../../split/governed.js';
import { entryOf } from '../../split/occupancy.js';
import type { ClusterState } from '../../state/cluster-state.js';
import { spreadObstacle } from '../spread-obstacle.js';
import { causesAbout } from '../stored-causes.js';
import { EASE_SPREAD, type Finding, OTHER_GATES, SET_SPILL, waiting, whyRoomIsUnused } from './finding.js';
import { adviceByCause } from './room.js';

const NO_LEADER =
  'If it stays gated, check that a replica of kube-apportion is the leader, or run: kube-apportion ungate';

function refusalsOf({ policy, revision }: Governed, code: Reason['code']): string[] {
  const causes = causesAbout(policy, revision.workload, 'Scheduled').filter(({ reason }) => reason === code);
  return causes.map((cause) => `${describeCause(cause)}.`);
}

function describePin(groups: readonly string[] = [], fallback: readonly string[] | undefined): string {
  return `pinned to ${groups.join('+')}${fallback ? `, with a fallback to ${fallbacks(fallback)}` : ''}`;
}

export function judgeGated(state: ClusterState, pod: PodRecord, now: number): Finding {
  const action = planGated(storedView(state, now), pod, false);
  if (action.kind === 'wait') return waiting(`It stays gated${action.why ? `: ${word(action.why)}` : ''}.`);
  if (action.kind === 'replace')
    return waiting(`It is gated, and is to be replaced: ${word(action.why)}.`, NO_LEADER);
  if (action.kind === 'ungate')
    return waiting(`It is gated, and is to be ungated without a pin: ${word(action.why)}.`, NO_LEADER);
  const { groups, fallback } = action.option.pin;
  const [refusal = NO_LEADER] = refusalsOf(action.query, 'PinRefused');
  return waiting(`It is gated, and is to be ${describePin(groups, fallback)}.`, refusal);
}

export function judgePinned(capacity: Capacity, managed: Managed): Finding {
  const { state, query, compiled, revision } = managed;
  const { pod, now } = query;
  const { gated, fallback, refusal, refusedSince = 0 } = pod.unbound ?? {};
  const pinned = `It is ${describePin(pod.pin, fallback)}`;
  if (gated) return waiting(`${pinned}, and has another scheduling gate.`, OTHER_GATES);

  const plan = [...planRefusedPods(storedView(state, now), revision.uid)];
  const action = plan.find((one) => 'pod' in one && one.pod === pod);
  if (action?.kind === 'replace')
    return waiting(
      `${pinned}, and is to be replaced: ${word(action.why)}.`,
      ...refusalsOf(managed, 'ReplacementRefused'),
    );

  const entry = entryOf(state, compiled, pod);
  const obstacle = spreadObstacle(managed, pod, [entry]);
  if (obstacle) return waiting(`${pinned}, but ${obstacle}.`, EASE_SPREAD);
  const found = entry === NO_ENTRY ? 'no nodes' : capacity.find(compiled, entry, pod);
  if (typeof found !== 'string')
    return waiting(`${pinned}, and node ${found.name} seems to have room.`, whyRoomIsUnused(pod));
  const advice = [
    (entry !== NO_ENTRY && adviceByCause(managed, entry)) ||
      'A node autoscaler should add a node that meets its affinity. Without one, add a node or make room.',
  ];
  const dueAt = refusedSince + compiled.pinnedWaitMs;
  if (revision.adapter.runsToCompletion)
    advice.push('A pod of a Job or a pool keeps its pin, since replacing it can lose its work.');
  else if (fallback) advice.push('It takes the first room that comes in any of these.');
  else if (compiled.spillAfterMs === undefined) advice.push(SET_SPILL);
  else if (refusal !== undefined && now < dueAt)
    advice.push(`Or wait: a pod that may use other entries replaces it ${when('at', dueAt, now)}.`);
  return waiting(`${pinned}, where no node can take it (${found}).`, ...advice);
}
