/** The words for every reason, by its code. A function's parameter gives the facts that the reason must carry. */
import { OUTSIDE, REQUIRE_POLICY, TEMPLATE_HASH } from '../api/annotations.js';
import type { MoveStatus } from '../api/policy-status.js';
import { clip, listSome, plural } from '../kube/text.js';
import type { Spread } from '../seats/spread.js';
import { whyNoSeat } from './seats.js';

type Groups = readonly string[];

const joined = (groups: Groups): string => groups.join('+');
export const fallbacks = (groups: Groups): string =>
  listSome(groups.map((group) => (group === OUTSIDE ? 'any other node' : group))) || 'another domain';
const podsAre = (pods?: number): string => (pods ? plural(pods, 'pod') : 'the pod is');
// Other components' messages go into a status, which must stay small.
export const LONGEST_QUOTE = 600;
const quoted = ({ message }: { message: string }): string => clip(message, LONGEST_QUOTE);

/** Why a pod may have no node for now. */
const HELD = {
  UnseenOwner: "kube-apportion has not seen the pod's owner yet",
  PolicyRequired: `waiting for a PropagationPolicy to select its workload (${REQUIRE_POLICY})`,
  InvalidPolicy: ({ policy, fault }: { policy: string; fault: string }) =>
    `policy ${policy} is invalid: ${clip(fault, 200)}`,
  Restarted: ({ policy }: { policy: string }) =>
    `policy ${policy}: kube-apportion has restarted and is waiting for earlier binds`,
};

/** Why a gated pod gets no pin, and why a pinned one is replaced. */
const PINNING = {
  NoPolicy: 'no policy selects it, or a cluster policy leaves it alone',
  WatchBehind: 'a watch of the cluster is broken, or is listing again',
  NoInject: 'its policy has no inject',
  VolumeOutside: "its volume is on nodes outside the policy's groups",
  OtherGate: ({ gates }: { gates: readonly string[] }) =>
    `another controller has kept its gate (${listSome(gates)})`,
  PinnedLast: ({ gates }: { gates: readonly string[] }) =>
    `it is pinned when its other gates (${listSome(gates)}) are lifted`,
  PinRemoved: 'an admission webhook or policy removed the pin',
  PinAltered: "an admission webhook or policy changed the pod's pin, selector or tolerations",
  CreationRefused:
    "pods that the webhook had changed were not stored, and an unchanged one was; the owner's Events say why",
  EveryEntryFailed: "no node of the policy's groups takes it, and another node may",
  SpreadNarrowed: ({ topologyKey, minDomains }: Spread) =>
    `a pin would narrow its topology spread over ${topologyKey}${minDomains > 1 ? ` (minDomains ${minDomains})` : ''} to one node group; set nodeAffinityPolicy: Ignore on the constraint`,
  SpreadWidened:
    'its topology spread was set to count every node, and its selector now rules out a whole domain',
  DomainRefused: ({ domain }: { domain: string }) =>
    `the scheduler refused it in ${domain}, where its pin sent it`,
  ClaimMissing: ({ claims }: { claims: readonly string[] }) =>
    `one of its volume claims (${listSome(claims)}) or their volumes is missing`,
  NoSeat: whyNoSeat,
  GroupMissing: ({ groups }: { groups: Groups }) =>
    `it belongs in ${listSome(groups)}, which is missing or invalid, or has no selector and lists no node`,
  Misproposed: ({ other }: { other: Groups }) =>
    `it belongs in ${joined(other)}, and was not made with that entry's containers`,
  AwaitsRoom: ({ groups }: { groups: Groups }) => `a placeholder asks for room in ${joined(groups)}`,
  ValuesKept: ({ group }: { group: string | undefined }) =>
    `no node of ${group} can be had and nothing would replace the pod, so it may run in another group with that entry's containers`,
  NoLongerPinned: 'no policy pins it any longer',
  PinOutdated: ({ pin }: { pin: Groups }) => `its pin to ${joined(pin)} is out of date`,
  PinGotNoNode: ({ pin, other }: { pin: Groups; other: Groups }) =>
    `no node of ${joined(pin)} took it, so its replacement may use ${fallbacks(other)}`,
  RoomElsewhere: ({ other }: { other: Groups }) =>
    `it is urgent, and there may be room in ${fallbacks(other)}`,
  AutoscalerRefused: ({ source }: { source: string }) => `${source} can add none`,
  KnownShort: 'none can be had for pods like it',
  SeatVacant: ({ pin, other }: { pin: Groups; other: Groups }) =>
    `it waits for ${joined(pin)}, and ${joined(other)} has a vacant seat`,
  PodsGated: ({ pods }: { pods?: number }) => `${podsAre(pods)} gated`,
  PinRefused: ({ pods }: { pods?: number }) =>
    `${pods ? `${podsAre(pods)} gated, because ` : ''}the pin was refused`,
  ReplacementRefused: ({ pods }: { pods?: number }) =>
    `${podsAre(pods)} not replaced, because the eviction was refused`,
  Spilled: ({ from, to }: { from: readonly string[]; to: string | undefined }) =>
    `pods run ${to ? `in ${to} beyond its share` : "outside the policy's groups"}, because ${listSome(from)} had no node for them`,
  NoExtender:
    'no scheduler calls kube-apportion, so its pods are placed without the policy (set inject: NodeAffinity)',
};

