/** What a plan is made from, and what it can ask for. The leader and `explain` each make a view of their own. */
import type { FailedPin } from '../api/failed-pins.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import type { Reason } from '../reasons/reason.js';
import type { Pin } from '../seats/pins.js';
import type { Occupancy } from '../seats/vacancies.js';
import type { Demand } from '../shortages/demand.js';
import { type Outlook, storedOutlook } from '../shortages/outlook.js';
import type { Placeholder, Placeholders } from '../shortages/placeholders.js';
import type { FailedWait } from '../shortages/shortages.js';
import type { Governed } from '../split/governed.js';
import type { Subject } from '../split/unpinned.js';
import type { ClusterState } from '../state/cluster-state.js';
import { Room } from './room.js';

/** How far one pod has got. */
export interface Progress {
  /** How long it has been gated, or else refused by the scheduler. */
  waitedMs: number;
  /** How long it has had no gate but ours. */
  dueMs: number;
  /** Set while its patch backs off. */
  retryInMs?: number;
  /** Set if what we made of it keeps it from running, and cannot be undone. */
  stuck?: Reason;
  /** Its eviction is under way. */
  isLeaving?: boolean;
}

/** What the leader remembers of a policy's workloads. */
export type PinRecord = Pick<PolicyRecord['status'], 'failedPins' | 'unpinned'>;

export interface View {
  state: ClusterState;
  room: Room;
  outlook: Outlook;
  placeholders: Pick<Placeholders, 'of' | 'isContested'>;
  /** Milliseconds since the epoch. */
  now: number;
  recordOf: (policy: PolicyRecord) => PinRecord;
  progressOf: (pod: PodRecord) => Progress;
  /** Whether the revision's pods keep being made with the wrong entry's values, however often they are replaced. */
  isMisproposed: (revision: string) => boolean;
}

/** For whoever does not lead, and so has only what is stored. */
export function storedView(state: ClusterState, now: number, room = new Room(state, now)): View {
  return {
    state,
    room,
    outlook: storedOutlook(state),
    placeholders: { of: () => [], isContested: () => false },
    now,
    recordOf: ({ status }) => status,
    progressOf: ({ created = 0, unbound }) => ({
      waitedMs: now - (unbound?.toPin ? created * 1000 : (unbound?.refusedSince ?? now)),
      dueMs: now - created * 1000,
    }),
    isMisproposed: () => false,
  };
}

/** A pod that has no pin yet, or the replacement of one that has. Either way it is without an entry's values. */
export interface PinQuery extends Governed, Pick<View, 'room' | 'outlook' | 'now'> {
  pod: PodRecord;
  occupancy: Occupancy;
  /** How many terms its pin may have. Infinity unless it has terms of its own. */
  mostTerms: number;
  /** Its workload's, the latest last. */
  failedPins: readonly FailedPin[];
  isUrgent: boolean;
}

export interface PinOption {
  /** NO_ENTRY for the nodes outside a cluster policy's groups. */
  entry: number;
  pin: Pin;
  /** The entry already has its share. */
  spills: boolean;
}

export interface Pinning {
  kind: 'pin';
  query: PinQuery;
  option: PinOption;
  /** The options under which the pod may land, and the one under which it is expected to. */
  admitted: readonly PinOption[];
  landing: PinOption;
  /** Only its values send it there. */
  isForced?: true;
  /** It has the values of another entry than those that it may land in. */
  isMismatched?: true;
  /** It holds the pod's room. */
  placeholder?: Placeholder;
}

/** The gate is lifted without a pin. With `governed`, the pod should have had a pin. */
export type Ungating = { kind: 'ungate'; why: Reason; governed?: Governed };
/** The pod, which has never run, is evicted. */
export type Replacing = { kind: 'replace'; why: Reason; failed?: FailedPin[]; isMisproposed?: true };
/** The plan changes after `forMs` by the mere passing of time, and with `forRoom` when a node gets room. */
export type Waiting = {
  kind: 'wait';
  why?: Reason;
  forMs?: number;
  forRoom?: boolean;
  /** The pod keeps the seat of this pin, and a placeholder asks for its room. */
  asks?: { pinning: Pinning; demand?: Demand };
};

/** `failed` are remembered first, so that the next pod gets another pin. */
export type PodAction = (Pinning | Ungating | Replacing | Waiting) & {
  failed?: FailedPin[];
  failedWait?: FailedWait;
};

export type Action =
  | (PodAction & { pod: PodRecord })
  /** Every webhook is to leave the revision's new pods as they are, for a while. */
  | { kind: 'bypass'; subject: Subject; why: Reason };
