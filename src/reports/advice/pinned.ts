/** The conclusion of an explanation for a pod that has our gate, or a pin and no node. */
import type { Capacity } from '../../capacity/capacity.js';
import { when } from '../../kube/text.js';
import type { PodRecord } from '../../objects/pod.js';
import { PinChooser } from '../../pinning/chooser.js';
import { decideGate, type GateQuery } from '../../pinning/gate-decision.js';
import { reviewPins } from '../../pinning/review.js';
import { triedBy } from '../../pinning/tried-pins.js';
import { describeCause, type Reason, word } from '../../reasons/reason.js';
import type { Managed } from '../../split/eligibility.js';
import type { Governed } from '../../split/governed.js';
import { entryOf, NO_ENTRY } from '../../split/occupancy.js';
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

export function judgeGated(state: ClusterState, pod: PodRecord, now: number): Finding {
  const triedIn: GateQuery['triedIn'] = ({ status }) => status.shortages;
  const waitedMs = now - (pod.created ?? 0) * 1000;
  const decision = decideGate(state, new PinChooser(state), { pod, now, waitedMs, triedIn });
  if (decision.action === 'wait') return waiting(`It stays gated: ${word(decision.why)}.`);
  if (decision.action === 'replace')
    return waiting(`It is gated, and is to be replaced: ${word(decision.why)}.`, NO_LEADER);
  if (decision.action !== 'pin')
    return waiting(`It is gated, and is to be ungated without a pin: ${word(decision.why)}.`, NO_LEADER);
  const refusal = refusalsOf(decision.query, 'PinRefused')[0];
  return waiting(
    `It is gated, and is to be pinned to ${decision.option.pin.groups.join('+')}.`,
    refusal ?? NO_LEADER,
  );
}

export function judgePinned(capacity: Capacity, managed: Managed): Finding {
  const { state, query, policy, compiled, revision } = managed;
  const { pod, now } = query;
  const pinned = `It is pinned to ${pod.pin?.join('+')}`;
  if (pod.unbound?.gated) return waiting(`${pinned}, and has another scheduling gate.`, OTHER_GATES);

  const known = triedBy(revision, policy.status.shortages);
  const refusedSince = ({ unbound }: PodRecord): number => unbound?.refusedSince ?? 0;
  const { evictions, tried } = reviewPins(state, new PinChooser(state), {
    revision,
    tried: known,
    refusedSince,
    now,
  });
  const why = evictions.get(pod);
  if (why)
    return waiting(
      `${pinned}, and is to be replaced: ${word(why)}.`,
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
  const dueAt = Math.max(refusedSince(pod) + compiled.pinnedWaitMs, now);
  if (revision.adapter.runsToCompletion)
    advice.push('A pod of a Job or a pool keeps its pin, since replacing it can lose its work.');
  else if (tried?.retryAt)
    advice.push(
      `No other entry took its pods either. They are tried again ${when('at', Date.parse(tried.retryAt), now)}.`,
    );
  else if (compiled.spillAfterMs === undefined) advice.push(SET_SPILL);
  else if (pod.unbound?.refusal !== undefined)
    advice.push(`Or wait: a pod in another entry may replace it ${when('at', dueAt, now)}.`);
  return waiting(`${pinned}, where no node can take it (${found}).`, ...advice);
}