const HOLDERS = {
  annotation: 'a do-not-evict annotation',
  device: 'a device claim, for which room cannot be judged',
  spread: 'their topology spread, a volume or a maximum',
  volume: 'a volume or a maximum',
};

/** Why no move starts. */
const BLOCKED = {
  RunsToCompletion: 'its pods run to their end, since an eviction can lose their work',
  Immovable: ({ by }: { by: keyof typeof HOLDERS }) => `its misplaced pods are held by ${HOLDERS[by]}`,
  RolloutInProgress: 'waiting for a rollout to finish',
  PodsNotReady: 'waiting until every replica is available',
  JustCreated: 'a pod has only just been created',
  CannotSurge: 'it is left in place without strategy: SurgeOrEvict, since it cannot surge',
  LastAvailablePod: 'its only pod is not evicted without strategy: Evict, and it cannot surge',
  NotADeployment: 'only a Deployment can',
  NoMaxSurge: 'its strategy allows no extra pod',
  NoTemplateHash: `its ReplicaSet does not select by ${TEMPLATE_HASH}`,
  HasClaims: 'its pods have a volume claim or a device claim',
  WrongScheduler: 'its replacements would be placed without the policy',
  PinsFail: ({ message }: { message: string }) => `its pods get no pin, because ${message}; the next try is`,
  NoRoom: ({ entries }: { entries: readonly { name: string; obstacle: string }[] }) =>
    `no room in ${entries
      .map(({ name, obstacle }) => `${name} (${obstacle})`)
      .sort()
      .join(' or ')}`,
  QuotaExceeded: ({ name, resource }: { name: string; resource: string }) =>
    `the quota ${name} has too little ${resource} left for a replacement`,
  NextProbe: 'the next probe is',
  Probing: 'placeholders ask for room',
  ProbeRefused: 'no placeholder can ask for room',
  Paused: 'rebalance.paused is set, so no move starts',
  InvalidWindow: ({ fault }: { fault: string }) => `no move starts, because ${clip(fault, LONGEST_QUOTE)}`,
  OutsideWindow: 'outside its windows, and the next opens',
  Queued: ({ most, behind, elsewhere }: { most: number; behind: readonly string[]; elsewhere: number }) => {
    const others = elsewhere > 0 ? [`${plural(elsewhere, 'move')} in other namespaces`] : [];
    const ahead = [...(behind.length > 0 ? [`the moves of ${listSome(behind)}`] : []), ...others];
    return `queued behind ${ahead.join(' and ') || 'other workloads'} (maxConcurrent is ${most})`;
  },
  BackingOff: ({ failure }: { failure: string }) => `${failure}; the next try is`,
};

/** What a move waits for, and why it ends early. */
const MOVES = {
  Moving: ({ pod, nodeGroupNames, probe, phase }: Omit<MoveStatus, 'message'>) => {
    const to = nodeGroupNames.length > 0 ? ` to ${joined(nodeGroupNames)}` : '';
    return `moving ${pod}${to}${probe ? ' as a probe' : ''} (${phase})`;
  },
  Started: ({ pods }: { pods: number }) => `moving ${plural(pods, 'pod')}`,
  Released: 'it is released from its ReplicaSet, and serves until its replacement is available',
  NotEnded: 'the pod has not ended yet',
  NotCreated: 'no replacement has been created',
  NoNode: ({ pod }: { pod: string }) => `${pod} has no node`,
  NotAvailable: ({ pod }: { pod: string }) => `${pod} is not available`,
  NotCounted: ({ kind, available }: { kind: string; available: number }) =>
    `its ${kind} counts ${available} available`,
  Available: 'its replacement is available',
  AvailableIn: ({ groups }: { groups: Groups }) => `its replacement in ${joined(groups)} is available`,
  ScaledDown: 'since a scale-down it needs no replacement',
  Misplaced: ({ entry = "a node outside the policy's groups" }: { entry: string | undefined }) =>
    `it was misplaced on ${entry}`,
  Draining: ({ node }: { node: string | undefined }) => `node ${node} is being drained`,
  EvictionHeld: ({ pod }: { pod: string }) =>
    `${pod} is its workload's last available pod, so its eviction is held while a replacement starts, at most`,
  Uncordoned: ({ node }: { node: string }) => `node ${node} is no longer being drained`,
  HasRoom: ({ groups }: { groups: Groups }) => `${joined(groups)} is behind and has room`,
  Deadline: 'if that lasts, the move is undone',
  SentBack: 'its move has failed, so it goes back',
  Unpinned: 'it held a minimum without a pin',
  NotPinned: 'a replacement got no pin',
  WrongPlace: 'a replacement landed in the wrong place',
  NodeLost: ({ pod }: { pod: string }) => `${pod} was lost with its node soon after its move`,
  NotEvicted: 'it could not be evicted',
  MoveUnreadable: 'its move cannot be read',
  OwnerGone: 'its workload is gone, or is being deleted',
  PolicyGone: 'its policy no longer selects it',
  PolicyEdited: 'its policy was edited, and no longer needs it',
  Rolled: 'its Deployment is being rolled or deleted',
  Scaled: ({ kind }: { kind: string }) => `its ${kind} was scaled, and no longer needs it`,
  PodLost: 'another pod of its Deployment was lost',
  Annotated: ({ pod }: { pod: string }) => `${pod} now has a do-not-evict annotation`,
  PutBack: 'somebody else put it back',
  EndedEarly: 'it ended before it was evicted',
};

/** Why a request was not carried out. `quoted` gives the API server's words. */
const REFUSALS = {
  Rechecking: 'the cluster changed just before an eviction',
  Reverted: 'an admission webhook or policy undid the change',
  RequeueRefused: ({ pods }: { pods?: number }) =>
    `${podsAre(pods)} left to the scheduler's own retry, because the requeue was refused`,
  DeletionCostRefused: ({ pods = 1 }: { pods?: number }) =>
    `a scale-down may not keep the split, because the deletion cost of ${plural(pods, 'pod')} was refused`,
  StatusRefused: 'its status is out of date, because the write was refused',
  Quoted: quoted,
  DisruptionBudget: quoted,
  EvictionRefused: quoted,
  ReleaseRefused: quoted,
  UndoRefused: quoted,
};

export const WORDING = { ...HELD, ...PINNING, ...BLOCKED, ...MOVES, ...REFUSALS };

/** A condition gives a reason's code as it is, but for these. */
export const CONDITION_REASONS: Partial<Record<keyof typeof WORDING, string>> = {
  RunsToCompletion: 'Immovable',
  JustCreated: 'PodsNotReady',
  Started: 'Moving',
};
